# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# `anyverbs place --dag`, as people use it.

# shellcheck source=tests/report/common.sh
source "$here/../report/common.sh"

# Takes lines of a name, costs, and SUCCESSOR:COST.
graph_of_table() {
    jq --raw-input --null-input '[inputs | split(" ")] | {
        tasks: map({name: .[0], cost: [.[1:][] | select(contains(":") | not) | tonumber]}),
        edges: map(.[0] as $from | .[1:][] | split(":") | select(length == 2) |
            {from: $from, to: .[0], cost: (.[1] | tonumber)})}'
}

papers_example() {
    graph_of_table <<'END'
n1 14 16 9 n2:18 n3:12 n4:9 n5:11 n6:14
n2 13 19 18 n8:19 n9:16
n3 11 13 19 n7:23
n4 13 8 17 n8:27 n9:23
n5 12 13 10 n9:13
n6 13 16 9 n8:15
n7 7 15 11 n10:17
n8 5 11 14 n10:11
n9 18 12 20 n10:13
n10 21 7 16
END
}

rows='[.tasks[] | "\(.name) \(.rank * 1000 | round / 1000) \(.processor) \(.start)-\(.finish)"]'

test_the_papers_example() {
    papers_example >graph.json
    expect 0 "$anyverbs" place --dag graph.json --json
    holds '.version == 1 and .makespan == 80 and .processors == ["P1", "P2", "P3"]'
    holds "$rows"' == ["n1 108 P3 0-9", "n3 80 P3 9-28", "n4 80 P2 18-26", "n2 77 P1 27-40",
        "n5 69 P3 28-38", "n6 63.333 P2 26-42", "n9 44.333 P2 56-68", "n7 42.667 P3 38-49",
        "n8 35.667 P1 57-62", "n10 14.667 P2 73-80"]'
    COLUMNS=85 expect 0 "$anyverbs" place --dag - <graph.json
    contains "$out" "Makespan 80: 10 tasks on 3 processors" "n6    63.333  P2            26      42" \
        "P3 |[n1=====][n3===============][n5======][n7=======]   "
}

test_a_task_goes_into_a_gap() {
    printf '%s\n' "X 2 20 Y:5" "Y 20 2" "Z 12 4" | graph_of_table >graph.json
    expect 0 "$anyverbs" place --dag graph.json --json
    holds '.makespan == 9 and '"$rows"' == ["X 27 P1 0-2", "Y 11 P2 7-9", "Z 8 P2 0-4"]'
}

test_a_slow_link_keeps_tasks_together() {
    jq --null-input '{tasks: [{name: ("a", "b", "c"), cost: 8}],
        edges: [{from: "a", to: ("b", "c"), bytes: 1e6}]}' >graph.json
    printf '%s\n' "fast speed=4" "slow speed=2" "link * * latency=0.25s bandwidth=1MB/s" >hosts
    expect 0 "$anyverbs" place --dag graph.json --hosts hosts --json
    holds '.makespan == 6 and .unit == "s" and ([.tasks[].host] | unique) == ["fast"]'
    printf '%s\n' "fast speed=4" "slow speed=3.2" "link * * latency=0.25s bandwidth=1MB/s" >hosts
    expect 0 "$anyverbs" place --dag graph.json --hosts hosts --json
    holds '.makespan == 5.75 and .tasks[2].host == "slow"'
}

test_a_large_chart_fits_a_terminal() {
    jq --null-input '{tasks: [range(600) | {name: "task\(.)", cost: (1 + . % 7)}]}' >graph.json
    printf 'a-host-with-a-very-long-name-%s.example.org slots=50\n' 1 2 3 >hosts
    COLUMNS=60 expect 0 "$anyverbs" place --dag graph.json --hosts hosts
    contains "$out" "A row is 5 processors."
    equals "$(grep '|' <<<"$out" | awk '{print length}' | uniq -c | xargs)" "30 60"
}

test_names_stay_text() {
    needs xmllint
    jq --null-input '{processors: ["<b>&\u001b[2J"],
        tasks: [{name: ("</title><script>\u0027\"", "\u001b[2J\n\uffff\ufffe\u00e9"), cost: 1}]}' >graph.json
    expect 0 "$anyverbs" place --dag graph.json --svg chart.svg
    [[ $out != *$'\e'* ]] || fail "an escape reached the terminal"
    equals "$(xmllint --xpath 'count(//*[@class="task"])' chart.svg)" 2
    equals "$(xmllint --xpath 'string(//*[local-name()="title"])' chart.svg)" \
        "</title><script>'\" on <b>&?[2J: 0 to 1"
    expect 0 "$anyverbs" place --dag graph.json --svg -
    equals "$out" "$(<chart.svg)"
}

test_tasks_that_cost_nothing() {
    printf '%s\n' "c 0 0" "b 0 0 c:0" "a 0 0 b:0" | graph_of_table >graph.json
    expect 0 "$anyverbs" place --dag graph.json --json --svg chart.svg
    holds '.makespan == 0 and [.tasks[].name] == ["a", "b", "c"]'
    [[ $(<chart.svg) != *nan* ]] || fail "the picture has no scale"
    expect 0 "$anyverbs" place --dag graph.json
    contains "$out" "Makespan 0: 3 tasks"
}

test_refusals() {
    export ASAN_OPTIONS=detect_leaks=0 # a command that dies frees nothing
    papers_example | jq '.processors = ["p", "q", "r"]' >graph.json
    refuses 125 "can't read absent" place --dag absent
    refuses 125 "Is a directory" place --dag .
    refuses 125 "a zero byte" place --dag "$anyverbs"
    refuses 125 "both be stdin" place --dag - --hosts -
    refuses 125 "would replace an input" place --dag graph.json --svg ./graph.json
    refuses 125 "can't write /dev/full" place --dag graph.json --svg /dev/full
    refuses 125 "processors[2]: unknown host 'r'" place --dag graph.json --hosts - <<<$'p\nq'
    refuses 125 "no slot" place --dag graph.json --hosts - <<<$'p:0\nq:0\nr:0'
    jq '.edges += [{from: "n10", to: "n3", cost: 0}]' graph.json >cycle.json
    refuses 125 "cycle.json: a cycle of 3 tasks, so none of it can start: n3 -> n7 -> n10 -> n3" \
        place --dag cycle.json
}

test_a_failed_write_keeps_the_old_picture() {
    papers_example >graph.json
    echo kept >chart.svg
    expect 125 bash -c 'trap "" XFSZ; ulimit -f 1; exec "$@"' - "$anyverbs" place --dag graph.json --svg chart.svg
    contains "$err" "can't write chart.svg: File too large"
    equals "$(cat chart.svg*)" kept
}

test_a_workflow_may_leave_out_run_times_of_zero() {
    cat >workflow.json <<'END'
{"schemaVersion": "1.3", "workflow": {"tasks": [
    {"name": "a", "runtime": 2}, {"name": "b", "parents": ["a"]},
    {"name": "c", "runtime": 3, "parents": ["b"]}]}}
END
    expect 0 "$anyverbs" place --dag workflow.json --json
    holds '.makespan == 5 and any(.notes[]; startswith("1 task has no run time"))'
}
