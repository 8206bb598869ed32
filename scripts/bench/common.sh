# shellcheck shell=bash
# What the benchmarks share: a lab of their own with the release binary on its login host.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
export LAB=${LAB:-/run/commdiag-lab-bench}
scratch=$(mktemp -d)
trap 'tests/lab/lab down; rm -rf "$scratch"' EXIT

lab() { tests/lab/lab "$@"; }

# cluster HOSTS [RATE]: sets $hosts to their range.
cluster() {
    lab down && lab up "$@" && lab put login "${COMMDIAG:-target/release/commdiag}"
    # shellcheck disable=SC2034
    hosts="node[01-$(printf %02d "$1")]"
}

# seconds COMMAND...: how long it takes. Its output goes to $scratch/out.
seconds() {
    local began=$EPOCHREALTIME
    "$@" >"$scratch/out" || return
    jq -n "$EPOCHREALTIME - $began"
}

# The median of the numbers on standard input.
median() { jq -s 'sort | .[length / 2 | floor]'; }

# iperf3_rate OPTION...: bits per second from node01 to node02, as the receiver counts them.
iperf3_rate() {
    lab on node02 iperf3 --server --one-off --daemon && sleep 0.3
    lab on node01 iperf3 --client 198.19.0.2 --json "$@" | jq .end.sum_received.bits_per_second
}

# distances BITS_PER_SECOND: how far from it each link of the last report is, in percent.
distances() { jq ".links[].bytes_per_second * 8 / $1 - 1 | fabs * 100" "$scratch/out"; }

# row LABEL FORMAT VALUE...
row() { printf "%-52s $2\n" "$1" "${@:3}"; }

[ -n "${COMMDIAG:-}" ] || cargo build --release --locked --quiet
