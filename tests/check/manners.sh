# shellcheck shell=bash disable=SC2154,SC2034,SC2016 # harness.sh and twins.sh share the variables
# The option, the exit status, and how the checker gets into a program and lives there.

# shellcheck source=tests/check/twins.sh
source "$here/../check/twins.sh"

test_modes() {
    for mode in on 1 no-overlaps; do
        run_case 0 leak_context guilty
        contains "$err" "leaks 1 at 1 site"
    done
    for mode in off 0 fail,no-leaks no-leaks,no-events,fail; do
        run_case 0 leak_context guilty
        equals "$err" ""
    done
    refuses 125 "'no-leak' is unknown; use off, on or fail, and after commas any of no-changed" \
        run --check=fail,no-leak -- true
    refuses 125 "'' is unknown" run --check=on, -- true
    refuses 125 "only one of off, on and fail" run --check=off,fail -- true
}

test_exit_status() {
    run_case 3 leak_and_fail guilty
    contains "$err" "leaks 8 at 8 sites"
    run_case 99 leak_and_fail innocent # its status is 256, which is 0
    run_case 0 exit_at_once innocent
    run_case 99 exit_at_once guilty
}

test_log_file() {
    for _ in 1 2; do
        expect 0 "$anyverbs" run --check --log off:all%%.log -- "$mistakes" leak_context guilty
        equals "$err" ""
    done
    equals "$(grep -c 'was never closed' all%.log)" 2
    expect 0 "$anyverbs" run --check --log off:%p.log -- "$mistakes" leak_context guilty
    local file=([0-9]*.log)
    contains "$(<"${file[0]}")" "summary of check_mistakes (${file[0]%.log}): leaks 1"
}

test_preloaded_only_when_on() {
    expect 0 "$anyverbs" env --check
    equals "$err" ""
    contains "$out" "LD_PRELOAD='$build/lib/libanyverbs-check.so.0:$build/lib/libanyverbs.so.0'"
    expect 0 "$anyverbs" run --check -- "$anyverbs" env --check=off
    contains "$out" "LD_PRELOAD='$build/lib/libanyverbs.so.0'"
}

test_linked_program() {
    local linked=$build/tests/check/check_linked
    ANYVERBS_CHECK=fail expect 0 "$linked" leak_context guilty
    contains "$err" "the checker is not loaded" "anyverbs run --check"
    equals "$(wc -l <<<"$err")" 1
    expect 99 "$anyverbs" run --check=fail -- "$linked" leak_context guilty
}

test_without_libdw() {
    needs addr2line
    echo junk >libdw.so.1
    LD_LIBRARY_PATH=$scratch twins overlap_receives "overlaps 1 at 1 site"
    [[ $err != *queues.c* ]] || fail "libdw was found: $err"
}

test_dlopen() {
    twins leak_by_dlsym "leaks 1 at 1 site"
}

test_deep_binding() {
    needs_plain_build
    twins leak_in_plugin "leaks 1 at 1 site"
}

test_threads() {
    twins share_among_threads "stale-keys 1 at 1 site"
}

test_fork() {
    [[ $sanitizers != thread ]] || skip "ThreadSanitizer forbids work in the child of threads"
    run_case 99 fork_child innocent
    equals "$(grep -c 'summary of' <<<"$err")" 1
    run_case 99 fork_child guilty
    contains "$err" "): leaks 1 at 1 site"$'\n' "): overlaps 1 at 1 site"
}

# A call that had another version than the device's would pass the checker by.
test_exports() {
    needs nm
    exports() {
        nm --dynamic --defined-only --with-symbol-versions "$build/lib/$1.so.0" |
            awk '$2 != "A" { print $3 }' | sort
    }
    equals "$(comm -23 <(exports libanyverbs-check) <(exports libanyverbs) | xargs)" \
        "_Exit _exit anyverbs_checker_function@@ANYVERBS_CHECKER_1.0 free madvise mmap mmap64 mremap munmap realloc shmdt"
}
