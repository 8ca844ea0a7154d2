# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# Programs built with sanitizers, or run by a debugger, open the device and move data.

moves_data_cleanly() {
    expect 0 "$@"
    contains "$out" "on anyverbs0"
    equals "$err" ""
}

# with_sanitizer COMPILER SANITIZER
with_sanitizer() {
    needs_plain_build
    needs "$1"
    { "$1" -fsanitize="$2" -x c - -o empty <<<'int main(void) { return 0; }' && ./empty; } ||
        skip "$1 -fsanitize=$2 does not work here"
    "$1" -g -fsanitize="$2" "$here/programs/move_data.c" -o program -libverbs
    moves_data_cleanly "$anyverbs" run ./program 2
    if [[ $TEST_NETWORK == own ]]; then
        moves_data_cleanly "$anyverbs" run --backend raw ./program 2
    fi
}

test_gcc_address_and_undefined() {
    with_sanitizer gcc address,undefined
}

test_gcc_thread() {
    with_sanitizer gcc thread
}

test_clang_address_and_undefined() {
    with_sanitizer clang address,undefined
}

test_clang_thread() {
    with_sanitizer clang thread
}

test_gdb() {
    needs_plain_build
    needs gdb
    local gdb=(gdb -nx -batch -return-child-result -ex run --args)
    "${gdb[@]}" true >/dev/null 2>&1 || skip "gdb can't trace here"
    expect 0 "$anyverbs" run "${gdb[@]}" "$move_data"
    contains "$out" "on anyverbs0" "exited normally"
    expect 0 "${gdb[@]}" "$anyverbs" run "$move_data"
    contains "$out" "on anyverbs0" "exited normally"
}

test_valgrind() {
    needs_plain_build
    needs valgrind
    local valgrind=(valgrind --quiet --error-exitcode=9 --leak-check=full)
    moves_data_cleanly "$anyverbs" run "${valgrind[@]}" "$move_data"
    moves_data_cleanly "${valgrind[@]}" --trace-children=yes "$anyverbs" run "$move_data"
    if [[ $TEST_NETWORK == own ]]; then
        moves_data_cleanly "$anyverbs" run --backend raw "${valgrind[@]}" "$move_data"
    fi
}
