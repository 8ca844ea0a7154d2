# shellcheck shell=bash disable=SC2154,SC2034 # shares variables with the harness and job.sh
# The weight while the job runs.
# shellcheck source=/dev/null
source "$here/../cosched/job.sh"

test_rises_with_traffic_and_decays_in_silence() {
    make_home
    start
    open_boosted
    await weight_is "$plain"
    say talk
    await is_boosted
    say rest
    await weight_is "$plain"
    finish
    await is_put_back
}

test_is_off_by_default() {
    make_home
    options=()
    start
    say open
    equals "$(folder_of "$pid")" "$home"
    is_put_back || fail "a helper runs"
}

test_keeps_the_nice_value() {
    make_home
    (($(nice) <= 10)) || skip "the tests run at a nice value above 10"
    start nice -n $((10 - $(nice)))
    open_boosted
    await weight_is $((110 * plain / 1024))
}

test_counts_busy_threads() {
    make_home
    start
    open_boosted
    say spin spin spin
    await weight_is $((3 * plain))
}

test_a_child_gets_a_cgroup_beside_its_parents() {
    [[ $sanitizers != thread ]] || skip "ThreadSanitizer allows no threads after such a fork"
    make_home
    start
    open_boosted
    local parent=$pid parents_group=$group
    say fork
    open_boosted
    say talk
    await is_boosted
    equals "$(folder_of "$parent")" "$parents_group"
    equals "$(helper | wc -l)" 2
    group=$parents_group await weight_is "$plain"
    kill -KILL -- "-$job"
    await is_put_back
}

test_exec_replaces_the_cgroup() {
    make_home
    start
    open_boosted
    local first=$group
    say exec
    open_boosted
    await test ! -d "$first"
    say talk
    await is_boosted
    finish
    await is_put_back
}

descriptors_of() {
    find "/proc/$1/fd" -mindepth 1 -printf '%l\n' | sort
}

pipes_and_folders() {
    descriptors_of "$pid" | grep -E "^(pipe:|/proc/$pid$|$mount)" || true
}

test_the_helper_keeps_nothing_of_the_jobs() {
    make_home
    start
    local before id
    before=$(pipes_and_folders)
    open_boosted
    for id in "$(helper)" "$(deputy)"; do
        [[ $(descriptors_of "$id") != *"$scratch"* ]] || fail "holds: $(descriptors_of "$id")"
        equals "$(wc -c <"/proc/$id/environ")" 0
        equals "$(readlink "/proc/$id/cwd")" /
        equals "$(cut -d ' ' -f 6 "/proc/$id/stat")" "$(helper)" # its session
    done
    equals "$(pipes_and_folders)" "$before"
}

test_works_under_valgrind() {
    needs valgrind
    needs_plain_build
    make_home
    tool=(valgrind --error-exitcode=9)
    start
    say open talk
    group=$(folder_of "$pid")
    contains "$group" anyverbs-cosched-
    await is_boosted
    finish
    await is_put_back
    equals "$(grep -c 'HEAP SUMMARY' errors)" 1
}
