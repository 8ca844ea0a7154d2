# shellcheck shell=bash disable=SC2154 # harness.sh and rig.sh set the variables
# The figures match the CPU quotas and the link rates of uneven hosts.

# shellcheck source=tests/probe/figures.sh
source "$here/../probe/figures.sh"
# shellcheck source=tests/cluster/rig.sh
source "$here/../cluster/rig.sh"

# near FIGURE EXPECTED PERCENT
near() {
    within "$1" "($2) * (1 - $3 / 100)" "($2) * (1 + $3 / 100)"
}

# Leaves the speed of a whole core in $core_speed.
measure_head() {
    expect 0 on_host head "$anyverbs" probe --output head
    core_speed=$(figure head head speed)
}

matches_the_rig() {
    local i host other slower
    cat hosts
    describes hosts "${hosts[@]}"
    measure_head
    for i in "${!hosts[@]}"; do
        host=${hosts[i]}
        equals "$(figure hosts "$host" slots)" "$slots"
        near "$(figure hosts "$host" cpus)" "${cpu_percent[$host]} / 100" 5
        near "$(figure hosts "$host" speed)" "$core_speed * ${cpu_percent[$host]} / 100" 10
        for other in "${hosts[@]:i+1}"; do
            slower=$((link_mbit[$host] < link_mbit[$other] ? link_mbit[$host] : link_mbit[$other]))
            near "$(figure hosts "link $host $other" bandwidth)" "$slower * 1e6 / 8" 10
        done
    done
}

test_open_mpi() {
    use_open_mpi
    launch_by_slot $((slots * ${#hosts[@]}))
    expect 0 "${on_head[@]}" "${launch[@]}" "$anyverbs" probe --output hosts
    matches_the_rig
}

test_slurm() {
    use_slurm
    expect 0 "${on_head[@]}" srun --nodes ${#hosts[@]} --exclusive "$anyverbs" probe --output hosts
    matches_the_rig

    local mpi
    for mpi in none pmi2 pmix; do
        expect 0 "${on_head[@]}" srun --mpi $mpi --nodelist node2,node4 --ntasks $((2 * slots)) \
            "$anyverbs" probe --quick --output hosts
        describes hosts node2 node4
    done
    printf '%s\n' node4 node2 node4 >order
    SLURM_HOSTFILE=order expect 0 "${on_head[@]}" srun --distribution arbitrary --ntasks 3 \
        "$anyverbs" probe --quick --output hosts
    describes hosts node4 node2
}

# matches_the_quota QUOTA/PERIOD
matches_the_quota() {
    expect 0 on_host node1 "$anyverbs" probe --output hosts
    echo "$1: $(grep ^node1 hosts)"
    near "$(figure hosts node1 cpus)" "$1" 5
    near "$(figure hosts node1 speed)" "$core_speed * ($1 < 1 ? $1 : 1)" 10
}

test_quotas() {
    local limit quota period
    measure_head
    for limit in 1000/4000 1000/1000 1500/1000 7000/70000 25000/100000 150000/100000; do
        quota=${limit%/*} period=${limit#*/}
        ((quota <= period * $(nproc))) || continue
        limit_cgroup node1 "$quota" "$period"
        # With a short period, quota is lost for good whenever other work has the cores.
        for _ in 1 2 3 4 5; do
            (matches_the_quota "$limit") && continue 2
        done
        fail "the figures never match the quota $limit"
    done
}

# Only one way is slow, and its bucket holds seconds' worth.
test_slow_link_with_a_burst() {
    local probe=("$anyverbs" probe --meet node1 --size 2 --output hosts) backend
    tc qdisc replace dev node1 root tbf rate 1mbit burst 256kb limit 8mb
    for backend in udp tcp; do
        on_host node4 "${probe[@]}" --backend $backend --rank 1 &
        expect 0 on_host node1 "${probe[@]}" --backend $backend --rank 0
        wait $!
        grep "^link node1 node4" hosts
        near "$(figure hosts "link node1 node4" bandwidth)" "1e6 / 8" 10
    done
}
