# shellcheck shell=sh
# Finds or installs the agent, then runs it. The shell reads this from the channel that the agent
# then takes over, so all of it is functions, and the controller adds the call as the last line.

say() { printf '\n\036%s\n' "$1"; }
plain() { printf %s "$1" | tr -cd 'A-Za-z0-9 ._/,-'; }

# Everything after this works inside the folder, so renaming its parents changes nothing.
enter() { [ ! -L "$1" ] && cd "$1" 2>/dev/null && [ -O . ]; }

private() {
    case $(ls -ld "$1") in [-d]rwx--[-S]---*) ;; *) false ;; esac
}

# -x is false on a noexec mount.
own() { [ -f commdiag ] && [ ! -L commdiag ] && [ -O commdiag ] && [ -x commdiag ]; }

# A checksum cannot vouch for a file that others could write. Once the file has passed, its folder
# gets its time, and any later change to either parts the two.
intact() {
    own && private commdiag && [ "$(cksum <commdiag)" = "$_checksum $_size" ] || return
    touch -r commdiag . 2>/dev/null || true
}

# The usual case, which reads none of the file and starts one program.
# shellcheck disable=SC3013 # Every shell has -nt and -ot; one without would only take the long way.
unchanged() {
    own && [ ! commdiag -nt . ] && [ ! commdiag -ot . ] || return
    case $(LC_ALL=C ls -ldn . commdiag) in drwx--[-S]---*" ."?-rwx------*" $_size "*) ;; *) false ;; esac
}

receive() {
    say '{"upload":{"machine":"'"$_machine"'"}}'
    # tee reads to the end even when the disk is full, which keeps the channel in step.
    head -c "$_size" | tee "$_part" >/dev/null
    [ "$(cksum <"$_part")" = "$_checksum $_size" ] || return
    # ln replaces nothing: on a shared home, another host may be running its copy already.
    ln "$_part" commdiag 2>/dev/null || intact || mv -f "$_part" commdiag
}

install_in() {
    (umask 077 && mkdir -p "$1") 2>/dev/null && enter "$1" && chmod 700 . 2>/dev/null && private . &&
        _part=$(mktemp ./part.XXXXXXXX 2>/dev/null) || return
    trap 'rm -f "$_part"; exit 1' HUP PIPE TERM
    # If one of these two shells is killed, the other removes the part.
    (
        trap 'rm -f "$_part"; exit 1' HUP PIPE TERM
        # What a crash of the host left.
        find . -name 'part.*' -mmin +60 -exec rm -f {} + 2>/dev/null
        chmod 700 "$_part" && [ -x "$_part" ] && receive
        rm -f "$_part"
    )
    rm -f "$_part"
    trap - HUP PIPE TERM
    intact
}

run() {
    # Slurm signals every process of a step, and ends the step with this shell.
    trap : TERM USR1 USR2
    PWD=$_start ./commdiag agent "$_start" ||
        say '{"exited":{"status":'"$?"',"libc":"'"$(plain "$(getconf GNU_LIBC_VERSION 2>/dev/null)")"'"}}'
    exit
}

# Arguments: MACHINE CHECKSUM SIZE for each binary on offer.
main() {
    _start=$PWD
    _uname=$(uname -sm)
    _machine=${_uname#* }
    while [ $# -gt 0 ] && [ "Linux $1" != "$_uname" ]; do shift 3; done
    if [ $# -eq 0 ]; then
        say '{"no-agent-for":{"system":"'"$(plain "${_uname%% *}")"'","machine":"'"$(plain "$_machine")"'"}}'
        exit
    fi
    _checksum=$2 _size=$3
    _name=commdiag-${USER:-$(id -u)}-$_checksum
    set -- "${XDG_CACHE_HOME:-$HOME/.cache}/commdiag/$_checksum" "/var/tmp/$_name" "/tmp/$_name" \
        ${XDG_RUNTIME_DIR:+"$XDG_RUNTIME_DIR/$_name"} "/dev/shm/$_name"
    for _folder; do enter "$_folder" && { unchanged || { private . && intact; }; } && run; done
    _tried=
    for _folder; do
        install_in "$_folder" && run
        _tried="${_tried:+$_tried, }${_folder%/*}"
    done
    say '{"no-cache":{"tried":"'"$(plain "$_tried")"'"}}'
}
