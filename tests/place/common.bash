# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jq's are not the shell's
# For the tests of `place --trace`, which find the trace in `run` and the hosts in `hosts`.

needs jq

# trace LINES   see write_trace.c
trace() {
    rm -rf run
    mkdir run
    "$build/tests/place/place_write_trace" run <<<"$1"
}

# placed FILTER   prints that part of the last JSON
placed() {
    jq -cr 'def by(name): .candidates[] | select(.method == name); def best: .chosen as $name | by($name);'"$1" <<<"$out"
}

# predicts SECONDS [OPTION...]   for the chosen placement, within a thousandth
predicts() {
    expect 0 "$anyverbs" place --trace run --hosts hosts --json "${@:2}"
    [[ $(placed "best.predicted_seconds / $1 - 1 | fabs < 0.001") == true ]] ||
        fail "predicted $(placed best.predicted_seconds) s, not $1"
}
