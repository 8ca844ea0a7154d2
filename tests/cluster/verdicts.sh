# shellcheck shell=bash
# Judging the figures of a benchmark.

misses=0

calculate() {
    awk "BEGIN { print ($1) }"
}

# judge WHAT FORMULA COMPARISON
judge() {
    local verdict=ok value
    value=$(calculate "$2")
    if (($(calculate "$value $3") == 0)); then
        verdict=MISS
        misses=$((misses + 1))
    fi
    printf '  %-4s  %-42s %7.2f  (%s)\n' $verdict "$1" "$value" "$3"
}
