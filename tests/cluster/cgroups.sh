# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# A tree of cgroups, of version 1 or 2, that ends with the test, and takes its processes along.

# Prints the folders in which a new cgroup would have the CPU controller.
cgroup_parents() {
    local mount
    for mount in $(findmnt --noheadings --list --output TARGET --types cgroup --options cpu); do
        echo "$mount$(sed -En 's/^[0-9]+:([^:]*,)?cpu(,[^:]*)?://p' /proc/self/cgroup)"
        echo "$mount"
    done
    # In version 2, only the root can have both processes and children with controllers.
    for mount in $(findmnt --noheadings --list --output TARGET --types cgroup2); do
        if grep -qsw cpu "$mount/cgroup.subtree_control"; then
            echo "$mount"
        fi
    done
}

close_cgroups() {
    local group members deadline=$((SECONDS + 20))
    while [[ -d $cgroup ]] && ((SECONDS < deadline)); do
        for group in "$cgroup"/*/; do
            mapfile -t members <"$group/cgroup.procs" || continue
            kill -KILL "${members[@]}" || true
            rmdir "$group" || true
        done
        rmdir "$cgroup" || sleep 0.05
    done 2>/dev/null
    rm -rf "$scratch"
}

# Leaves the tree's folder in $cgroup.
open_cgroups() {
    local parent
    cgroup=
    for parent in $(cgroup_parents); do
        cgroup=$(mktemp --directory "$parent/anyverbs-test.XXXXXX" 2>/dev/null) && break
    done
    [[ -n $cgroup ]] || skip "no cgroup with the CPU controller is writable"
    chmod 755 "$cgroup"

    trap close_cgroups EXIT
    # SIGKILL runs no trap. This watcher is outside the test's process group and tree.
    cgroup=$cgroup scratch=$scratch setsid --fork bash -c "$(declare -f close_cgroups)
        tail --pid $$ --follow /dev/null; close_cgroups" </dev/null >/dev/null 2>&1

    # The weight lets the hosts have their quotas while the machine has other work.
    if [[ -e $cgroup/cpu.max ]]; then
        echo +cpu >"$cgroup/cgroup.subtree_control"
        echo 800 >"$cgroup/cpu.weight"
    elif [[ -e $cgroup/cpu.cfs_quota_us ]]; then
        echo 8192 >"$cgroup/cpu.shares"
    else
        skip "the kernel has no CPU quotas"
    fi
}

add_cgroup() {
    mkdir "$cgroup/$1"
}

# limit_cgroup NAME QUOTA PERIOD   in microseconds
limit_cgroup() {
    if [[ -e $cgroup/cpu.max ]]; then
        echo "$2 $3" >"$cgroup/$1/cpu.max"
    else
        echo "$3" >"$cgroup/$1/cpu.cfs_period_us"
        echo "$2" >"$cgroup/$1/cpu.cfs_quota_us"
    fi
}
