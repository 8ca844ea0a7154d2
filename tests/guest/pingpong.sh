#!/bin/bash
# pingpong.sh ANYVERBS BACKEND: the stock ibv_rc_pingpong between two namespaces on a veth pair.
# Meant for the guest: it needs root, and leaves the namespaces behind.
set -euo pipefail
anyverbs=$1 backend=$2
port=18515
command -v ibv_rc_pingpong >/dev/null || { echo "skipped: install ibverbs-utils"; exit 77; }

ip netns add server
ip netns add client
ip link add eth0 netns server type veth peer name eth0 netns client
ip -n server address add 10.77.0.2/24 dev eth0
ip -n client address add 10.77.0.3/24 dev eth0
for host in server client; do
    ip -n $host link set lo up
    ip -n $host link set eth0 up
done

pingpong_on() {
    timeout 120 ip netns exec "$1" "$anyverbs" run --backend "$backend" --interface eth0 -- \
        ibv_rc_pingpong --port $port --iters 20 --chk "${@:2}"
}

exchange() {
    echo "== $*"
    pingpong_on server "$@" >"$TMPDIR/server" &
    local server=$! status=0
    while kill -0 $server && [[ -z $(ss -N server -Hltn "sport = $port") ]]; do
        sleep 0.1
    done
    pingpong_on client "$@" 10.77.0.2 || status=$?
    wait $server || status=$?
    cat "$TMPDIR/server"
    # The server reports wrong bytes in words alone.
    ((status == 0)) && grep -q '^20 iters' "$TMPDIR/server" && ! grep -q invalid "$TMPDIR/server"
}

exchange --size 8
exchange --size 4096 --gid-idx 0 --events
exchange --size 1048576
