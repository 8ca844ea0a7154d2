# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# What a Tab does in each shell.

# What follows "anyverbs ", with ^ for the Tab; then the arguments that the command gets.
# The program `gadget` has a completion of its own, which offers "sprocket" as its first argument.
cases() {
    cat <<'END'
ru^x|run x
--vers^|--version
help inf^|help info
run --backe^|run --backend
run --mp^|run --mpi
info --mt^|info --mthome
env --mt^|env --mt
run --backend t^|run --backend tcp
run --backend=u^|run --backend=udp
run --backend rd^|run --backend rdma
env --patience 9s --progress per^|env --patience 9s --progress per-qp
info --interface zebr^|info --interface zebra0
info --interface=zebr^|info --interface=zebra0
run --key-file sec^|run --key-file secret.key
run --hosts-file=sec^|run --hosts-file=secret.key
run --log deb^|run --log debug
run --log debug:sec^|run --log debug:secret.key
run --log=info:sec^|run --log=info:secret.key
run --check=fa^|run --check=fail
run --check=fail,no-lea^|run --check=fail,no-leaks
run --inject ibv_reg^3|run --inject ibv_reg_mr=3
run --inject request=3:REM_ACCESS_ERR,see^7|run --inject request=3:REM_ACCESS_ERR,seed=7
run --inject dro^2%|run --inject drop=2%
run --inject drop=2%,see^7|run --inject drop=2%,seed=7
run --inject=drop=2%,dup^1%|run --inject=drop=2%,duplicate=1%
run gadg^|run gadget
run -- gadg^|run -- gadget
run --check gadg^|run --check gadget
run --backend tcp gadg^|run --backend tcp gadget
run gadget spr^|run gadget sprocket
run --check -- gadget spr^|run --check -- gadget sprocket
run --log=info:x --inject drop=1% -- gadget spr^|run --log=info:x --inject drop=1% -- gadget sprocket
run gadget --backe^|run gadget --backe
run -- gadget --backe^|run -- gadget --backe
run -- cat sec^|run -- cat secret.key
bench --qui^|bench --quick
bench --backend rd^|bench --backend rd
bench --suite latency,band^|bench --suite latency,bandwidth
bench --plots res^x|bench --plots results/x
bench --patie^|bench --patience
run --report res^x|run --report results/x
run --wait sl^|run --wait sleep
run --cosched gadg^|run --cosched gadget
top --prom^|top --prometheus
report res^x|report results/x
graph res^x|graph results/x
place --format sl^|place --format slurm
report results --ht^|report results --html
report --html sec^|report --html secret.key
agent --key-file sec^|agent --key-file secret.key
agent --policy reb^|agent --policy rebalance
sched sub^|sched submit
sched submit --no^|sched submit --node
sched submit --node a gadget spr^|sched submit --node a gadget sprocket
sched status --js^|sched status --json
sched wait --js^|sched wait --js
sched checkpoint a --output sec^|sched checkpoint a --output secret.key
sched restore sec^|sched restore secret.key
sched policy tal^|sched policy talkers
sched policy sec^|sched policy secret.key
END
}

prepare() {
    needs "$1"
    needs_own_network
    ip link add zebra0 type veth peer name far0
    mkdir bin results
    touch secret.key results.txt
    printf '#!/bin/sh\n' >bin/gadget
    printf '#!/bin/sh\necho "$*" >>%q\n' "$scratch/arguments" >bin/anyverbs
    chmod +x bin/*
    export PATH=$scratch/bin:/usr/bin:/bin:/usr/sbin:/sbin HOME=$scratch TERM=vt100
    unset "${!XDG_@}" ZDOTDIR INPUTRC
}

# zsh leaves "=" after an option's name, where the others leave a space.
check_arguments() {
    expect 0 diff <(cases | cut -d '|' -f 2) <(sed 's/=$//' arguments)
}

# Types every case into the shell, on a terminal.
type_into() {
    needs script
    {
        cases | sed 's/|.*//; s/^/anyverbs /; s/\^/\t/'
        echo 'exit 0'
    } >keys
    SHELL=/bin/sh expect 0 timeout 60 script --quiet --return --command "$1" /dev/null <keys
    check_arguments
}

test_bash() {
    [[ -f /usr/share/bash-completion/bash_completion ]] || skip "bash-completion is not installed"
    prepare bash
    cat >rc <<'END'
source /usr/share/bash-completion/bash_completion
_gadget() { ((COMP_CWORD == 1)) && COMPREPLY=($(compgen -W sprocket -- "$2")); }
complete -F _gadget gadget
END
    XDG_DATA_DIRS=$build/share:/usr/share type_into "bash --rcfile rc -i"
}

test_zsh() {
    prepare zsh
    cat >.zshrc <<END
fpath=(${build@Q}/share/zsh/site-functions \$fpath)
autoload -U compinit && compinit -u -D
_gadget() { ((CURRENT == 2)) && compadd sprocket }
compdef _gadget gadget
END
    type_into "zsh --no-globalrcs -i"
}

# fish has a command that says what a Tab would offer.
test_fish() {
    prepare fish
    cat >type.fish <<'END'
set fish_complete_path $argv[1] $__fish_data_dir/completions
complete -c gadget -f -n 'test (count (commandline -opc)) = 1' -a sprocket
while read -d '^' before after
    set offers (complete --do-complete="anyverbs $before" | string split -f 1 \t)
    set typed (string match -r '[^ ]*$' -- $before)
    set offers (string match -- "$typed*" $offers)
    if test (count $offers) = 1
        set before (string replace -r '[^ ]*$' '' -- $before)$offers
        string match -qr '[=/]$' -- $offers; or set before "$before "
    end
    eval anyverbs $before$after
end
END
    expect 0 fish --no-config type.fish "$build/share/fish/vendor_completions.d" \
        < <(cases | cut -d '|' -f 1)
    equals "$err" ""
    check_arguments
}

# Prints option|kind|words for a command, from the table that every shell's script has.
offered_for() {
    grep -E "(^|[' ])$1( [a-z -]*)?\|--" "$build/share/bash-completion/completions/anyverbs" |
        cut -d '|' -f 2-4
}

words_of() {
    offered_for "$1" | grep -e "^$2|" | cut -d '|' -f 3 | tr ' ' '\n' | sort
}

test_table_agrees_with_the_help() {
    local commands command option kind words word typed
    expect 0 "$anyverbs" --help
    commands=$(sed -nE '/^Commands:/,/^$/ s/^  ([a-z]+) .*/\1/p' <<<"$out")
    contains "$commands" run
    if [[ -x $build/lib/anyverbs/anyverbs-sched ]]; then
        commands+=" $("$anyverbs" sched --help | sed -nE '/^Commands:/,$ s/^  ([a-z]+) .*/sched-\1/p')"
    fi
    for command in $commands; do
        [[ " agent sched " != *" $command "* || -x $build/lib/anyverbs/anyverbs-sched ]] || continue
        read -r -a typed <<<"${command/-/ }"
        [[ " top report " != *" $command "* || -x $build/lib/anyverbs/anyverbs-report ]] || continue
        [[ " graph place " != *" $command "* || -x $build/lib/anyverbs/anyverbs-place ]] || continue
        equals "$(offered_for "$command" | cut -d '|' -f 1 | sort)" "$({
            printf '%s\n' --help --version
            "$anyverbs" "${typed[@]}" --help | grep -oE '^(  --[a-z-]+)+' | tr -s ' ' '\n' | grep .
        } | sort -u)"
    done
    equals "$(words_of run --backend)" \
        "$(sed -nE '/^Backends:/,$ s/^  ([a-z]+) .*/\1/p' <<<"$out" | sort)"
    while read -r option words; do
        equals "$(words_of run "$option")" "$(tr '|' '\n' <<<"$words" | sort)"
    done < <(grep -oE -- '--[a-z-]+ [a-z0-9-]+\|[^ ]+' <<<"$out")
    equals "$(words_of bench --suite | grep -vx all)" \
        "$("$anyverbs" bench --help | sed -nE '/^Suites:/,$ s/^[* ] ([a-z]+) .*/\1/p' | sort)"

    expect 125 "$anyverbs" env --check=sideways
    equals "$(words_of run --check | grep no-)" "$(grep -oE 'no-[a-z-]+' <<<"$err" | sort)"

    # The command checks each value before it comes to --version.
    for command in run bench; do
        while IFS='|' read -r option kind words; do
            [[ $kind != switch ]] || expect 0 "$anyverbs" $command "$option" --version
            for word in $words; do
                [[ $word == *= ]] || expect 0 "$anyverbs" $command "$option=$word" --version
            done
        done < <(offered_for $command)
    done
}
