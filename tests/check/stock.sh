# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# Debian's programs get the kinds of report that docs/check.md explains, and no others.

# shellcheck source=tests/stacks/hosts.sh
source "$here/../stacks/hosts.sh"
use_backend udp

kinds_in() {
    sed -n '/: summary of /d; s/.*anyverbs: check: \([a-z-]*\): .*/\1/p' "$@" | sort -u | xargs
}

# reports KINDS SERVER [CLIENT]   the client is the server's command with its address, by default
reports() {
    local client=${3:-$2 $server_address} tries
    needs "${2%% *}"
    "${run[@]}" --check sh -c "exec $2" >server.log 2>&1 &
    local server=$!
    # Nothing shows when a server is ready, so its client is tried until it finds one.
    for ((tries = 1; ; tries++)); do
        sleep 0.5
        "${on_client[@]}" "${run[@]}" --check sh -c "exec $client" >client.log 2>&1 && break
        if ((tries == 20)) || ! kill -0 "$server"; then
            kill "$server" || true
            fail "$client"$'\n'"$(cat server.log client.log)"
        fi
    done
    wait "$server" || fail "$2"$'\n'"$(<server.log)"
    [[ $(kinds_in server.log client.log) == "$1" ]] ||
        fail "$2: not just '$1':"$'\n'"$(cat server.log client.log)"
}

test_pingpongs() {
    local variant
    for variant in rc_pingpong "rc_pingpong -e" "rc_pingpong -N" uc_pingpong ud_pingpong srq_pingpong; do
        reports overlaps "ibv_$variant -c -n 200"
    done
    reports small-cqs "ibv_xsrq_pingpong -n 200"
}

test_perftest() {
    local program
    for program in write_lat read_lat write_bw read_bw atomic_bw "write_bw -b -q 16"; do
        reports "" "ib_$program -F -n 200"
    done
    reports overlaps "ib_send_lat -F -n 200"
    reports "leaks overlaps" "ib_send_bw -F -n 200"
    reports leaks "ib_atomic_lat -F -n 200"
}

test_rdma_cm() {
    reports "" "rping -s -V -C 20" "rping -c -V -C 20 -a $server_address"
    reports "" rdma_server "rdma_client -s $server_address"
    reports "" "rstream -S 4096 -I 10 -C 10" "rstream -S 4096 -I 10 -C 10 -s $server_address"
    reports overlaps "ucmatose -c 8" "ucmatose -c 8 -s $server_address"
    reports "overlaps unsignalled" udaddy "udaddy -s $server_address"
}

test_libfabric() {
    reports "" "fi_pingpong -p verbs -e msg -c -I 10 -S 65536"
    reports "" "fi_pingpong -p 'verbs;ofi_rxm' -e rdm -c -I 10 -S 65536"
}

test_ucx() {
    export UCX_TLS=rc_verbs,ud_verbs
    reports freed-memory ucx_perftest "ucx_perftest $server_address -t tag_bw -s 1048576 -n 20 -w 2"
}
