# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# The benchmark behind `scripts/prove-placement scale`. It judges times, so ctest doesn't run it.

# shellcheck source=tests/cluster/verdicts.sh
source "$here/../cluster/verdicts.sh"

needs /usr/bin/time

# make_trace SHAPE RANKS EVENTS   with eight ranks on each of the uneven hosts
make_trace() {
    local rank host
    for ((host = 0; host < $2 / 8; host++)); do
        echo "h$host slots=8 speed=0.$((5 + host % 5)) cpus=$((4 + host % 2 * 4))"
    done >hosts
    echo "link * * latency=20us bandwidth=1GB/s" >>hosts
    rm -rf run
    mkdir run
    for ((rank = 0; rank < $2; rank++)); do
        echo "mpi $rank $2 h$((rank / 8))"
        case $1 in
        ring) echo "repeat $(($3 / $2 / 2)); work 0.000$((1 + rank % 7)); send $(((rank + 1) % $2)) 1000
            work 0.00001; wait 0.0001; receive $(((rank + $2 - 1) % $2)); again" ;;
        allreduce) echo "repeat $(($3 / $2)); work 0.000$((1 + rank % 7)); collective 0 5 8; again" ;;
        alltoall) echo "repeat $(($3 / $2)); work 0.000$((1 + rank % 7)); collective 0 7 8000; again" ;;
        esac
    done | "$build/tests/place/place_write_trace" run
}

# measure ARGUMENT...   leaves the figures in $seconds and $mebibytes
measure() {
    /usr/bin/time --output figures --format '%e %M' "$anyverbs" "$@" >/dev/null
    read -r seconds mebibytes <figures
    mebibytes=$((mebibytes / 1024))
}

test_scale() {
    local case command
    for case in "ring 64" "ring 1024" "allreduce 64" "alltoall 64"; do
        local -A small_seconds=() small_mebibytes=()
        local -a commands=("graph run --json" "place --trace run --hosts hosts")
        printf '\n%s ranks\n' "$case"
        make_trace "${case% *}" "${case#* }" 2500000
        for command in "${commands[@]}"; do
            # shellcheck disable=SC2086 # words
            measure $command
            small_seconds[$command]=$seconds small_mebibytes[$command]=$mebibytes
        done
        make_trace "${case% *}" "${case#* }" 10000000
        for command in "${commands[@]}"; do
            # shellcheck disable=SC2086 # words
            measure $command
            judge "${command%% *}, ten million events: seconds" "$seconds" "< 30"
            judge "  MiB" "$mebibytes" "< 1024"
            judge "  time, over that of a quarter of them" "$seconds / ${small_seconds[$command]}" "< 6"
            judge "  memory, likewise" "$mebibytes / ${small_mebibytes[$command]}" "< 6"
        done
    done
    ((misses == 0)) || fail "$misses missed"
}
