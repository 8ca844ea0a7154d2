# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# `anyverbs report`, on files that the library wrote and on changed copies.

# shellcheck source=tests/report/common.sh
source "$here/../report/common.sh"

uneven='.waiting_ns = (if .rank == 0 then 8e9 else 0 end)'

test_version_1_stays_readable() {
    expect 0 "$anyverbs" report --json "$fixtures"
    equals "$err" ""
    holds '.version == 1 and .timing == "estimated" and (.ranks | length) == 2'
    holds '.load_balance * .communication_efficiency - .parallel_efficiency | near(0)'
    holds '[.traffic[] | [.from, .to, .messages, .bytes]] == [[0, 1, 1000, 4096000], [1, 0, 1000, 4096000]]'
}

test_a_real_run() {
    expect 0 "$anyverbs" run --report results "$move_data"
    expect 0 "$anyverbs" report results --json
    holds '.ranks[0].has_exited and .traffic[0].from == 0 and .traffic[0].to == 0'
    holds '.sent_bytes > 300000 and .sent_bytes == .received_bytes and .parallel_efficiency > 0'
}

test_text_json_and_page() {
    make_job results 2 "$uneven"
    expect 0 "$anyverbs" report results
    contains "$out" "2 ranks on 1 host" "exact times" "Load balance              0.556" \
        "Load imbalance: rank 1 has 9.00 s"
    expect 0 "$anyverbs" report --html page.html results --json
    holds '(.load_balance | near(0.5556)) and .communication_efficiency == 1'
    holds '(.parallel_efficiency | near(0.5556)) and .limits[0].kind == "imbalance"'
    contains "$(<page.html)" 0.556 "Time by rank" "Traffic matrix" "</html>"
    expect 0 "$anyverbs" report --html - results
    equals "$out" "$(<page.html)"
}

test_folders_and_files_of_several_hosts() {
    make_job one 16
    mkdir two
    mv one/rank0001* two
    cp one/rank00003* two
    echo junk | tee two/notes.json >two/.draft.anyverbs.json
    expect 0 "$anyverbs" report --json one/*.json -- two/
    equals "$err" ""
    holds '[.ranks[].rank] == [range(16)] and .run_count == 1 and .notes == []'
}

test_killed_missing_and_idle_ranks() {
    make_job results 8 'select(.rank != 2 and .rank < 6) | .has_exited = (.rank != 4) |
        if .rank == 5 then .elapsed_ns = 0 else . end'
    expect 0 "$anyverbs" report results
    contains "$out" "Killed or still running: rank 4." "Missing: ranks 2, 5-7 of the 8" \
        "Not counted: 1 process" "10.0.0.1"
    expect 0 "$anyverbs" report --json results
    holds '.missing_ranks == [{first: 2, last: 2}, {first: 5, last: 7}] and .not_begun_count == 1'
}

test_sleep_that_counts_as_useful_is_noted() {
    make_job results 3 '.cpu_ns = [9e9, 1e6, 1e9][.rank] | .run_queue_ns = [0, 0, 8e9][.rank]'
    expect 0 "$anyverbs" report results
    contains "$out" "counts as useful: rank 1." "Too few free cores: 1 of 3 ranks"
}

test_no_times_and_no_flows() {
    make_job results 2 '.timing = "none" | .waiting_ns = null | .flows = []'
    expect 0 "$anyverbs" report --json results
    holds '[.load_balance, .parallel_efficiency, .ranks[0].useful_ns] == [null, null, null]'
    holds '[.notes[].kind] == ["no_flows"]'

    make_job results 2 '.elapsed_ns = 0'
    expect 0 "$anyverbs" report --json --html page.html results
    holds 'has("load_balance") and .load_balance == null and .ranks == [] and .not_begun_count == 2'
}

test_a_folder_with_several_runs() {
    make_job results 2 "$uneven"
    make_job results 3 '.started_at_ns += 1e10 | .taken_at_ns += 1e10' again
    expect 0 "$anyverbs" report --json results
    contains "$err" "2 runs" "--run 1 to 2"
    holds '.run == 2 and .load_balance == 1 and (.ranks | length) == 3'
    expect 0 "$anyverbs" report --json results --run 1
    equals "$err" ""
    holds '(.load_balance | near(0.5556)) and (.ranks | length) == 2'
    refuses 125 "no run 3; the files hold 2 runs" report --run=3 results
}

# is_left_out WORDS   the file on stdin is named, and the others are still reported
is_left_out() {
    cat >results/bad.anyverbs.json
    expect 0 "$anyverbs" report --json results
    contains "$err" "results/bad.anyverbs.json" "$1"
    holds '(.ranks | length) == 2 and .unread_file_count == 1'
    refuses 125 "$1" report results/bad.anyverbs.json
}

test_bad_files() {
    make_job results 2
    local good=results/rank00000.anyverbs.json
    is_left_out "it is empty" </dev/null
    head --bytes 100 $good | is_left_out "cut off after 100 bytes"
    head --bytes 100 /dev/zero | is_left_out "is no JSON"
    iconv --to-code UTF-16 $good | is_left_out "UTF-16"
    echo '[1]' | is_left_out "no file of"
    jq '{format, version: 2}' $good | is_left_out "it has version 2"
    jq 'del(.cpu_ns)' $good | is_left_out "cpu_ns is missing"
    jq '.waiting_ns = 1e10' $good | is_left_out "waiting_ns is not a whole number from 0 to 9000000000"
    jq '.flows[1].sent.bytes = -1' $good | is_left_out "flows[1].sent.bytes is not"
    jq '.flows[0].gid = "here"' $good | is_left_out "flows[0].gid is not an address"
    rm results/bad.anyverbs.json
    mkfifo results/bad.anyverbs.json
    expect 0 "$anyverbs" report results
    contains "$err" "not a plain file"
}

test_marks_line_ends_and_new_keys() {
    make_job plain 1
    mkdir changed
    { printf '\xef\xbb\xbf' && jq '.new = [{}] | .flows[0].new = 1' plain/* | sed 's/$/\r/'; } \
        >changed/a.anyverbs.json
    expect 0 "$anyverbs" report changed
    equals "$out$err" "$("$anyverbs" report plain)"
}

test_names_reach_no_terminal() {
    make_job results 1 '.job = "a\u001b[2J\nb" | .host = "\u009b" | .command = "\u202e€"'
    expect 0 "$anyverbs" report results
    contains "$out" 'Job a?[2J?b: ?€' '0  ?'
    expect 0 "$anyverbs" report results --json
    holds '.job == "a\u001b[2J\nb"'
}

test_mistakes() {
    make_job results 1
    mkdir empty
    refuses 125 "no folder to read" report --json
    refuses 125 "absent: No such file" report results absent
    refuses 125 "each process that uses the device or MPI" report absent
    refuses 125 "empty has no files named *.anyverbs.json" report empty
    refuses 125 "did you mean --html?" report results --htlm x
    refuses 125 "--json takes no value" report results --json=x
    refuses 125 "--html needs a value" report results --html --json
    refuses 125 "--run is '0'" report results --run 0
    refuses 125 "the name of a report file" report --html results/*.json results
    refuses 125 "can't write absent/page.html" report results --html absent/page.html
    refuses 125 "No space left" report results --html /dev/full
    refuses 125 "both print to stdout" report results --html - --json
    refuses 125 "did you mean report?" reprot results
    expect 125 sh -c '"$0" report results --json >/dev/full' "$anyverbs"
    contains "$err" "can't write the output"
}
