# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# The manual pages say all that the programs' help and the library's exports have.

# Leaves the page in $page, with single spaces and no line breaks.
read_page() {
    needs man
    needs groff
    MANPATH=$build/share/man MANWIDTH=80 expect 0 man --warnings=w "$@"
    equals "$err" ""
    page=$(tr -s ' \n' ' ' <<<"$out")
}

# has_words TEXT   the page has each line of the text as a whole word
has_words() {
    local word
    [[ -n $1 ]] || fail "there is nothing to look for"
    while read -r word; do
        [[ $page =~ (^|[^a-zA-Z_-])"$word"($|[^a-zA-Z_-]) ]] || fail "the page lacks '$word'"
    done <<<"$1"
}

test_command() {
    read_page 1 anyverbs
    local help
    help=$("$anyverbs" --help && "$anyverbs" run --help && "$anyverbs" info --help)
    has_words "$(grep -oE -- '--[a-z][a-z-]+|ANYVERBS_[A-Z_]+' <<<"$help")"
    has_words "$(sed -nE 's/^(Usage:| {6}) (anyverbs [a-z]+) .*/\2/p' <<<"$help")"
    has_words "$("$anyverbs" --help | sed -nE '/^Backends:/,$ s/^  ([a-z]+) .*/\1/p')"
    has_words "$("$anyverbs" --version)"

    local name
    while read -r name; do
        contains "$help --cflags --libs" "$name"
    done < <(grep -oE -- '--[a-z][a-z-]+|ANYVERBS_[A-Z_]+' <<<"$page")

    # Each option's entry goes on to its own default.
    local variable default
    while read -r variable default; do
        name=${page#*"($variable)"}
        name=${name#*The default is }
        equals "${name%%[,.]*}" "$default"
    done < <("$anyverbs" --help |
        sed -nE '/ANYVERBS_/ { N; s/.*(ANYVERBS_[A-Z_]+)\n.*\(default: ([^ ]+)\)$/\1 \2/p }')
}

test_bench() {
    read_page 1 anyverbs-bench
    expect 0 "$anyverbs" bench --help
    has_words "$(sed -nE '/^Suites:/q; s/^  (--[a-z-]+).*/\1/p' <<<"$out")"
    has_words "$(sed -nE '/^Suites:/,$ s/^[* ] ([a-z]+) .*/\1/p' <<<"$out")"
}

# has_all_options COMMAND...
has_all_options() {
    local command
    for command; do
        read_page 1 "anyverbs-$command"
        expect 0 "$anyverbs" help "$command"
        has_words "$(sed -nE 's/^  (--[a-z-]+).*/\1/p' <<<"$out")"
    done
}

test_top_and_report() {
    [[ -x $build/lib/anyverbs/anyverbs-report ]] || skip "this build has no top and no report"
    has_all_options top report
}

test_graph_probe_and_place() {
    [[ -x $build/lib/anyverbs/anyverbs-place ]] || skip "this build has no graph and no place"
    has_all_options graph probe place
}

test_agent_and_sched() {
    [[ -x $build/lib/anyverbs/anyverbs-sched ]] || skip "this build has no agent and no sched"
    has_all_options agent
    read_page 1 anyverbs-sched
    local command
    for command in $("$anyverbs" sched --help | sed -nE '/^Commands:/,$ s/^  ([a-z]+) .*/\1/p'); do
        has_words "$command"$'\n'"$("$anyverbs" sched "$command" --help | sed -nE 's/^  (--[a-z-]+).*/\1/p')"
    done
}

test_vstat() {
    read_page vstat
    expect 0 "$build/lib/anyverbs/mthome/bin/vstat" --help
    has_words "$(grep -oE -- '-[a-z]\b' <<<"$out")"
}

test_library() {
    read_page 3 anyverbs_version
    local header=$here/../../include/anyverbs/anyverbs.h call calls
    has_words "$(sed -nE 's/^#define (ANYVERBS_[A-Z_]+) .*/\1/p' "$header")"
    calls=$(nm --dynamic --defined-only "$build/lib/libanyverbs.so" |
        grep -oE '\banyverbs_[a-z_]+' | grep -v _private_)
    has_words "$calls"
    for call in $calls; do
        contains "$page" "$call()"
        [[ -f $build/share/man/man3/$call.3 ]] || fail "\`man $call\` finds nothing"
    done

    # The compiler compares the synopsis with the header.
    page=${page#*anyverbs.h>}
    page=${page%%Build with*}
    has_words "$calls"
    expect 0 cc -fsyntax-only -Werror -include "$header" -x c - <<<"$page"
}
