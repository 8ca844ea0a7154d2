# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# What is in the Debian package of this build.

# Leaves the package's name in $deb, and its files in root/.
make_package() {
    needs dpkg-deb
    # Installing writes a manifest to the build folder, so tests take turns.
    expect 0 flock "$build" cpack --config "$build/CPackConfig.cmake" -B "$scratch" "$@"
    deb=$(echo "$scratch"/anyverbs_*.deb)
    dpkg-deb --extract "$deb" root
}

test_lintian_objects_only_to_the_maintainer() {
    needs lintian
    make_package -G DEB
    expect 0 lintian --allow-root --fail-on none "$deb"
    equals "$(grep -E '^[EW]: ' <<<"$out" | grep -vE ' (malformed-contact|bogus-mail-host[a-z-]*) ')" ""
}

test_names_every_library_that_is_loaded() {
    make_package
    local related soname count=0
    related=$(dpkg-deb --field "$deb" Depends Recommends)
    for soname in $(find root -type f -name '*.so*' -exec strings {} + |
        grep -xE 'lib[a-z]+\.so\.[0-9.]+' | sort -u); do
        [[ -z $(find root -name "$soname") ]] || continue
        case ${soname%%.*} in
        libm | libdl | libpthread | librt | libz) continue ;; # dpkg itself needs them
        libmana | libmlx4 | libmlx5) contains "$related" ibverbs-providers ;;
        *) contains "$related" "${soname/.so./}" ;;
        esac
        count=$((count + 1))
    done
    ((count >= 4)) || fail "only $count libraries were found"
}

test_modes_links_and_symbols() {
    umask 077
    make_package
    equals "$(dpkg-deb --contents "$deb" |
        grep -vE '^(drwxr-xr-x|-rw-r--r--|-rwxr-xr-x|lrwxrwxrwx) root/root ')" ""
    equals "$(find root -type l \( ! -xtype f -o -lname '/*' \))" ""
    equals "$(find root/usr/share/man -type f ! -name '*.gz')" ""
    equals "$(find root/usr/share -type f -perm /111)" ""
    expect 1 grep -rlF -e "$build" -e "$(realpath "$here/../../src")" root
    expect 0 root/usr/bin/anyverbs run "$move_data"
    contains "$out" "on anyverbs0"
}

test_needs_no_dpkg_dev() {
    make_package -D shlibdeps_program=OFF
    contains "$(dpkg-deb --field "$deb" Depends)" "libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2))"
    [[ ! -e root/usr/lib/anyverbs/lib/anyverbs/anyverbs-report ]] ||
        contains "$(dpkg-deb --field "$deb" Depends)" libjansson4 libncursesw6
    [[ ! -e root/usr/lib/anyverbs/lib/anyverbs/anyverbs-place ]] ||
        contains "$(dpkg-deb --field "$deb" Depends)" libscotch
    [[ ! -e root/usr/lib/anyverbs/lib/anyverbs/anyverbs-sched ]] ||
        contains "$(dpkg-deb --field "$deb" Depends)" librdmacm1
}

test_other_generators_pack_a_plain_prefix() {
    expect 0 flock "$build" cpack --config "$build/CPackConfig.cmake" -B "$scratch" -G TGZ
    tar --extract --strip-components 1 --file anyverbs-*.tar.gz
    expect 0 bin/anyverbs run "$move_data"
    contains "$out" "on anyverbs0"
}
