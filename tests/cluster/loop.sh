# shellcheck shell=bash disable=SC2154,SC2034 # harness.sh and rig.sh set variables, and tests read these
# The steps of probing, tracing, placing and running again, each with the checks that need no clock.

# shellcheck source=tests/cluster/rig.sh
source "$here/../cluster/rig.sh"

needs jq
needs mpicc

patterns=(uneven pairs pipeline)
simple_methods=(block round-robin fastest-first)
ranks=6
# A rank that spun would use up the quota of its host.
run=("$anyverbs" run --mpi --wait "${PROOF_WAIT:-sleep}")

build_patterns() {
    OMPI_CC=cc mpicc -O2 -o patterns "$here/../cluster/mpi_patterns.c" ||
        skip "mpicc can't build a program"
}

# Writes the file `hosts`.
probe_hosts() {
    launch_by_slot $((slots * ${#hosts[@]}))
    expect 0 "${on_head[@]}" "${launch[@]}" "$anyverbs" probe --output hosts
    equals "$(awk '$2 ~ /^slots=/ { print $1, $2 }' hosts)" "$(printf "%s slots=$slots\n" "${hosts[@]}")"
}

# run_job RUN-OPTION... -- COMMAND...   as $launch says. Each rank prints its number, its host and
# its seconds, which leaves the hosts in $landed and the longest time in $seconds.
run_job() {
    local options=()
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    expect 0 "${on_head[@]}" "${run[@]}" "${options[@]}" -- "${launch[@]}" "${@:2}"
    [[ $err != *anyverbs:* ]] || fail "$err"
    landed=$(sort --numeric-sort <<<"$out" | cut -d ' ' -f 2 | xargs)
    seconds=$(cut -d ' ' -f 3 <<<"$out" | sort --numeric-sort | tail -1)
}

# place TRACE [METHOD]   writes TRACE.METHOD for the launcher, or TRACE.chosen, and leaves the
# method's name in $method, its hosts in $planned and its seconds in $predicted
place() {
    expect 0 "$anyverbs" place --trace "$1" --hosts hosts --format "$placement_format" \
        --output "$1.${2:-chosen}" ${2:+--method "$2"} --json
    read -r method predicted planned < <(jq --raw-output '.chosen as $chosen | .candidates[] |
        select(.method == $chosen) | [.method, .predicted_seconds, .hosts[]] | join(" ")' <<<"$out")
    equals "$method" "${2:-$method}"
}

# run_as_placed FILE HOSTS RUN-OPTION... -- COMMAND...
run_as_placed() {
    launch_by_file "$1"
    run_job "${@:3}"
    equals "$landed" "$2"
}

# trace_by_slot TRACE RANKS COMMAND...   the launcher's own filling of slots is what `place` calls block
trace_by_slot() {
    launch_by_slot "$2"
    run_job --trace "$1" -- "${@:3}"
    place "$1" block
    equals "$landed" "$planned"
}
