# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# However a program reaches MPI, its calls are timed. The MPI here is a mock.

# build_job CC-OPTION...
build_job() {
    needs cc
    needs jq
    needs_plain_build
    [[ $(uname -m) =~ x86_64|aarch64 ]] || skip "MPI is timed only on x86-64 and arm64"
    cc -shared -fPIC -o libmpi.so "$here/../monitor/mock_mpi.c"
    cc "$@" -o job "$here/../monitor/mock_job.c" -L. -lmpi -Wl,-rpath,"$PWD"
}

# is_timed COMMAND...
is_timed() {
    rm -rf folder
    expect 0 "$anyverbs" run --report folder -- "$@"
    equals "$err" ""
    equals "$(jq --compact-output \
        '[.timing, .mpi_calls, .waiting_ns > 59e6, .elapsed_ns - .waiting_ns > 19e6]' folder/*)" \
        '["exact",3,true,true]'
}

test_every_kind_of_binding() {
    local options
    for options in -Wl,-z,lazy "-Wl,-z,now,-z,relro" -fno-plt "-fno-pie -no-pie"; do
        # shellcheck disable=SC2086 # they are several words
        build_job $options
        is_timed ./job
    done
}

test_other_tools_still_see_the_calls() {
    build_job -DTOOL
    is_timed ./job
    equals "$(grep -c "has seen it" <<<"$out")" 2
}

test_mpi_that_is_loaded_later() {
    build_job -shared -fPIC
    cc -o loader "$here/../monitor/mock_loader.c" -ldl
    is_timed ./loader ./job
    is_timed ./loader ./libmpi.so
}

test_nothing_is_timed_unless_asked() {
    build_job
    expect 0 "$anyverbs" run --monitor counts --report folder ./job
    [[ ! -e folder ]] || fail "there is a report"
}

test_names_that_only_sound_like_mpi_are_left_alone() {
    build_job -shared -fPIC -Wl,-z,lazy
    cc -shared -fPIC -o stubs.so "$here/../monitor/mock_stubs.c"
    cc -o loader "$here/../monitor/mock_loader.c" -ldl
    expect 0 "$anyverbs" run -- ./loader ./job ./stubs.so
}

test_timing_goes_on_after_a_call_that_never_returned() {
    build_job -DESCAPE
    is_timed ./job
}
