# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# The benchmark's command line.

test_help_and_manual_have_every_option() {
    expect 0 "$anyverbs" --help
    contains "$out" "anyverbs bench"
    expect 0 "$anyverbs" bench --help
    equals "$("$anyverbs" help bench)" "$out"
    mapfile -t names < <(sed '/options of the device/,$d' <<<"$out" |
        grep -oP -- '--[a-z-]+|^[* ] \K[a-z]+(?=  )')
    ((${#names[@]} > 30)) || fail "too few options and suites in: $out"
    contains "$(<"$here/../../docs/bench.md")" "${names[@]}"
}

test_wrong_option() {
    refuses 125 "unknown option --sizes; did you mean --size?" bench --sizes 8
    refuses 125 "unknown option --zzz; see" bench --zzz
    refuses 125 "--check is for programs" bench --check
    refuses 125 "unknown option -x" bench -x
    refuses 125 "unknown option --a?b?[2J" bench $'--a\nb\e[2J'
    refuses 125 "--quick takes no value" bench --quick=1
    refuses 125 "--csv needs a value" bench --csv --quick
    refuses 125 "--size needs a value" bench --size=
    refuses 125 "unexpected '::1'" bench 127.0.0.1 ::1
    ANYVERBS_BACKNED=tcp refuses 125 "did you mean ANYVERBS_BACKEND?" bench
}

test_wrong_value() {
    refuses 125 "bad --suite 'speed': use latency, rate," bench --suite latency,speed
    refuses 125 "bad --backend 'tpc': use auto," bench --backend tpc
    refuses 125 "bad --operation '': use send, write or read" bench --operation send,
    for size in -1 65M 1.5K 8X 99999999999999999999; do
        refuses 125 "bad --size '$size': use a whole number of bytes" bench --size "8,$size"
    done
    refuses 125 "at most 64 sizes" bench --size "$(seq -s, 65)"
    refuses 125 "bad --rounds '0': use a whole number from 1 to" bench --rounds 0
    refuses 125 "bad --loss 'nan'" bench --loss nan
    refuses 125 "bad --progress 'fast'" bench --progress fast
}

test_wrong_combination() {
    refuses 125 "--serve takes no host" bench --serve 127.0.0.1
    refuses 125 "--csv is for the client" bench --serve --listen 127.0.0.1 --csv x
    refuses 125 "--listen needs --serve" bench --listen 127.0.0.1
    refuses 125 "bad --listen 'here'" bench --serve --listen here
    refuses 125 "need a host or --serve" bench --interface lo
    refuses 125 "--plot-format needs --plots" bench --plot-format png
    refuses 125 "nothing to measure" bench --loopback --suite latency --operation write --size 0
}

test_bad_output_is_refused_before_measuring() {
    refuses 125 "can't write missing/file" bench --csv missing/file
    [[ -x /usr/sbin/gnuplot ]] || PATH=$scratch refuses 125 "--plots needs gnuplot" bench --plots x
    needs gnuplot
    touch file
    refuses 125 "can't write plots to file" bench --plots file
}
