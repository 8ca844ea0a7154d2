# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# The variables that `run` sets and `env` prints.

# Leaves the value that the program sees in $out.
seen() {
    expect 0 "$anyverbs" run "${@:2}" -- printenv "$1"
}

test_option_overrides_variable() {
    ANYVERBS_DEVICE_NAME=from_variable expect 0 "$anyverbs" run "$move_data"
    contains "$out" "on from_variable"
    ANYVERBS_DEVICE_NAME=bad/name expect 0 "$anyverbs" run --device-name=from_option "$move_data"
    contains "$out" "on from_option"
}

test_options_of_the_backends() {
    while read -r option variable value; do
        seen "$variable" "$option" "$value"
        equals "$out" "$value"
        expect 0 "$anyverbs" run "$option" "$value" "$move_data"
        refuses 125 "use auto" run "$option" sideways true
    done <<'END'
--ip-version ANYVERBS_IP_VERSION 4
--fragment-order ANYVERBS_FRAGMENT_ORDER forward
--fragment-order ANYVERBS_FRAGMENT_ORDER reverse
--single-copy ANYVERBS_SINGLE_COPY off
END
}

test_adds_the_library() {
    seen LD_PRELOAD
    equals "$out" "$build/lib/libanyverbs.so.0"
    LD_LIBRARY_PATH='' seen LD_LIBRARY_PATH
    equals "$out" "$build/lib"
}

test_keeps_what_the_user_had() {
    needs_plain_build
    LD_PRELOAD="libm.so.6 libresolv.so.2" seen LD_PRELOAD
    equals "$out" "libm.so.6:libresolv.so.2:$build/lib/libanyverbs.so.0"
    LD_LIBRARY_PATH="/a::$build/lib64" seen LD_LIBRARY_PATH
    equals "$out" "/a::$build/lib64:$build/lib"
    ASAN_OPTIONS=detect_leaks=0 seen ASAN_OPTIONS
    equals "$out" detect_leaks=0:verify_asan_link_order=0
    ASAN_OPTIONS=verify_asan_link_order=1 seen ASAN_OPTIONS
    equals "$out" verify_asan_link_order=1
}

test_nesting_changes_nothing() {
    expect 0 "$anyverbs" env --patience 9s
    local once=$out
    expect 0 "$anyverbs" run --patience 9s "$anyverbs" run "$anyverbs" env
    equals "$out" "$once"
}

test_mpi_keeps_what_the_user_had() {
    expect 0 "$anyverbs" env
    [[ $out != *OMPI_* && $out != *UCX_* ]] || fail "without --mpi: $out"
    seen OMPI_MCA_pml --mpi
    equals "$out" ucx
    OMPI_MCA_pml=ob1 seen OMPI_MCA_pml --mpi
    equals "$out" ob1
    UCX_TLS=ud_verbs expect 0 "$anyverbs" env --mpi --patience 9s
    contains "$out" "UCX_TLS='ud_verbs'" "ANYVERBS_PATIENCE;LD_PRELOAD" "ANYVERBS_PATIENCE,LD_PRELOAD"
    local once=$out
    UCX_TLS=ud_verbs expect 0 "$anyverbs" run --mpi --patience 9s "$anyverbs" env --mpi
    equals "$out" "$once"
}

test_inner_prefix_replaces_outer() {
    local outer=$anyverbs
    copy_prefix inner
    expect 0 "$outer" run "$anyverbs" run printenv LD_PRELOAD
    equals "$out" "$scratch/inner/lib/libanyverbs.so.0"
}

test_hosts_file_becomes_absolute() {
    echo "7 127.0.0.1" >hosts
    seen ANYVERBS_HOSTS_FILE --hosts-file hosts
    equals "$out" "$scratch/hosts"
    ANYVERBS_HOSTS_FILE=hosts expect 0 "$anyverbs" run env --chdir / "$move_data"
    contains "$out" "LID 7"
}

test_check_stands_alone() {
    needs_plain_build
    seen ANYVERBS_CHECK --check
    equals "$out" on
    seen ANYVERBS_CHECK --check=fail
    equals "$out" fail
    ANYVERBS_CHECK=fail seen ANYVERBS_CHECK --check --patience 9s
    equals "$out" on
    expect 0 "$anyverbs" run --check printenv ANYVERBS_CHECK
    equals "$out" on
    refuses 127 fail run --check fail true
    refuses 125 "unexpected 'fail'" env --check fail
    refuses 125 "--check needs a value" run --check= true
}

test_log_file_becomes_absolute() {
    mkdir logs
    seen ANYVERBS_LOG --log info:logs/a:b
    equals "$out" "info:$scratch/logs/a:b"
    ANYVERBS_LOG=error:logs/file seen ANYVERBS_LOG
    equals "$out" "error:$scratch/logs/file"
    seen ANYVERBS_LOG --log "info:$scratch/file"
    equals "$out" "info:$scratch/file"
    seen ANYVERBS_LOG --log info
    equals "$out" info
}

test_exports_survive_the_shell() {
    local name=$'it\'s $(touch touched) `touch touched` "a"\n\\b'
    echo "9 127.0.0.1" >"$name"
    "$anyverbs" env --hosts-file "$name" >exports
    expect 0 sh -c '. ./exports && printenv ANYVERBS_HOSTS_FILE && "$0"' "$move_data"
    contains "$out" "$scratch/$name" "LID 9"
    [[ ! -e touched ]] || fail "the shell ran a part of the name"
}

test_command_behind_a_symlink() {
    mkdir -p elsewhere/bin
    ln -s "$anyverbs" elsewhere/bin/av
    PATH=$scratch/elsewhere/bin:$PATH expect 0 av run printenv LD_PRELOAD
    equals "$out" "$build/lib/libanyverbs.so.0"
}

test_prefix_with_a_space() {
    copy_prefix "my tools"
    expect 0 "$anyverbs" run "$anyverbs" run "$move_data"
    contains "$out" "on anyverbs0"
    equals "$err" ""
}

test_prefix_that_the_loader_would_misread() {
    for special in : ';' '$LIB'; do
        copy_prefix "a$special"
        refuses 125 "because of the '$special' in it" run true
    done
}

test_command_without_its_library() {
    copy_prefix broken
    rm broken/lib/*
    refuses 125 "$scratch/broken/lib/libanyverbs.so.0: No such file" run true
}
