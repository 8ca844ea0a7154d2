# Completion of anyverbs(1) for bash. It needs the package bash-completion.
# shellcheck shell=bash disable=SC2034 # that package's functions read these variables

# name|description
_anyverbs_commands='@command_table@'

# commands|option|kind|words|description
_anyverbs_options='@option_table@'

# Sets the caller's kind and choices to those of option $2 of command $1.
_anyverbs_look_up() {
    local commands option
    while IFS='|' read -r commands option kind choices _; do
        [[ " $commands " == *" $1 "* && $option == "$2" ]] && return
    done <<<"$_anyverbs_options"
    kind=switch
}

# Offers those of the words $1 that start with $cur, each behind $2.
_anyverbs_offer() {
    mapfile -t COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "$cur")
}

_anyverbs_option_names() {
    local commands option names=
    while IFS='|' read -r commands option _; do
        [[ " $commands " == *" $1 "* ]] && names+=" $option"
    done <<<"$_anyverbs_options"
    _anyverbs_offer "$names"
}

_anyverbs_value() {
    local head=
    case $kind in
    file) _filedir ;;
    folder) _filedir -d ;;
    interface) _anyverbs_offer "$(sed -n 's/^ *\([^ :]*\):.*/\1/p' /proc/net/dev)" ;;
    word_file)
        if [[ $cur == *:* ]]; then
            cur=${cur#*:}
            _filedir
        else
            _anyverbs_offer "$choices"
        fi
        ;;
    list | optional)
        [[ $cur == *,* ]] && head=${cur%,*},
        cur=${cur##*,}
        [[ $cur == *=* ]] && return
        # Readline replaces only what follows the last '=' or ':'.
        _anyverbs_offer "$choices" "${head##*[=:]}"
        [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace
        ;;
    *) _anyverbs_offer "$choices" ;;
    esac
}

# Hands words[$1] and the rest to that program's completion. COMP_WORDS is split at '=' and ':' too.
_anyverbs_program() {
    local IFS='' offset=0 passed=''
    local before="${words[*]:0:$1}"
    while ((${#passed} < ${#before})); do
        passed+=${COMP_WORDS[offset++]}
    done
    IFS=$' \t\n'
    _command_offset "$offset"
}

_anyverbs() {
    local cur prev words cword kind choices place
    _init_completion -n =: || return
    local command=${words[1]}

    if ((cword == 1)) && [[ $cur == -* ]]; then
        _anyverbs_offer "--help --version"
        return
    elif ((cword == 1)) || [[ $command == help && $cword == 2 ]]; then
        _anyverbs_offer "$(cut -d '|' -f 1 <<<"$_anyverbs_commands")"
        return
    fi

    local first=2 takes_program=
    if [[ $command == sched && $cword == 2 && $cur != -* ]]; then
        _anyverbs_offer '@sched_commands@'
        return
    elif [[ $command == sched ]] && ((cword > 2)); then
        command+=-${words[2]} first=3
    fi
    [[ $command != run && $command != sched-submit ]] || takes_program=1

    for ((place = first; place < cword; place++)); do
        if [[ $takes_program && ${words[place]} == -- ]]; then
            _anyverbs_program $((place + 1))
            return
        elif [[ $takes_program && ${words[place]} != -* ]]; then
            _anyverbs_program "$place"
            return
        fi
        _anyverbs_look_up "$command" "${words[place]}"
        if [[ $kind != switch && $kind != optional ]] && ((++place == cword)); then
            _anyverbs_value
            return 0
        fi
    done

    if [[ $cur == --*=* ]]; then
        _anyverbs_look_up "$command" "${cur%%=*}"
        cur=${cur#*=}
        _anyverbs_value
    elif [[ $cur != -* && $takes_program ]]; then
        _anyverbs_program "$cword"
    elif [[ $cur != -* && $command == bench ]]; then
        _known_hosts_real -- "$cur"
    elif [[ $cur != -* && $command == report ]]; then
        _filedir json
    elif [[ $cur != -* && $command == graph ]]; then
        _filedir avtrace
    elif [[ $cur != -* && $command == sched-restore ]]; then
        _filedir
    elif [[ $cur != -* && $command == sched-policy ]]; then
        _anyverbs_offer '@policies@'
        _filedir
    else
        _anyverbs_option_names "$command"
    fi
    return 0
}

complete -F _anyverbs anyverbs
