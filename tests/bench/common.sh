# shellcheck shell=bash disable=SC2154,SC2034 # harness.sh sets the variables, and tests read ours
# What the benchmark's scripts share.

# ThreadSanitizer would add a second to the end of each worker.
export TSAN_OPTIONS=atexit_sleep_ms=0

# The time limit is for machines that are busy with other tests.
brief=(--quick --time 2 --time-limit 100)
one_case=(--suite latency --backend tcp --operation send --api verbs)

# bench STATUS OPTION...   a brief run, whose results are in results.json
bench() {
    needs jq
    expect "$1" "$anyverbs" bench "${brief[@]}" --json results.json "${@:2}"
    [[ $err != *Sanitizer* ]] || fail "$err"
}

# measured METRIC CASE...   each case has a value above 0, wherever it appears
measured() {
    local name
    for name in "${@:2}"; do
        jq -e --arg name "$name" --arg metric "$1" '[.experiments[].cases[] | select(.case == $name)
            | .metrics[$metric] | values | .median > 0] | length > 0 and all' results.json >/dev/null ||
            fail "no $1 of $name in: $out"
    done
}

# await COMMAND...
await() {
    local tries
    for ((tries = 0; tries < 2000; tries++)); do
        if "$@"; then return; fi
        sleep 0.05
    done
    fail "never true: $*"
}

# fake_tool NAME COMMANDS   puts a script first in PATH
fake_tool() {
    mkdir -p tools
    printf '#!/bin/sh\n%s\n' "$2" >"tools/$1"
    chmod +x "tools/$1"
    PATH=$scratch/tools:$PATH
}
