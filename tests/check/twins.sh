# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# Running the cases of cases.h.

mistakes=$build/tests/check/check_mistakes
mode=fail

# run_case STATUS CASE guilty|innocent
run_case() {
    expect "$1" "$anyverbs" run --backend udp --log off --check="$mode" -- "$mistakes" "$2" "$3"
}

# Without libdw a backtrace has only addresses, and addr2line must make sense of them.
functions_in() {
    if [[ ! -e libdw.so.1 ]] && ldconfig -p | grep 'libdw\.so\.1 ' >/dev/null; then
        awk '/^    / { print $1, $2 }' <<<"$1"
    else
        grep -o 'check_mistakes+0x[0-9a-f]*' <<<"$1" | cut -d+ -f2 |
            addr2line --functions --inlines --exe "$mistakes" | paste -d ' ' - -
    fi
}

# The reports in $err are those that the case has announced in $out, and lead to its source.
reports_are_as_announced() {
    equals "$(sed -n '/: summary of /d; s/^anyverbs: check: //p' <<<"$err" | sort)" "$(sort <<<"$out")"
    functions_in "$err" | grep -E "^$1 .*tests/check/[a-z]+\.c:[0-9]+" >/dev/null ||
        fail "no backtrace leads to $1: $err"
}

# twins CASE SUMMARY
twins() {
    run_case 0 "$1" innocent
    equals "$err" ""
    run_case 99 "$1" guilty
    reports_are_as_announced "$1"
    equals "$(sed -n 's/^anyverbs: check: summary of check_mistakes ([0-9]*): //p' <<<"$err")" "$2"
}
