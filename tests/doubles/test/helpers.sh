# shellcheck shell=bash disable=SC2154  # self-test sets the variables
# The words that scenarios are written in. Each scenario runs in an empty folder.

# describe HOST LINE...: starts the description of host `a` or `b`, with the stack's usual model.
describe() {
    printf '%s\n' "name=$1" "state=state-$1" "model=$model" "${@:2}" >"$1.conf"
}

# start RANK SIZE HOST:DEVICE STEP...: one rank in the background, with its output in the file RANK.
start() {
    local log=$1
    {
        DOUBLE_HOST=${3%:*}.conf "$work/client" "$stack" "$1" "$2" "${3#*:}" open "${@:4}"
        echo "status=$?"
    } >"$log" 2>&1 &
}

# job 'HOST:DEVICE...' STEP...: the same steps on every rank, to their end.
job() {
    local places rank
    read -ra places <<<"$1"
    rm -f id
    for rank in "${!places[@]}"; do start "$rank" ${#places[@]} "${places[rank]}" "${@:2}"; done
    wait
}

# expect FILE REGEX...
expect() {
    local pattern
    for pattern in "${@:2}"; do
        grep -rqE -- "$pattern" "$1" && continue
        echo "line ${BASH_LINENO[0]}: no '$pattern' in $1:"
        grep -rh '' "$1" | tail -n 8
        exit 1
    done
}

# pick NCCL HCCL
pick() { if [[ $stack == nccl ]]; then echo "$1"; else echo "$2"; fi; }

# Long enough to reach the step that must block.
briefly() { PATIENCE_MS=700 "$@"; }
