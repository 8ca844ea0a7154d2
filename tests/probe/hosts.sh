# shellcheck shell=bash disable=SC2154,SC2034 # harness.sh sets variables, and tests read these
# Hosts on a switch in the test's own network.

# shellcheck source=tests/probe/figures.sh
source "$here/../probe/figures.sh"

unset "${!SLURM@}" "${!OMPI_@}" "${!PMI@}"
declare -A holders addresses processes

# add_hosts NAME...   each lasts until its holder's input is closed, and so no longer than the test
add_hosts() {
    needs_own_network
    needs nsenter
    ip link add switch up type bridge
    ip address add 10.78.0.1/24 dev switch
    local name input
    for name; do
        exec {input}> >(exec unshare --net --uts cat)
        holders[$name]=$!
        addresses[$name]=10.78.0.$((${#holders[@]} + 1))
        while [[ $(readlink "/proc/$!/ns/uts") == "$(readlink /proc/$$/ns/uts)" ]]; do
            sleep 0.01
        done
        ip link add "to-$name" up master switch type veth peer name eth0 netns $!
        on "$name" sh -ec "hostname $name; ip link set lo up
            ip address add ${addresses[$name]}/24 dev eth0; ip link set eth0 up"
    done
    for name; do
        until [[ $(bridge link show dev "to-$name") == *forwarding* &&
            $(on "$name" ip link show eth0) == *"state UP"* ]]; do
            sleep 0.02
        done
    done
}

# on HOST COMMAND...
on() {
    nsenter --target "${holders[$1]}" --net --uts "${@:2}"
}

# start LABEL HOST COMMAND...   in the background
start() {
    nsenter --target "${holders[$2]}" --net --uts "${@:3}" >"$1.out" 2>"$1.err" &
    processes[$1]=$!
}

# ends STATUS LABEL...   leaves what the last printed in $out and $err
ends() {
    local label status
    for label in "${@:2}"; do
        status=0
        wait "${processes[$label]}" || status=$?
        out=$(<"$label.out")
        err=$(<"$label.err")
        ((status == $1)) || fail "$label: status $status, not $1"$'\n'"$(tail -n 20 ./*.err)"
    done
}

# start_task STEP RANK HOST LOCAL-RANK [OPTION...]   as srun would, with $tasks on $nodes
start_task() {
    start "$1.$2" "$3" env SLURM_JOB_ID=7 SLURM_STEP_ID="$1" SLURM_PROCID="$2" \
        SLURMD_NODENAME="$3" SLURM_LOCALID="$4" SLURM_STEP_NUM_TASKS="$tasks" \
        SLURM_STEP_NODELIST="$nodes" SLURM_CPUS_ON_NODE=$((${#3} + $1)) PATH="$scratch:$PATH" \
        "$anyverbs" probe "${@:5}"
}

# Only Slurm knows where the nodes are, which scontrol tells.
fake_scontrol() {
    local name
    for name in "${!addresses[@]}"; do
        printf 'NodeName=%s Arch=x86_64\n   NodeAddr=%s NodeHostName=x\n' "$name" "${addresses[$name]}" >"node.$name"
    done
    # shellcheck disable=SC2016 # for the script
    printf '#!/bin/sh\nexec cat "%s/node.$3"\n' "$scratch" >scontrol
    chmod +x scontrol
}

# await_listener HOST PORT
await_listener() {
    local deadline=$((SECONDS + 60))
    until [[ $(on "$1" ss --no-header --listening --tcp --numeric "sport = $2") ]]; do
        ((SECONDS < deadline)) || fail "nothing listens on port $2 of $1"
        sleep 0.02
    done
}
