#!/usr/bin/env bash
# Runs the soak on several backends at once, since it mostly waits: soak.sh PROGRAM BACKEND...
set -u
# What malloc keeps for each thread would count as in use.
export GLIBC_TUNABLES=glibc.malloc.tcache_count=0
program=$1
shift
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

declare -A runs
for backend in "$@"; do
    ANYVERBS_BACKEND=$backend TEST_TIME_SCALE=$((${TEST_SOAK_SECONDS:-1200} / 40 + 2)) "$program" >"$logs/$backend" 2>&1 &
    runs[$backend]=$!
done

verdict=0
for backend in "$@"; do
    wait "${runs[$backend]}"
    status=$?
    sed "s/^/$backend: /" "$logs/$backend"
    if ((status == 77 && verdict == 0)); then
        verdict=77
    elif ((status != 0 && status != 77)); then
        verdict=1
    fi
done
exit $verdict
