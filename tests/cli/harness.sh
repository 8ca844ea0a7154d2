#!/usr/bin/env bash
# Runs one test of a script, in a scratch folder and, if allowed, in a network of its own:
#     harness.sh BUILD-FOLDER SCRIPT TEST [SANITIZERS-OF-THE-BUILD]
# shellcheck disable=SC2034 # the scripts read these variables
set -euo pipefail

if [[ -z ${TEST_NETWORK:-} ]]; then
    export TEST_NETWORK=own TEST_REAL_UID=$EUID
    for flags in -n -Urn; do
        if [[ -z ${TEST_NO_NAMESPACES:-} ]] && unshare $flags ip link set lo up 2>/dev/null; then
            exec unshare $flags bash "$0" "$@"
        fi
    done
    TEST_NETWORK=shared
fi

here=$(realpath "$(dirname "$0")")
build=$(realpath "$1")
sanitizers=${4:-}
anyverbs=$build/bin/anyverbs
move_data=$build/tests/cli/cli_move_data

unset "${!ANYVERBS_@}" LD_PRELOAD LD_LIBRARY_PATH ASAN_OPTIONS TSAN_OPTIONS DEBUGINFOD_URLS
export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin
if [[ $TEST_NETWORK == own ]]; then
    ip link set lo up
else
    export ANYVERBS_INTERFACE=lo
fi

scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
cd "$scratch"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

needs() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

needs_own_network() {
    [[ $TEST_NETWORK == own ]] || skip "network namespaces are not allowed here"
}

needs_root() {
    ((TEST_REAL_UID == 0)) || skip "only root can make files of other users"
    setpriv --reuid 65534 true || skip "there is no other user here"
    [[ $(findmnt --noheadings --output OPTIONS --target .) != *nosuid* ]] || skip "$PWD is nosuid"
    grep -q 'NoNewPrivs:.0' /proc/self/status || skip "no exec can gain rights here"
}

needs_plain_build() {
    [[ -z $sanitizers ]] || skip "a library built with $sanitizers suits only programs built so"
}

# expect STATUS COMMAND...   leaves what it printed in $out and $err
expect() {
    local status=0
    "${@:2}" >"$scratch/.out" 2>"$scratch/.err" || status=$?
    out=$(<"$scratch/.out")
    err=$(<"$scratch/.err")
    ((status == $1)) || fail "${*:2}: status $status, not $1"$'\n'"$out"$'\n'"$err"
}

# contains TEXT PART...
contains() {
    local part
    for part in "${@:2}"; do
        [[ $1 == *"$part"* ]] || fail "no '$part' in: $1"
    done
}

equals() {
    [[ $1 == "$2" ]] || fail "got '$1', not '$2'"
}

# refuses STATUS WORDS ARGUMENT...   anyverbs prints one line with those words, on stderr alone
refuses() {
    # A command that refuses ends at once, and frees nothing.
    LSAN_OPTIONS=detect_leaks=0 expect "$1" "$anyverbs" "${@:3}"
    contains "$err" "anyverbs: " "$2"
    [[ $err != *$'\n'* ]] || fail "more than one line: $err"
    equals "$out" ""
}

# Copies the command and the library to a prefix, and uses that from now on.
copy_prefix() {
    mkdir -p "$1/bin" "$1/lib"
    cp "$build/bin/anyverbs" "$1/bin"
    cp -P "$build"/lib/libanyverbs.so* "$1/lib"
    chmod -R a+rX "$1"
    anyverbs=$scratch/$1/bin/anyverbs
}

# Runs a command as a user with no capabilities. That user may be unable to read the build folder.
as_ordinary_user() {
    if ((EUID != 0)); then
        "$@"
    elif ((TEST_REAL_UID == 0)); then
        setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
    else
        unshare --map-user 1000 --map-group 1000 "$@"
    fi
}

# add_interface NAME [ADDRESS]   both ends of the cable stay in this test's network
add_interface() {
    needs_own_network
    ip link add "$1" up type veth peer name "$1-far"
    ip link set "$1-far" up
    [[ -z ${2:-} ]] || ip address add "$2" dev "$1"
}

# shellcheck source=/dev/null
source "$here/$2.sh"
"test_$3"
