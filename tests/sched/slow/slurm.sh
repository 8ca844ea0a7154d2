# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jobs expand their own
# srun starts an agent on each node of an allocation.

# shellcheck source=tests/cluster/rig.sh
source "$here/../cluster/rig.sh"

sees_all() {
    [[ $(on_host "$1" "$anyverbs" sched status --json 2>/dev/null |
        jq --raw-output '[.nodes[] | select(.state == "up").name] | join(" ")') == "${hosts[*]}" ]]
}

test_srun_starts_the_agents() {
    needs jq
    use_slurm
    (umask 077 && head -c 32 /dev/urandom >key)
    launch_on_each_host
    "${on_head[@]}" "${launch[@]}" "$anyverbs" agent --key-file key --join node1 --state state \
        --policy round-robin &
    local srun=$! host ids=()
    for host in "${hosts[@]}"; do
        await "$host to meet the others" sees_all "$host"
    done
    for host in "${hosts[@]}"; do
        ids+=("$(on_host node2 "$anyverbs" sched submit hostname)")
    done
    expect 0 on_host node3 "$anyverbs" sched wait "${ids[@]}"
    equals "$(sort <<<"$out")" "$(printf '%s\n' "${hosts[@]}")"

    on_host head scancel --signal TERM --user root
    wait $srun || fail "the agents have not ended cleanly"
}
