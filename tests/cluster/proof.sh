# shellcheck shell=bash disable=SC2154 # harness.sh, rig.sh and loop.sh set the variables
# The benchmark behind scripts/prove-placement. It judges times, so ctest doesn't run it.

# shellcheck source=tests/cluster/loop.sh
source "$here/../cluster/loop.sh"
# shellcheck source=tests/cluster/verdicts.sh
source "$here/../cluster/verdicts.sh"

repeats=${PROOF_REPEATS:-3}
[[ -z ${PROOF_PATTERNS:-} ]] || read -ra patterns <<<"$PROOF_PATTERNS"
# Each gives the best placement about two seconds.
declare -A rounds=([uneven]=14 [pairs]=16 [pipeline]=24)

# median "NUMBER..."
median() {
    xargs -n 1 <<<"$1" | sort --numeric-sort |
        awk '{ at[NR] = $1 } END { print (at[int((NR + 1) / 2)] + at[int(NR / 2) + 1]) / 2 }'
}

# Fills `plan` and `prediction` by method, and `times` by plan, so that methods which agree share
# their runs. The runs take turns, so that a drift of the machine's speed touches all alike.
measure() {
    local name repeat job=(./patterns "$1" "${rounds[$1]}")
    trace_by_slot "$1" $ranks "${job[@]}"
    for name in "${simple_methods[@]}" ""; do
        place "$1" "$name"
        plan[${name:-chosen}]=$planned
        prediction[${name:-chosen}]=$predicted
    done
    chosen_method=$method

    for ((repeat = 0; repeat < repeats; repeat++)); do
        local -A has_run=()
        run_as_placed "$1.block" "${plan[block]}" --trace "$1.again" -- "${job[@]}"
        times[traced]+=" $seconds"
        for name in "${simple_methods[@]}" chosen; do
            [[ -z ${has_run[${plan[$name]}]:-} ]] || continue
            has_run[${plan[$name]}]=yes
            run_as_placed "$1.$name" "${plan[$name]}" -- "${job[@]}"
            times[${plan[$name]}]+=" $seconds"
        done
    done
}

prove_pattern() {
    local -A plan=() prediction=() times=() measured=()
    local name chosen_method error worst_error=0 best_simple
    measure "$1"

    printf '\n%s, by %s; chosen is %s\n' "$1" "$placement_format" "$chosen_method"
    printf '  %-14s %-12s %9s %9s %7s  %s\n' placement nodes predicted measured error runs
    for name in "${simple_methods[@]}" chosen; do
        measured[$name]=$(median "${times[${plan[$name]}]}")
        error=$(calculate "100 * (${prediction[$name]} / ${measured[$name]} - 1)")
        worst_error=$(calculate "($error) ^ 2 > ($worst_error) ^ 2 ? $error : $worst_error")
        printf '  %-14s %-12s %7.2f s %7.2f s %+6.1f%% %s\n' "$name" "${plan[$name]//node/}" \
            "${prediction[$name]}" "${measured[$name]}" "$error" "${times[${plan[$name]}]}"
    done
    measured[traced]=$(median "${times[traced]}")
    printf '  %-37s %7.2f s %7s %s\n' "block, traced" "${measured[traced]}" "" "${times[traced]}"

    best_simple=$(for name in "${simple_methods[@]}"; do echo "${measured[$name]}"; done |
        sort --numeric-sort | head -1)
    judge "times better than the best of the three" "$best_simple / ${measured[chosen]}" ">= 1"
    judge "times better than block" "${measured[block]} / ${measured[chosen]}" ">= 1.5"
    judge "worst error of a prediction, in percent" "${worst_error#-}" "<= 15"
    judge "cost of tracing, in percent" "100 * (${measured[traced]} / ${measured[block]} - 1)" "< 3"
}

prove() {
    local pattern
    build_patterns
    probe_hosts
    cat hosts
    for pattern in "${patterns[@]}"; do
        [[ -v rounds[$pattern] ]] || fail "there is no pattern '$pattern'"
        prove_pattern "$pattern"
    done
    [[ -z ${PROOF_KEEP:-} ]] || cp --recursive hosts "${patterns[@]}" "$PROOF_KEEP"
    ((misses == 0)) || fail "$misses missed"
}

test_open_mpi() {
    use_open_mpi
    # Core N of every test host is the same real core, so binding would make the hosts compete.
    launcher+=(--mca rtc ^hwloc)
    prove
}

test_slurm() {
    use_slurm
    prove
}
