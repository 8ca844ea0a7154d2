# shellcheck shell=bash disable=SC2154,SC2034 # shares variables with the harness and job.sh
# Who may boost, and what the others are told.
# shellcheck source=/dev/null
source "$here/../cosched/job.sh"

nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

copy_all() {
    copy_prefix prefix
    mkdir prefix/lib/anyverbs
    cp "$build/lib/anyverbs/anyverbs-cosched" prefix/lib/anyverbs
    cp "$talker" prefix/bin
    chmod -R a+rX prefix
    talker=$scratch/prefix/bin/${talker##*/}
}

test_an_ordinary_user_is_told_what_is_needed() {
    needs_root
    make_home
    copy_all
    start "${nobody[@]}"
    open_refused "can't change the cgroup $home: Permission denied; start the job "
    await is_put_back
}

test_a_delegated_cgroup_is_enough() {
    needs_root
    make_home
    copy_all
    chown 65534 "$home" "$home/cgroup.procs" "$home/$threads_file"
    ((version == 1)) || chown 65534 "$home/cgroup.subtree_control"
    start "${nobody[@]}"
    open_boosted
    say talk
    await is_boosted
    kill -TERM "$(helper)"
    await is_put_back
    equals "$(folder_of "$pid")" "$home"
}

test_a_cgroup_namespace_with_its_own_mount() {
    needs_root
    make_home
    unshare --cgroup --mount true || skip "cgroup namespaces are not allowed here"
    local source=(-t cgroup2)
    ((version == 2)) || source=(-t cgroup -o "$(findmnt -n -o FS-OPTIONS "$mount" | tail -n 1)")
    mkdir inside
    start unshare --cgroup --mount sh -c "mount ${source[*]} none inside && exec \"\$@\"" sh
    open_boosted
    finish
    await is_put_back
}

test_a_read_only_mount() {
    needs_root
    make_home
    unshare --mount true || skip "mount namespaces are not allowed here"
    start unshare --mount sh -c "mount -o remount,bind,ro $mount && exec \"\$@\"" sh
    open_refused "Read-only file system; mount it writable"
}

test_a_cgroup_without_the_controller() {
    make_home
    needs_v2
    mkdir "$home/bare"
    home=$home/bare start
    home=$home/bare open_refused "lacks the cpu controller" Delegate=cpu
}

test_a_cgroup_with_other_jobs_under_it() {
    make_home
    needs_v2
    mkdir "$home/other"
    home=$home/other start
    start
    open_refused "start the job in a cgroup that has no others under it"
    equals "$(echo "$home"/*/)" "$home/other/"
}

test_real_time_is_left_alone() {
    make_home
    # Where such time is granted by cgroup, a new one has none.
    [[ ! -e $home/cpu.rt_runtime_us ]] || echo 20000 >"$home/cpu.rt_runtime_us" ||
        skip "a new cgroup gets no real time here"
    start
    chrt --fifo --pid 1 "$pid" || skip "real-time policies are not allowed here"
    open_refused "has a real-time policy"
}

test_threads_in_two_cgroups_are_left_alone() {
    make_home
    mkdir "$home/limited"
    ((version == 1)) || echo threaded >"$home/limited/cgroup.type"
    start
    say spin
    local thread
    for thread in "/proc/$pid/task"/*; do
        [[ ${thread##*/} == "$pid" ]] || echo "${thread##*/}" >"$home/limited/$threads_file"
    done
    open_refused "threads are in different cpu cgroups"
}

test_a_subreaper_gets_no_child() {
    make_home
    start
    say adopt-orphans
    open_refused "subreaper"
}

test_a_missing_helper_is_named() {
    make_home
    copy_prefix prefix
    start
    open_refused "can't start $scratch/prefix/lib/anyverbs/anyverbs-cosched: No such file"
}

test_the_helper_is_no_command() {
    expect 2 "$build/lib/anyverbs/anyverbs-cosched" $$ </dev/null
    contains "$err" "anyverbs run --cosched"
}
