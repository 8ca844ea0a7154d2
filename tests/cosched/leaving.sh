# shellcheck shell=bash disable=SC2154,SC2034 # shares variables with the harness and job.sh
# All is put back, however the job or the helper ends.
# shellcheck source=/dev/null
source "$here/../cosched/job.sh"

start_talking() {
    start
    open_boosted
    say talk
    await is_boosted
}

test_the_process_is_killed() {
    make_home
    start_talking
    kill -KILL "$pid"
    await is_put_back
}

test_its_process_group_is_killed() {
    make_home
    start_talking
    say fork
    kill -KILL -- "-$job"
    await is_put_back
}

test_a_child_that_lives_on_goes_back() {
    make_home
    start
    open_boosted
    local parent=$pid
    say fork
    equals "$(folder_of "$pid")" "$group"
    kill -KILL "$parent"
    await is_put_back
    equals "$(folder_of "$pid")" "$home"
}

# The talker's parent never waits for it, so it stays a zombie.
test_the_end_is_seen_without_a_pidfd() {
    make_home
    start
    say forbid-pidfd fork
    open_boosted
    kill -KILL "$pid"
    await is_put_back
}

test_the_helper_is_told_to_end() {
    make_home
    local signal
    for signal in TERM INT HUP; do
        start
        open_boosted
        kill -KILL "$(deputy)"
        kill "-$signal" "$(helper)"
        await is_put_back
        equals "$(folder_of "$pid")" "$home"
        finish
    done
}

test_the_helper_is_killed() {
    make_home
    start_talking
    kill -KILL "$(helper)"
    await is_put_back
    equals "$(folder_of "$pid")" "$home"
    finish
}

has_no_helper() { [[ -z $(helper)$(deputy) ]]; }

test_the_next_helper_sweeps_up() {
    make_home
    start
    open_boosted
    local first=$pid left=$group
    kill -KILL "$(deputy)" "$(helper)"
    await has_no_helper
    await flock --nonblock "$left" true
    start
    open_boosted
    [[ ! -d $left ]] || fail "$left is still there"
    equals "$(folder_of "$first")" "$home"
    finish
    await is_put_back
}

test_a_process_that_is_moved_away_is_left_there() {
    make_home
    start
    open_boosted
    mkdir "$home/other"
    ((version == 1)) || echo threaded >"$home/other/cgroup.type"
    echo "$pid" >"$home/other/cgroup.procs"
    await has_no_helper
    [[ ! -d $group ]] || fail "$group is still there"
    equals "$(folder_of "$pid")" "$home/other"
}

test_the_first_to_leave_takes_nothing_from_the_second() {
    make_home
    start
    open_boosted
    local first=$pid firsts_group=$group
    start
    open_boosted
    equals "$(folder_of "$first")" "$firsts_group"
    kill -KILL "$first"
    await test ! -d "$firsts_group"
    say talk
    await is_boosted
    finish
    await is_put_back
}

test_a_controller_that_was_on_stays_on() {
    make_home
    needs_v2
    echo +cpu >"$home/cgroup.subtree_control"
    start
    open_boosted
    finish
    await has_no_helper
    [[ ! -d $group ]] || fail "$group is still there"
    cpu_is_enabled || fail "the controller is off"
}
