#!/usr/bin/env bash
# data_path_cost.sh BUILD: prints what posts and polls cost on the mock, bare and monitored.
set -euo pipefail
programs=$(realpath "$1")/tests/native
SYSFS_PATH=$(mktemp -d)
trap 'rm -rf "$SYSFS_PATH"' EXIT
mkdir -p "$SYSFS_PATH/class/infiniband_verbs/uverbs0"
export SYSFS_PATH LD_LIBRARY_PATH=$programs/mock ANYVERBS_BACKEND=rdma ANYVERBS_WAIT=spin

for level in off counts times; do
    echo "--monitor $level --wait spin"
    ANYVERBS_MONITOR=$level "$programs/native_data_path_cost"
done
