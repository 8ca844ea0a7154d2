#!/usr/bin/env bash
# guest.sh BUILD TEST [SANITIZERS]: runs one test_ function below in a guest, where the kernel's
# Soft-RoCE device rxe0 is on eth0.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
build=$(realpath "$1")
anyverbs=$build/bin/anyverbs
programs=$build/tests/native
netpipe=$programs/netpipe
real=10.77.0.2  # eth0's
plain=10.88.0.2 # of an interface with no real device
export PATH=$PATH:/usr/sbin:/sbin

fail() { echo "FAILED: $*"; exit 1; }
skip() { echo "skipped: $*"; exit 77; }
needs() { command -v "$1" >/dev/null || skip "$1 is missing; install $2"; }

native() { "$anyverbs" run --backend rdma -- "$@"; }
# Our device is on eth0 too; or elsewhere, which leaves eth0's address to rxe0.
sharing() { "$anyverbs" run --interface eth0 -- "$@"; }
apart() { "$anyverbs" run --interface peer0 -- "$@"; }
unaided() { "$@"; }

# await WHAT COMMAND...
await() {
    for _ in {1..300}; do
        "${@:2}" && return
        sleep 0.2
    done
    fail "no $1: $(cat server.log)"
}

listens_on_tcp() { [[ $(ss -Hltn "sport = $1") ]]; }
listens_in_kernel() { [[ $(rdma resource show cm_id) == *LISTEN* ]]; }

# pair READY PROOF SERVER CLIENT   all but PROOF are commands
# shellcheck disable=SC2086
pair() {
    echo "$3 | $4"
    $3 &>server.log &
    local server=$!
    await listener $1
    $4 &>client.log || fail "the client: $(cat client.log server.log)"
    wait $server || fail "the server: $(cat server.log)"
    grep -Eq "$2" client.log || fail "no '$2' in: $(cat client.log)"
}

sent_by_rxe() { cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts; }

# ping_over DEVICE SERVER'S-WAY LISTENS-AT CLIENT'S-WAY ADDRESS   DEVICE is rxe0 or ours
ping_over() {
    local before carrier=ours
    before=$(sent_by_rxe)
    pair listens_in_kernel rdma-ping-9 "$2 timeout 60 rping -s -V -C 10 -a $3" \
        "$4 timeout 60 rping -c -v -V -C 10 -a $5"
    # A packet or two may be an earlier connection's farewell.
    (($(sent_by_rxe) < before + 20)) || carrier=rxe0
    [[ $carrier == "$1" ]] || fail "it went over $carrier"
}

# Of perftest's results. On a busy machine it can't calibrate its clock, and its times are infinite.
row='^ *[0-9]+ +[0-9]+ +([0-9.]+|inf) +([0-9.]+|inf)'

test_stock() {
    local program
    "$anyverbs" info --backend rdma | grep "real  *rxe0 port 1: RoCE, active, MTU 1024, on eth0"
    diff <(native ibv_devinfo -v) <(ibv_devinfo -v)
    diff <(native ls -lR /dev/infiniband /sys/class/infiniband{,_verbs} /sys/class/misc) \
        <(ls -lR /dev/infiniband /sys/class/infiniband{,_verbs} /sys/class/misc)
    for program in ib_{send,write,read,atomic}_bw ib_send_lat "ib_send_lat -c UD" "ib_send_lat -e"; do
        pair "listens_on_tcp 18515" "$row" "native $program -F -n 20 -s 8" \
            "native $program -F -n 20 -s 8 $real"
    done
    pair listens_in_kernel "$row" "native ib_write_bw -F -n 20 -R" \
        "native ib_write_bw -F -n 20 -R $real"
    ping_over rxe0 native 0.0.0.0 native $real
}

counted() { "$anyverbs" run --backend rdma --report "$1" -- "${@:2}"; }
counted_beside() { "$anyverbs" run --interface peer0 --report "$1" -- "${@:2}"; }

# has_counts FOLDER SENT RECEIVED SENT-UNSEEN   each is MESSAGES/BYTES
has_counts() {
    local found
    found=$(jq -r '.flows | [map(.sent), map(.received), map(.sent_unseen)] |
                   map("\(map(.messages) | add)/\(map(.bytes) | add)") | join(" ")' "$1"/*)
    [[ $found == "${*:2}" ]] || fail "$1 has $found, not ${*:2}: $(cat "$1"/*)"
    jq -e --arg gid $real '.elapsed_ns > 0 and all(.flows[]; .is_native and .errors == 0) and
        all(.flows[] | select(.sent.messages > 0); .gid == $gid and .peer_gid == $gid)' "$1"/* \
        >/dev/null || fail "$(cat "$1"/*)"
}

# count_pair PROOF WAY COMMAND...   leaves the reports in server/ and client/
count_pair() {
    rm -rf server client
    pair "listens_on_tcp 18515" "$1" "$2 server ${*:3}" "$2 client ${*:3} $real"
}

test_counts() {
    local way side
    for way in "counted ibv_rc_pingpong" "counted ibv_rc_pingpong -e" "counted ibv_rc_pingpong -N" \
        "counted ibv_ud_pingpong" "counted_beside ibv_rc_pingpong -d rxe0"; do
        # shellcheck disable=SC2086
        count_pair "iters in" $way -g 1 -n 50 -s 600
        for side in server client; do
            has_counts $side 50/30000 50/30000 0/0
            jq -e '.waiting_ns > 0' $side/* >/dev/null || fail "no waiting: $(cat $side/*)"
        done
    done
    count_pair "$row" counted ib_write_bw -F -n 200 -s 4096
    has_counts client 200/819200 0/0 200/819200
    has_counts server 0/0 0/0 0/0
    [[ $(jq '.flows[0].peer_qp_number' client/*) == "$(jq '.flows[0].qp_number' server/*)" ]] ||
        fail "$(cat client/* server/*)"
}

test_mixed() {
    [[ $(sharing ibv_devices | awk 'NR > 2 { print $1 }' | xargs) == "anyverbs0 rxe0" ]] ||
        fail "$(sharing ibv_devices)"
    diff <(sharing ibv_devinfo -v -d rxe0) <(ibv_devinfo -v -d rxe0)
    pair "listens_on_tcp 18515" "iters in" "sharing ibv_rc_pingpong -d rxe0 -g 1 -e -c -n 20" \
        "unaided ibv_rc_pingpong -g 1 -c -n 20 $real"
    ping_over ours sharing 0.0.0.0 sharing $real
    ping_over rxe0 sharing $real unaided $real
    ping_over rxe0 unaided 0.0.0.0 sharing $real
    ping_over rxe0 apart 0.0.0.0 apart $real
    ping_over rxe0 apart $real apart $real
    ping_over ours apart 0.0.0.0 apart $plain
    pair listens_in_kernel "return status 0" "apart udaddy" "apart udaddy -s $real"
    pair listens_in_kernel "end 0" "apart rdma_server" "apart rdma_client -s $real"
    pair listens_in_kernel "return status 0" "apart ucmatose -c 4 -m" \
        "apart ucmatose -c 4 -m -s $real"
}

test_side_by_side() {
    apart "$programs/native_side_by_side" $real $plain
}

has_own_network() { [[ ! /proc/$1/ns/net -ef /proc/$$/ns/net ]]; }

has_two_nodes() {
    [[ $("$anyverbs" sched status --json 2>/dev/null | jq -r '.nodes[].state' | xargs) == "up up" ]]
}

# One agent is on rxe0, and the other on roce, in a network of its own at the far end of eth0.
test_agents() {
    local holder job before started=()
    (umask 077 && head -c 32 /dev/urandom >key)
    unshare --net sleep 900 &
    holder=$!
    touch server.log
    await network has_own_network $holder
    local far=(nsenter --target "$holder" --net)
    ip link set peer0 netns $holder
    "${far[@]}" sh -ec "ip link set lo up; ip address add 10.77.0.1/24 dev peer0; ip link set peer0 up"
    "$anyverbs" agent --backend rdma --interface eth0 --key-file key --state state --name real \
        &>>server.log &
    started+=($!)
    "${far[@]}" "$anyverbs" agent --backend roce --key-file key --state state --name far --join $real \
        &>>server.log &
    started+=($!)
    await meeting has_two_nodes
    before=$(sent_by_rxe)
    job=$("${far[@]}" "$anyverbs" sched submit --node real seq 200000)
    "${far[@]}" "$anyverbs" sched wait "$job" | cmp - <(seq 200000) || fail "$(cat server.log)"
    (($(sent_by_rxe) > before + 1000)) || fail "the output did not go over rxe0"
    job=$("$anyverbs" sched submit --node far ip -brief address show peer0)
    "$anyverbs" sched wait "$job" | grep 10.77.0.1 || fail "$(cat server.log)"
    kill "${started[@]}" $holder
    wait "${started[@]}" || fail "$(cat server.log)"
}

test_vapi() {
    native "$programs/native_vapi_traffic" InfiniHost0
    apart "$programs/native_vapi_traffic" rxe0
}

test_netpipe() {
    local mode command
    for mode in "rdma_write -c local_poll" "send_recv -c vapi_poll" "send_recv_with_imm -c event" \
        "rdma_write_with_imm -c vapi_poll"; do
        command="native timeout 200 $netpipe/NetPIPE-3.7.2/NPib -t $mode -i -n 3 -u 20000"
        pair "listens_on_tcp 5002" "16385 bytes .*check passed" "$command" "$command -h $real"
    done
}

# The LIDs are of two hosts here. The other is this machine, with the roce backend.
across=("$netpipe/NetPIPE-3.7.2/NPib" -t send_recv -c event -i -n 3 -u 20000)

test_netpipe_across() {
    native timeout 200 "${across[@]}" &>server.log &
    await listener listens_on_tcp 5002
    echo listening
    wait $! || fail "the server: $(cat server.log)"
}

call_guest_across() {
    ip link set lo up
    ip tuntap add tap0 mode tap || skip "no tap device can be made here"
    ip address add 10.77.0.1/24 dev tap0
    ip link set tap0 up
    cd "$netpipe"
    in_guest --tap tap0 netpipe_across | while read -r line; do
        echo "$line"
        [[ $line != listening ]] ||
            "$anyverbs" run --backend roce -- timeout 200 "${across[@]}" -h $real </dev/null 2>&1
    done | tee across.log
    grep -q "16385 bytes .*check passed" across.log || fail "NetPIPE did not finish"
}

# in_guest OPTION... TEST
in_guest() {
    TEST_IN_GUEST=1 GUEST_TIMEOUT=900 "$here/../guest/run-in-guest" "${@:1:$#-1}" "$here/guest.sh" \
        "$build" "${!#}"
}

# Unchanged, from Debian's source package, and with the system's apt state left alone.
build_netpipe() {
    local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$netpipe/parts"
        -o "Dir::State::Lists=$netpipe/lists" -o "Dir::Cache=$netpipe/cache")
    local file tarball=$netpipe/netpipe_3.7.2.orig.tar.gz
    needs make make
    if [[ ! -f $tarball ]]; then
        needs apt-get apt
        mkdir -p "$netpipe"/{parts,lists/partial,cache/archives/partial}
        for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
            [[ -f $file ]] || continue
            sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"$netpipe/parts/${file##*/}"
        done
        "${apt[@]}" update || true
        (cd "$netpipe" && "${apt[@]}" source --download-only --tar-only netpipe) || true
        rm -rf "$netpipe"/{parts,lists,cache}
    fi
    [[ -f $tarball ]] || skip "apt can't download the source package netpipe 3.7.2"
    tar xf "$tarball" -C "$netpipe"
    make -C "$netpipe/NetPIPE-3.7.2" -B ib MTHOME="$("$anyverbs" info --mthome)" &>"$netpipe/log" ||
        fail "NetPIPE doesn't build: $(tail -20 "$netpipe/log")"
}

if [[ $2 == call_guest_across ]]; then
    call_guest_across
    exit
elif [[ -z ${TEST_IN_GUEST:-} ]]; then
    unset "${!ANYVERBS_@}"
    [[ -z ${3:-} ]] || skip "a library built with $3 suits only programs built so"
    case $2 in
    stock | counts | mixed)
        [[ $2 != counts ]] || needs jq jq
        needs rping rdmacm-utils
        needs ibv_devinfo ibverbs-utils
        needs ib_send_bw perftest
        ;;
    agents) needs jq jq ;;
    netpipe) build_netpipe ;;
    netpipe_across)
        build_netpipe
        "$here/../guest/run-in-guest" --rxe true # fetches the kernel while there is a network
        for flags in -n -Urn; do
            ! unshare $flags true 2>/dev/null || exec unshare $flags "$0" "$build" call_guest_across
        done
        skip "network namespaces are not allowed here"
        ;;
    esac
    in_guest --rxe "$2"
    exit
fi

cd "$TMPDIR"
[[ $2 == netpipe_across ]] || ip address add $plain/24 dev peer0
"test_$2"
