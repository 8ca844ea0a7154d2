# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# The command line: help, and the errors in it.

test_version() {
    expect 0 "$anyverbs" --version
    [[ $out =~ ^anyverbs\ [0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "$out"
}

test_help_of_each_command() {
    expect 0 "$anyverbs" --help
    contains "$out" "anyverbs run" "anyverbs env" "anyverbs info" "  tcp " "  raw " "  roce " "  rdma "
    for command in run env info; do
        expect 0 "$anyverbs" $command --help
        contains "$out" "Usage: anyverbs $command" --port-base ANYVERBS_PORT_BASE "default: 21000"
        equals "$("$anyverbs" help $command)" "$out"
    done
    contains "$out" --mthome
}

test_manual_has_every_option() {
    expect 0 "$anyverbs" info --help
    mapfile -t names < <(grep -oE -- '--[a-z-]+|ANYVERBS_[A-Z_]+' <<<"$out")
    ((${#names[@]} > 16)) || fail "too few options in: $out"
    contains "$(<"$here/../../docs/usage.md")" "${names[@]}"
}

test_wrong_command() {
    refuses 125 "name a command"
    refuses 125 "did you mean run?" rnu true
    refuses 125 "anyverbs run -- ibv_devinfo" ibv_devinfo
    refuses 125 "a command comes before --backend" --backend tcp run true
    refuses 125 "did you mean --version?" --verison
}

test_error_that_quotes_control_characters_is_one_line() {
    refuses 125 "unknown command 'a?b'" $'a\nb'
    refuses 125 "bad --patience '5s?[2J?'" run --patience $'5s\e[2J\n' true
    ANYVERBS_PROGRESS=$'shared\r\n' refuses 125 "bad ANYVERBS_PROGRESS='shared??'" info
}

test_wrong_option() {
    refuses 125 "unknown option --bakend; did you mean --backend?" run --bakend=tcp true
    refuses 125 "did you mean --hosts-file?" env --hostfile x
    refuses 125 "did you mean --port-base?" info --port_base 2000
    refuses 125 "did you mean --interface?" run -interface lo true
    refuses 125 "did you mean --device-name?" run --dev x true
    refuses 125 "did you mean --mthome?" info --mthmoe
    refuses 125 "--mthome takes no value" info --mthome=/usr
    refuses 125 "unknown option --mthome; see" run --mthome true
    refuses 125 "unknown option --; see" run --=x true
}

test_missing_and_extra_words() {
    refuses 125 "no program to run" run
    refuses 125 "no program to run" run --backend tcp --
    refuses 125 "--interface needs a value" run --interface
    refuses 125 "--interface needs a value" run --interface -- true
    refuses 125 "--interface needs a value" run --interface "" true
    refuses 125 "unexpected 'tcp'" env tcp
}

test_bad_value_names_its_source() {
    refuses 125 "bad --progress 'fast': use auto, per-qp or shared" run --progress fast true
    ANYVERBS_PROGRESS=fast refuses 125 "bad ANYVERBS_PROGRESS='fast': use auto" run true
}

test_wrong_backend() {
    refuses 125 "unknown backend 'tpc'; use auto, shm, udp, tcp, raw, roce or rdma" \
        run --backend tpc true
}

test_wrong_variable() {
    for command in "run true" env info; do
        # shellcheck disable=SC2086
        ANYVERBS_BACKNED=tcp refuses 125 "did you mean ANYVERBS_BACKEND?" $command
    done
    ANYVERBS_ZZZZZZ=1 refuses 125 "unknown variable ANYVERBS_ZZZZZZ; unset it" env
    ANYVERBS=anything expect 0 "$anyverbs" env
}

test_library_warns_once_of_a_wrong_variable() {
    expect 0 "$anyverbs" run -- env ANYVERBS_BACKNED=tcp "$move_data" 2
    equals "$err" \
        "anyverbs: warning: unknown variable ANYVERBS_BACKNED; did you mean ANYVERBS_BACKEND?"
}

test_full_disk_is_an_error() {
    expect 125 bash -c '"$0" env >/dev/full' "$anyverbs"
    contains "$err" "can't write the output"
}
