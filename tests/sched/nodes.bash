# shellcheck shell=bash disable=SC2154,SC2034 # harness.sh sets variables, and tests read these
# Nodes on a switch in the test's own network, and their agents. Node N is called nodeN, and has the
# address 10.79.0.N. Nothing that runs on a node outlasts the test, even one that is killed.
#
#     make_cluster COUNT [OPTION...]    nodes with agents that have all met
#     sched N ARGUMENT...               `anyverbs sched` on node N
#     on N COMMAND...

declare -a holders agents
scratch_too=() # further folders to remove at the end
subnet=10.79.0
unset "${!SLURM@}"

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + ${TEST_PATIENCE:-60}))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "waited in vain for $1"
        sleep 0.02
    done
}

on() {
    nsenter --target "${holders[$1]}" --net --uts --mount --wd="$PWD" "${@:2}"
}

sched() {
    on "$1" "$anyverbs" sched "${@:2}"
}

# Runs on a node, whose namespaces it keeps until its input ends. Then it kills what is left there,
# all of which the test has started.
hold_node() {
    local process is_empty=
    trap '' HUP INT TERM
    while read -r _; do :; done
    until [[ $is_empty ]]; do
        is_empty=1
        for process in /proc/[0-9]*; do
            [[ $process != "/proc/$$" && $process/ns/net -ef /proc/$$/ns/net ]] &&
                kill -KILL "${process#/proc/}" 2>/dev/null && is_empty=
        done
    done
}

has_own_namespaces() {
    [[ -e /proc/$1/ns/net && ! /proc/$1/ns/net -ef /proc/$$/ns/net && $(<"/proc/$1/comm") == bash ]]
}

is_plugged_in() {
    [[ $(bridge link show dev "node$1") == *forwarding* && $(on "$1" ip link show eth0) == *"state UP"* ]]
}

leave_nodes() {
    local status=$? holder
    ! grep -sE -A 40 'Sanitizer:|runtime error:' "$scratch"/agent*.log >&2 || status=1
    ((status == 0 || status == 77)) || tail -v -n 20 "$scratch"/agent*.log >&2 || true
    exec 2>/dev/null
    kill "$lifeline" || true
    for holder in "${holders[@]}"; do
        wait "$holder" || true
    done
    rm -rf "$scratch" "${scratch_too[@]}"
    exit $status
}

# make_nodes COUNT   they share the files, but for /dev/shm
make_nodes() {
    needs_own_network
    needs nsenter
    needs jq
    unshare --net --uts --mount true || skip "mount namespaces are not allowed here"
    ip link add switch up type bridge || skip "the kernel has no bridges"
    (umask 077 && head -c 32 /dev/urandom | base64 >"$scratch/key")

    # The one process that writes to the holders, which ends when this shell does.
    mkfifo "$scratch/lifeline"
    setpriv --pdeathsig KILL sleep infinity 1<>"$scratch/lifeline" &
    lifeline=$!
    trap leave_nodes EXIT
    local node
    for ((node = 1; node <= $1; node++)); do
        setsid unshare --net --uts --mount bash -c "$(declare -f hold_node); hold_node" \
            <"$scratch/lifeline" &>/dev/null &
        holders[node]=$!
    done
    for node in "${!holders[@]}"; do
        await "node $node" has_own_namespaces "${holders[node]}"
        ip link add "node$node" up master switch type veth peer name eth0 netns "${holders[node]}"
        on "$node" sh -ec "hostname host$node; mount --no-mtab --types tmpfs shm /dev/shm
            ip link set lo up; ip address add $subnet.$node/24 dev eth0; ip link set eth0 up"
    done
    for node in "${!holders[@]}"; do
        await "the link of node $node" is_plugged_in "$node"
    done
}

# launch_agent N [OPTION...]   its process is ${agents[N]}, and its log agentN.log
launch_agent() {
    nsenter --target "${holders[$1]}" --net --uts --mount --wd="$scratch" "$anyverbs" agent \
        --key-file "$scratch/key" --state "$scratch/state" --name "node$1" "${@:2}" \
        </dev/null >>"$scratch/agent$1.log" 2>&1 &
    agents[$1]=$!
}

has_agent() {
    kill -0 "${agents[$1]}" || fail "the agent of node $1 has ended"
    sched "$1" policy &>/dev/null
}

# start_agent N [OPTION...]
start_agent() {
    launch_agent "$@"
    await "the agent of node $1" has_agent "$1"
}

stop_agent() {
    kill -TERM "${agents[$1]}"
    wait "${agents[$1]}" || fail "the agent of node $1 ended with status $?"
}

kill_agent() {
    kill -KILL "${agents[$1]}"
    wait "${agents[$1]}" 2>/dev/null || true
}

# status_is N FILTER [ID]   whether jq finds that true of the status on node N
status_is() {
    sched "$1" status --json "${@:3}" | jq --exit-status "$2" >/dev/null
}

# sees_nodes N COUNT
sees_nodes() {
    status_is "$1" "[.nodes[] | select(.state == \"up\")] | length == $2"
}

# job_field N ID FIELD
job_field() {
    sched "$1" status --json "$2" | jq --raw-output ".jobs[0].$3"
}

# make_cluster COUNT [OPTION...]
make_cluster() {
    local node
    make_nodes "$1"
    start_agent 1 --join $subnet.1 "${@:2}"
    for ((node = 2; node <= $1; node++)); do
        launch_agent "$node" --join $subnet.1 "${@:2}"
    done
    for node in "${!holders[@]}"; do
        await "the agent of node $node" has_agent "$node"
        await "node $node to meet the others" sees_nodes "$node" "$1"
    done
}

# The node's frames vanish, and its own link stays up.
cut_off() {
    ip link set "node$1" nomaster
}

plug_in() {
    ip link set "node$1" master switch
}
