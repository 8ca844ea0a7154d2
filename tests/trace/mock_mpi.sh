# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# Tracing MPI calls, where the MPI is a mock.

# build_job OPTION-FOR-THE-LIBRARY...
build_job() {
    needs cc
    needs_plain_build
    [[ $(uname -m) =~ x86_64|aarch64 ]] || skip "MPI is traced only on x86-64 and arm64"
    cc -shared -fPIC -DLIBRARY "$@" -o libmpi.so "$here/../trace/mock_mpich.c"
    cc -o job "$here/../trace/mock_mpich.c" -L. -lmpi -Wl,-rpath,"$PWD"
}

test_calls_become_events() {
    build_job
    expect 0 "$anyverbs" run --trace folder ./job
    equals "$err" ""
    expect 0 "$build/tests/trace/trace_dump" folder/*
    contains "$out" "HEADER is_mpi=1 rank=1 size=4 "
    equals "${out#*$'\n'}" "GROUP size=4 twin=0
MEMBERS first=0 count=4 stride=1
POST
SEND peer=2 bytes=12 group=0 tag=5
SENT messages_ago=1
RECEIVE peer=3 bytes=8 group=0 tag=9 posts_ago=1
COLLECTIVE group=0 pattern=0 bytes=0 root=0
END"
}

test_time_in_a_call_is_no_work() {
    build_job
    expect 0 "$anyverbs" run --trace folder ./job
    expect 0 "$build/tests/trace/trace_dump" --times folder/*
    equals "$(awk -F '[ =]' '$1 == "COLLECTIVE" { print ($11 - $13 > 19e6) }' <<<"$out")" 1
}

test_an_unknown_mpi_gets_one_warning() {
    build_job -DUNKNOWN
    expect 0 "$anyverbs" run --trace folder ./job
    equals "$err" "anyverbs: --trace records no MPI calls: $PWD/libmpi.so has the ABI of neither Open MPI nor MPICH"
    equals "$(find . -name '*.avtrace')" ""
    expect 0 "$anyverbs" run ./job
    equals "$err" ""
}
