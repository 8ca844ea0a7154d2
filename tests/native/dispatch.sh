#!/bin/bash
# dispatch.sh CC LIBANYVERBS CALL-EACH: every verbs symbol that we export gives a foreign object to
# the system's function of the same name and version. The system's libraries are made here, from our
# export table, so a new export fails until it does that or is listed as taking no object.
set -euo pipefail
export LC_ALL=C
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

takes_no_object=(
    -e '^ibv_copy_\w+_kern@' -e '^ibv_\w+_str(@|$)' -e '^ibv_rate_to_' -e '_to_ibv_rate@'
    -e '^ibv_(get_sysfs_path|read_sysfs_file|get_device_list)@'
)
nm --dynamic --defined-only --with-symbol-versions "$2" | awk '$2 != "A" { print $3 }' |
    grep -E '^(_?ibv_|[a-z0-9]+dv_|[a-z]+_to_ibv_)' | grep -Ev "${takes_no_object[@]}" |
    sed 's/@@/ /' >"$work/calls"
grep -q '^ibv_dealloc_pd IBVERBS_1.1$' "$work/calls"

# Each function notes its name, and makes nothing. A later version of it is a decoy, as a new release
# might bring.
make_library() {
    local name version calls
    calls=$(grep -E "$2" "$work/calls")
    {
        echo 'void note_call(const char *name, void *object);'
        while read -r name version; do
            if [[ -z $version ]]; then
                echo "long $name(void *object) { note_call(\"$name\", object); return 0; }"
                continue
            fi
            echo "long right_$name(void *object) { note_call(\"$name\", object); return 0; }"
            echo "long decoy_$name(void *object) { note_call(\"a later $name\", object); return 0; }"
            echo "__asm__(\".symver right_$name,$name@$version\");"
            echo "__asm__(\".symver decoy_$name,$name@@LATER\");"
        done <<<"$calls"
    } >"$work/source.c"
    awk '$2 && !seen[$2]++ { print $2 " {};" } END { print "LATER {};" }' <<<"$calls" >"$work/map"
    "$cc" -shared -fPIC "$work/source.c" -o "$work/$1" -Wl,-soname,"$1" \
        -Wl,--version-script="$work/map" -Wl,--no-as-needed -ldl -lc
}
cc=$1
make_library libibverbs.so.1 '^_?ibv_'
for vendor in mana mlx4 mlx5; do
    make_library "lib$vendor.so.1" "^${vendor}dv_"
done

LD_LIBRARY_PATH=$work ANYVERBS_BACKEND=rdma "$3" <"$work/calls"
