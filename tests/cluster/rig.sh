# shellcheck shell=bash disable=SC2154,SC2034 # harness.sh sets variables, and tests read these
# Four uneven hosts on a switch, and a head node that starts jobs on them. Sourcing this makes them.
#
#     on_host NAME COMMAND...     NAME is head, or one of $hosts
#     use_open_mpi, use_slurm     see launchers.sh
#
# A host is a set of namespaces in a cgroup with a CPU quota. All share the files, but for /dev/shm,
# and a private /etc/hosts.

needs_plain_build
needs_own_network
needs nsenter
needs tc

hosts=(node1 node2 node3 node4)
slots=2
# The quotas add up to little over one core, so two cores serve them however ranks are bound.
declare -A cpu_percent=([node1]=15 [node2]=45 [node3]=20 [node4]=40)
declare -A link_mbit=([node1]=400 [node2]=40 [node3]=100 [node4]=400)
# What a link holds before it drops packets, in tc's units of time.
link_queue=${TEST_LINK_QUEUE:-10ms}
period_us=10000
subnet=10.78.0

# shellcheck source=tests/cluster/cgroups.sh
source "$here/../cluster/cgroups.sh"
# shellcheck source=tests/cluster/launchers.sh
source "$here/../cluster/launchers.sh"

rig=$scratch/rig

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + 60))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "waited in vain for $1"
        sleep 0.05
    done
}

# It is a program, since mpirun and timeout must be able to start it.
write_on_host() {
    cat >"$rig/on_host" <<END
#!/bin/sh -e
echo \$\$ >"$cgroup/\$1/cgroup.procs"
read -r holder <"$rig/\$1.pid"
shift
exec nsenter --target "\$holder" --mount --net --uts --wd="\$PWD" "\$@"
END
    chmod +x "$rig/on_host"
}

on_host() {
    "$rig/on_host" "$@"
}

# hold NAME COMMAND...   the command makes namespaces, which a sleeping process then keeps
hold() {
    # shellcheck disable=SC2016 # the inner shell expands them
    setsid --fork "${@:2}" sh -ec 'echo $$ >"$1/cgroup.procs"; hostname "$2"; echo $$ >"$3"
        exec sleep infinity' sh "$cgroup/$1" "$1" "$rig/$1.pid" </dev/null >>"$rig/holders.log" 2>&1
    await "the namespaces of $1" test -s "$rig/$1.pid"
}

make_head() {
    unshare --mount --uts true || skip "mount namespaces are not allowed here"
    ip link add switch up mtu 9000 type bridge || skip "the kernel has no bridges"
    ip address add $subnet.100/24 dev switch
    printf '127.0.0.1 localhost\n%s head\n' $subnet.100 >"$rig/etc-hosts"
    add_cgroup head
    hold head unshare --mount --uts
    on_host head mount --no-mtab --bind "$rig/etc-hosts" /etc/hosts
}

is_plugged_in() {
    [[ $(bridge link show dev "$1") == *"state forwarding"* &&
        $(on_host "$1" ip link show eth0) == *"state UP"* ]]
}

# make_host NAME ADDRESS
make_host() {
    local shape=(root tbf rate "${link_mbit[$1]}mbit" burst 32kb latency "$link_queue")
    echo "$2 $1" >>"$rig/etc-hosts"
    add_cgroup "$1"
    hold "$1" "$rig/on_host" head unshare --mount --net --uts
    ip link add "$1" up mtu 9000 master switch type veth \
        peer name eth0 mtu 9000 netns "$(<"$rig/$1.pid")"
    tc qdisc add dev "$1" "${shape[@]}" || skip "the kernel can't limit a link's rate"
    on_host "$1" sh -ec "ip link set lo up; ip address add $2/24 dev eth0; ip link set eth0 up
        tc qdisc add dev eth0 ${shape[*]}; mount --no-mtab --types tmpfs shm /dev/shm"
    limit_cgroup "$1" $((period_us * cpu_percent[$1] / 100)) $period_us
}

make_rig() {
    local i
    mkdir "$rig"
    open_cgroups
    write_on_host
    make_head
    for i in "${!hosts[@]}"; do
        make_host "${hosts[i]}" $subnet.$((i + 1))
    done
    for i in "${hosts[@]}"; do
        await "the link of $i" is_plugged_in "$i"
    done
}

make_rig
