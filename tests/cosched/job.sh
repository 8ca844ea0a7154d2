# shellcheck shell=bash disable=SC2154,SC2034 # shares variables with the harness and the tests
# Runs the talker in a cgroup of the test's own, $home, on whichever version has the cpu controller.
talker=$build/tests/cosched/cosched_talker
options=(--cosched)
started=()
scale=${TEST_TIME_SCALE:-1}
patience=$((30 * (${scale%.*} + 1)))
shopt -s nullglob

# await COMMAND...
await() {
    local end=$((SECONDS + patience))
    until "$@"; do
        ((SECONDS < end)) || fail "never true: $*; $(cat errors)"
        sleep 0.02
    done
}

cgroup_of() {
    sed -En "s/$cgroup_line//p" "/proc/$1/cgroup"
}

folder_of() {
    local path
    path=$(cgroup_of "$1")
    echo "$mount${path%/}"
}

make_home() {
    mount=$(findmnt -n -t cgroup -O cpu -o TARGET | tail -n 1) || true
    version=1 plain=1024 weight_file=cpu.shares threads_file=tasks
    cgroup_line='^[0-9]+:([^:]*,)?cpu(,[^:]*)?:'
    if [[ -z $mount ]]; then
        mount=$(findmnt -n -t cgroup2 -o TARGET | tail -n 1) || skip "no cgroup is mounted"
        version=2 plain=100 weight_file=cpu.weight threads_file=cgroup.threads cgroup_line='^0::'
        grep -qsw cpu "$(folder_of $$)/cgroup.subtree_control" ||
            skip "a cgroup made under this one would lack the cpu controller"
    fi
    home=$(mktemp -d "$(folder_of $$)/anyverbs test.XXXXXX" 2>/dev/null) ||
        skip "there is no right to make a cpu cgroup here"
    trap 'await remove_home; rm -rf "$scratch"' EXIT
    chmod 755 "$home"
    : >errors
}

# All that is in there descends from this test.
remove_home() {
    local folder id
    for folder in "$home"/*/ "$home"; do
        while read -r id; do
            kill -KILL "$id" || true
        done <"$folder/$threads_file" || true
        rmdir "$folder" || true
    done 2>/dev/null
    [[ ! -d $home ]]
}

# start [PREFIX...]   starts a talker, to which `say` speaks from now on. $job is its process group
start() {
    local name=pipe${#started[@]}
    mkfifo "$name.in" "$name.out"
    (
        echo "$BASHPID" >"$home/cgroup.procs"
        exec setsid "$@" "$anyverbs" run "${options[@]}" -- "${tool[@]}" "$talker"
    ) <"$name.in" >"$name.out" 2>>errors &
    job=$!
    started+=("$job")
    exec {input}>"$name.in" {output}<"$name.out"
    hear
}

hear() {
    read -r -t "$patience" pid <&"$output" || fail "the talker gives no answer: $(cat errors)"
}

# say LINE...   leaves in $pid who answered
say() {
    local line
    for line; do
        echo "$line" >&"$input"
        hear
    done
}

finish() {
    exec {input}>&-
    wait "$job" || fail "the talker failed: $(cat errors)"
}

# Opens the device, and leaves the talker's own cgroup in $group.
open_boosted() {
    say open
    equals "$(<errors)" ""
    group=$(folder_of "$pid")
    [[ $group == "$home/anyverbs-cosched-$pid-"* && ${group%/*} == "$home" ]] || fail "in $group"
}

# open_refused WORDS...   one line says why, and the job runs on where it was
open_refused() {
    say open
    equals "$(wc -l <errors)" 1
    contains "$(<errors)" "anyverbs: --cosched has no effect: " "$@"
    say talk rest
    equals "$(folder_of "$pid")" "$home"
    finish
}

# named NAME   prints the processes of that name in $home
named() {
    local id
    while read -r id; do
        [[ $(cat "/proc/$id/status" 2>/dev/null) != Name:?"$1"*Tgid:?"$id"$'\n'* ]] || echo "$id"
    done <"$home/$threads_file"
}

helper() { named anyverbs-cosche; }
deputy() { named anyverbs-undo; }

weight_is() { (($(<"$group/$weight_file") == $1)); }
is_boosted() { (($(<"$group/$weight_file") > 3 * plain)); }

cpu_is_enabled() { grep -qw cpu "$home/cgroup.subtree_control"; }

is_put_back() {
    local groups=("$home"/*/)
    ((${#groups[@]} == 0)) && [[ -z $(helper)$(deputy) ]] && { ((version == 1)) || ! cpu_is_enabled; }
}

needs_v2() {
    ((version == 2)) || skip "the cpu controller is on cgroup v1 here"
}
