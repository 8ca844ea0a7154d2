# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# An installed prefix works after it has been moved, and other builds can use it.

install_and_move() {
    needs_plain_build
    # Installing writes a manifest to the build folder, so tests take turns.
    flock "$build" cmake --install "$build" --prefix "$scratch/first" >/dev/null
    mv first moved
    prefix=$scratch/moved
    anyverbs=$prefix/bin/anyverbs
}

# Runs programs built from consumer/, with the command that comes first.
check_consumers() {
    expect 0 "$@" ./describe
    equals "$out" "$("$anyverbs" --version) anyverbs0 127.0.0.1 udp"
    expect 0 "$@" ./open_hca
    equals "$out" "LID 1"
    expect 0 "$@" ./move_data
    contains "$out" "on anyverbs0"
}

test_moved_prefix() {
    install_and_move
    expect 0 "$anyverbs" run "$move_data"
    contains "$out" "on anyverbs0"
    expect 0 "$anyverbs" info --mthome
    equals "$out" "$prefix/lib/anyverbs/mthome"
    equals "$(find "$prefix" -xtype l)" ""
    expect 1 grep -rIlF -e "$scratch/first" -e "$build" -e "$(realpath "$here/../../src")" "$prefix"
    expect 0 readelf --dynamic "$prefix"/lib/*.so "$anyverbs"
    [[ $out != *"$build"* ]] || fail "the build folder is in: $out"
}

test_library_links_neither_libibverbs_nor_libpcap() {
    expect 0 readelf --dynamic "$build/lib/libanyverbs.so.0"
    contains "$out" libc.so
    [[ $out != *libibverbs* && $out != *libpcap* ]] || fail "$out"
}

# shellcheck disable=SC2046 # pkg-config prints several words
test_pkg_config() {
    needs pkg-config
    install_and_move
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    cc "$here/consumer/describe.c" -o describe $(pkg-config --cflags --libs anyverbs)
    cc "$here/programs/move_data.c" -o move_data $(pkg-config --cflags --libs anyverbs)
    cc "$here/consumer/open_hca.c" -o open_hca $(pkg-config --cflags --libs vapi)
    check_consumers "$anyverbs" run
    check_consumers env LD_LIBRARY_PATH="$prefix/lib"
}

# shellcheck disable=SC2046
test_static_program_with_the_library_inside() {
    needs pkg-config
    install_and_move
    cc -static -x c - -o empty <<<'int main(void) { return 0; }' || skip "there is no static libc"
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    cc -static -s "$here/consumer/open_hca.c" -o open_hca $(pkg-config --static --cflags --libs vapi)
    echo "77 127.0.0.1" >hosts
    expect 0 "$anyverbs" run --hosts-file hosts ./open_hca
    equals "$out" "LID 77"
}

test_find_package() {
    install_and_move
    expect 0 cmake -S "$here/consumer" -B consumer -DCMAKE_PREFIX_PATH="$prefix"
    expect 0 cmake --build consumer
    cd consumer || fail
    check_consumers env
    expect 0 ./open_hca_static
    equals "$out" "LID 1"
}

test_configure_names_what_is_missing() {
    needs_plain_build
    local configure=(cmake -S "$here/../.." -B build -DANYVERBS_LTO=OFF)
    expect 0 "${configure[@]}" -DCMOCKA_LIBRARY=OFF
    contains "$out" "cmocka is missing"
    expect 1 "${configure[@]}" -DPCAP_LIBRARY=OFF
    contains "$err" libpcap-dev
    expect 1 "${configure[@]}" -DIBVERBS_INCLUDE_DIR=OFF
    contains "$err" libibverbs-dev
}
