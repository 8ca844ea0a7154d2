# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# --trace as it is typed, and what it records of real devices.

dump=$build/tests/trace/trace_dump

test_bad_values() {
    touch file
    refuses 125 "file is not a folder" run --trace file true
    refuses 125 "--trace needs the times that --monitor off" run --monitor off --trace folder true
    refuses 125 "--trace needs the times" run --monitor counts --trace folder true
    refuses 125 "would spoil the figures" bench --trace folder
}

test_only_what_connects_leaves_a_file() {
    expect 0 "$anyverbs" run --trace 'a b/c' --job mine -- env -C / "$move_data"
    equals "$err" ""
    equals "$(find 'a b/c' -mindepth 1 | wc -l)" 1
    expect 0 "$dump" 'a b/c'/*.avtrace
    contains "$out" "HEADER is_mpi=0 rank=-1" "job=mine" "command=$move_data" REQUEST
}

test_late_verbs_events_stay_out_of_a_trace_of_mpi() {
    ANYVERBS_TRACE=folder expect 0 "$build/tests/trace/trace_late_verbs"
    expect 0 "$dump" folder/*
    contains "$out" "HEADER is_mpi=1 "
    equals "${out#*$'\n'}" $'POST\nEND'
}

test_real_devices() {
    add_interface eth0 10.77.1.2/16
    mkdir -p sys/class/infiniband_verbs/uverbs0
    echo 6 >sys/class/infiniband_verbs/abi_version
    export SYSFS_PATH=$scratch/sys LD_LIBRARY_PATH=$build/tests/native/mock
    expect 0 "$anyverbs" run --backend rdma --trace folder -- "$build/tests/trace/trace_on_mock"
    equals "$err" ""
    expect 0 "$dump" folder/*
    # The ports are fe80::1 with LID 77, and ::ffff:10.77.1.2.
    equals "$(sed -E '1d; s/ [a-z_]+=/ /g; s/18338657682652659712 1 77/IB/; s/0 281470854562050 0/ROCE/' <<<"$out")" "\
QP 17 0 0 5 40 0 IB
REQUEST 17 0 5 1
REQUEST 17 2 4000 0
REQUEST 17 1 8 0
REQUEST 17 2 8 1
COMPLETION 17
COMPLETION 17
ARRIVAL 17 50 0 0
QP 18 0 0 5 41 3 IB
QP 70 0 0 0 0 4 IB
QP 71 0 0 0 0 4 IB
ARRIVAL 18 60 0 0
QP 19 0 0 5 42 2 IB
AIM 19 0 0 5 43
REQUEST 19 0 0 0
QP 17 0 0 0 0 1 ROCE
AIM 17 0 281470681743368 0 30
REQUEST 17 0 0 0
REQUEST 17 0 0 0
ARRIVAL 17 6 31 0
END"
}
