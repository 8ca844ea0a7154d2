# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# Machines with no real device, and with the two of the mock libibverbs.

programs=$build/tests/native

# libibverbs, and so anyverbs, looks for the kernel's devices under SYSFS_PATH.
without_devices() {
    mkdir -p sys/class/infiniband_verbs
    echo 6 >sys/class/infiniband_verbs/abi_version
    export SYSFS_PATH=$scratch/sys LD_LIBRARY_PATH=$programs/mock
}

with_devices() {
    add_interface eth0 10.77.1.2/16
    without_devices
    mkdir sys/class/infiniband_verbs/uverbs0
}

test_no_device_is_said_plainly() {
    without_devices
    refuses 125 "this machine has no RDMA device" run --backend rdma true
    refuses 125 "this machine has no RDMA device" env --backend rdma
    expect 125 "$anyverbs" info --backend rdma
    contains "$out" "backend    none" "rdma       can't work: this machine has no RDMA device"
    contains "$err" "anyverbs: this machine has no RDMA device"
    ANYVERBS_BACKEND=rdma expect 1 "$build/lib/anyverbs/mthome/bin/vstat"
    contains "$err" "anyverbs: this machine has no RDMA device"
}

test_no_device_needs_no_libibverbs() {
    without_devices
    LD_DEBUG=files LD_DEBUG_OUTPUT=loaded expect 0 "$build/lib/anyverbs/mthome/bin/vstat"
    contains "$out" "1 HCA found"
    equals "$err" ""
    contains "$(cat loaded.*)" libanyverbs
    [[ $(cat loaded.*) != *libibverbs* ]] || fail "libibverbs was loaded"
}

test_missing_provider_is_named() {
    with_devices
    export MOCK_HAS_NO_PROVIDER=1
    refuses 125 "libibverbs lists none; install its provider" run --backend rdma true
    expect 0 "$build/lib/anyverbs/mthome/bin/vstat"
    contains "$out" "1 HCA found"
    equals "$err" ""
}

test_broken_libibverbs_is_named() {
    with_devices
    echo junk >libibverbs.so.1
    export LD_LIBRARY_PATH=$scratch
    refuses 125 "can't load the system's libibverbs.so.1" run --backend rdma true
    expect 0 "$build/lib/anyverbs/mthome/bin/vstat"
    contains "$out" "1 HCA found"
}

test_info_shows_real_devices() {
    with_devices
    local real=("real       roce0 port 1: RoCE, active, MTU 1024, on eth0; for VAPI, LID 258 and GID index 3"
        "real       ib0 port 1: InfiniBand, active, MTU 4096, LID 77" "rdma       works")
    expect 0 "$anyverbs" info
    contains "$out" "device     anyverbs0" "${real[@]}"
    expect 0 "$anyverbs" info --backend rdma
    contains "$out" "backend    rdma" "${real[@]}"
    [[ $out != *anyverbs0* && $out != *firewall\ \ * ]] || fail "$out"
}

test_infiniband_needs_no_ip_address() {
    with_devices
    ip link set lo down
    ip address flush dev eth0
    expect 0 "$anyverbs" env --backend rdma
    contains "$out" "ANYVERBS_BACKEND='rdma'"
}

test_ucx_chooses_its_own_transports() {
    with_devices
    expect 0 "$anyverbs" env --mpi --backend rdma
    [[ $out == *OMPI_MCA_pml=* && $out != *UCX_TLS* ]] || fail "$out"
}

test_ucx_stays_with_our_device_under_auto() {
    with_devices
    expect 0 "$anyverbs" env --mpi --device-name soft0
    contains "$out" "UCX_NET_DEVICES='soft0:1'" ";UCX_NET_DEVICES"
    UCX_NET_DEVICES=ib0:1 expect 0 "$anyverbs" env --mpi
    contains "$out" "UCX_NET_DEVICES='ib0:1'"
    rmdir sys/class/infiniband_verbs/uverbs0
    expect 0 "$anyverbs" env --mpi
    [[ $out != *UCX_NET_DEVICES* ]] || fail "$out"
}

test_view_hides_and_adds_nothing() {
    needs_plain_build
    with_devices
    local look='ls -d /dev/infiniband/* /sys/class/infiniband*/* /sys/class/misc/*; ls /sys/class /dev
                cat /sys/class/infiniband/anyverbs0/node_desc /sys/class/misc/rdma_cm/dev; true'
    expect 0 "$anyverbs" run -- sh -c "$look"
    contains "$out" uverbs-any
    expect 0 "$anyverbs" run --backend rdma -- sh -c "$look"
    equals "$out" "$(sh -c "$look" 2>/dev/null)"
}

test_listing() {
    with_devices
    "$programs/native_listing"
}

test_twins() {
    with_devices
    add_interface eth1 10.78.1.2/16
    ANYVERBS_INTERFACE=eth0 "$programs/native_twins" 10.78.1.2
}

test_vapi_addresses() {
    with_devices
    ip address add fd00::5/64 dev eth0 nodad || skip "there is no IPv6 here"
    ANYVERBS_BACKEND=rdma expect 0 "$programs/native_vapi_addresses"
    contains "$err" "anyverbs: LID 0 (0x0000) is no host of the subnet 10.77.0.0/16 on eth0"
}

test_vapi_traffic_on_roce() {
    add_interface eth0 10.77.1.2/16
    ANYVERBS_BACKEND=roce "$programs/native_vapi_traffic"
}

# figures PATTERN COUNT OPTION...   so many of native_figures' tests match, and pass
figures() {
    expect 0 "$anyverbs" run --backend rdma "${@:3}" -- "$programs/native_figures" "$1"
    contains "$out$err" "[  PASSED  ] $2 test(s)"
}

test_figures() {
    with_devices
    figures 'counts_*' 5
    figures 'own_*' 3
}

test_races() {
    with_devices
    ANYVERBS_BACKEND=rdma "$programs/native_races"
}

test_figures_under_check() {
    needs_plain_build
    with_devices
    figures 'counts_*' 5 --check
}

test_vain_polls_sleep() {
    with_devices
    figures 'sleep_*' 1 --wait sleep
    figures 'sleep_*' 1 --wait sleep --monitor off
}

test_nothing_is_wrapped_unless_needed() {
    with_devices
    figures 'nothing_*' 1 --monitor off --wait spin
}

test_flows_are_reported() {
    needs jq
    with_devices
    expect 0 "$anyverbs" run --backend rdma --report figures -- "$programs/native_flows"
    equals "$(jq -c '[.has_exited, .elapsed_ns > 0, .backend] +
                     (.flows | map([.is_native, .is_closed, .retries]) | unique)' figures/*)" \
        '[true,true,"rdma",[true,true,null]]'
    equals "$(jq -r '.flows[] | [.kind, .type, .state, .qp_number, .gid, .lid, .peer_qp_number,
                                 .peer_gid, .peer_lid, (.sent, .received, .sent_unseen,
                                 .received_unseen | "\(.messages)/\(.bytes)"), .errors] |
                     map(. // "-" | tostring) | join(" ")' figures/* | sort)" "$(sort <<'END'
qp RC ERR 17 10.77.1.2 - 40 10.77.1.9 - 4/329 2/4050 2/308 1/4000 1
peer UD RTS 18 10.77.1.2 - 30 10.77.1.8 - 1/9 0/0 0/0 0/0 0
peer UD RTS 18 10.77.1.2 - 32 - - 0/0 1/6 0/0 0/0 0
qp UC INIT 17 fe80::1 77 41 - 5 1/11 0/0 0/0 0/0 0
qp UC SQE 17 fe80::1 77 42 - 6 1/12 0/0 0/0 0/0 0
peer UD RTS 18 fe80::1 77 30 - 7 132/132 1/6 0/0 0/0 0
peer UD RTS 18 fe80::1 77 31 - 7 50/50 0/0 0/0 0/0 0
qp UD RTS 18 fe80::1 77 - - - 18/18 0/0 0/0 0/0 0
END
    )"
}
