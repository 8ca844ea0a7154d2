# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jobs expand their own
# Agents on IPv6, and under systemd.

# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

test_nodes_with_only_ipv6() {
    make_nodes 3
    local node id
    for node in 1 2 3; do
        on $node sh -ec "ip -4 address flush dev eth0; ip address add fd79::$node/64 dev eth0 nodad" ||
            skip "the kernel has no IPv6"
    done
    start_agent 1 --policy round-robin
    start_agent 2 --join fd79::1
    start_agent 3 --join '[fd79::2]:7411' --port 7500
    for node in 1 2 3; do
        await "node $node to meet the others" sees_nodes $node 3
    done
    status_is 2 '[.nodes[].address] == ["fd79::1", "fd79::2", "[fd79::3]:7500"]' || fail "$(sched 2 status)"
    for node in fd79::3 '[fd79::3]' '[fd79::3]:7500' FD79:0::0003; do
        equals "$(sched 2 wait "$(sched 1 submit --node "$node" hostname)")" host3
    done
    equals "$(for _ in 1 2 3; do sched 3 wait "$(sched 1 submit hostname)"; done | sort)" $'host1\nhost2\nhost3'

    id=$(sched 1 submit --node node3 sh -c 'cat /sys/class/infiniband/anyverbs0/ports/1/gids/0
        until [ -e go ]; do sleep 0.02; done')
    kill_agent 3
    touch go
    start_agent 3 --port 7500
    equals "$(sched 2 wait "$id")" fd79:0000:0000:0000:0000:0000:0000:0003
}

test_the_unit_of_the_docs_is_sound() {
    needs systemd-analyze
    sed -n "/^\[Unit]/,/^WantedBy/{s|/usr/bin/anyverbs|$anyverbs|; p}" "$here/../../docs/sched.md" >agent.service
    XDG_RUNTIME_DIR=$scratch expect 0 systemd-analyze --user verify ./agent.service
    equals "$out$err" ""

    # Its command, on a node whose interface has no address yet, and then has one.
    local command
    make_nodes 1
    cp key anyverbs.key
    read -ra command < <(sed -n "s|%h|$scratch|; s|node1|$subnet.1|; s/^ExecStart=//p" agent.service)
    on 1 ip address flush dev eth0
    LSAN_OPTIONS=detect_leaks=0 expect 125 on 1 timeout 60 "${command[@]}" --state state
    on 1 ip address add "$subnet.1/24" dev eth0
    on 1 "${command[@]}" --state state &>agent1.log &
    agents[1]=$!
    await "the agent" has_agent 1
    equals "$(sched 1 wait "$(sched 1 submit hostname)")" host1
}
