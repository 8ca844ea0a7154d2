#!/bin/bash
# on_v2.sh BUILD-FOLDER [SANITIZERS]: this folder's script tests on cgroup v2. Meant for the guest.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mount -t cgroup2 none /sys/fs/cgroup
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control

failures=0
for script in boost leaving rights; do
    mapfile -t names < <(sed -En 's/^test_([a-z0-9_]+)\(\).*/\1/p' "$here/$script.sh")
    for name in "${names[@]}"; do
        [[ $name != works_under_valgrind ]] || continue # too slow under emulation
        echo "== $script/$name"
        # Here nothing has a reason to be skipped.
        bash "$here/../cli/harness.sh" "$1" "../cosched/$script" "$name" "${2:-}" ||
            failures=$((failures + 1))
    done
done
echo "$failures failed"
((failures == 0))
