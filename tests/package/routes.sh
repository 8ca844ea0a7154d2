# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# Each way from the last commit to a ping-pong, as an ordinary user and outside the checkout.

# Makes a repository at $url, and moves to the user's home.
prepare() {
    needs git
    needs ibv_rc_pingpong
    needs_own_network
    git -C "$here" rev-parse HEAD &>/dev/null || skip "the source is not a git checkout"
    mkdir home
    git clone --quiet --bare --depth 1 "file://$(realpath "$here/../..")" home/anyverbs.git
    ((TEST_REAL_UID != 0)) || chown -R 65534:65534 home
    url=file://$scratch/home/anyverbs.git
    export HOME=$scratch/home PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
    unset "${!XDG_@}" MANPATH PKG_CONFIG_PATH
    cd home || fail
}

as_user() {
    expect 0 as_ordinary_user "$@"
}

build_source() {
    as_user cmake -S source -B source/build -DANYVERBS_TESTS=OFF "$@"
    as_user cmake --build source/build --parallel "$(nproc)"
}

# With the `anyverbs` of the PATH.
ping_pong() {
    local program=(timeout 60 anyverbs run --interface lo "$@" -- ibv_rc_pingpong --iters 100 --chk)
    as_ordinary_user "${program[@]}" >"$scratch/server.out" &
    local server=$!
    until [[ -n $(ss --no-header --listening --tcp 'sport = :18515') ]]; do
        kill -0 $server || fail "the server ended before it listened"
        sleep 0.05
    done
    as_user "${program[@]}" 127.0.0.1
    contains "$out" "100 iters in"
    wait $server || fail "the server failed"
    contains "$(<"$scratch/server.out")" "100 iters in"
}

find_manuals() {
    needs man
    as_user man anyverbs
    contains "$out" "ANYVERBS(1)" --backend
    as_user man anyverbs_probe_backend
    contains "$out" "ANYVERBS(3)"
}

test_prefix_from_a_source_archive() {
    prepare
    as_user git -C anyverbs.git archive --prefix source/ --output ../source.tar HEAD
    as_user tar --extract --file source.tar
    build_source -DANYVERBS_LTO=OFF -DCMAKE_BUILD_TYPE=Debug
    as_user cmake --install source/build --prefix "$HOME/.local"
    rm -rf source anyverbs.git
    PATH=$HOME/.local/bin:$PATH
    ping_pong
    find_manuals
}

test_fetched_by_another_project() {
    prepare
    mkdir package
    cp -r "$here" cli
    cp -r "$here/../package/parent" package
    chmod -R a+rX cli package
    as_user git -C anyverbs.git rev-parse HEAD
    as_user cmake -S package/parent -B build -DANYVERBS_URL="$url" -DANYVERBS_COMMIT="$out" \
        -DANYVERBS_LTO=OFF
    as_user cmake --build build --parallel "$(nproc)"
    as_user env --chdir build ctest --output-on-failure
    contains "$out" "0 tests failed out of 3"
}

# Whatever dpkg and its triggers write goes to the scratch folder, and only this test sees it.
overlay_the_system() {
    local folder
    for folder in usr etc var/lib var/cache var/log; do
        mkdir -p "$scratch"/{upper,work}/$folder
        mount -t overlay overlay "/$folder" \
            -o "lowerdir=/$folder,upperdir=$scratch/upper/$folder,workdir=$scratch/work/$folder" ||
            skip "overlays can't be mounted here"
    done
}

use_from_other_builds() {
    cp -r "$here/consumer" "$here/programs" .
    chmod -R a+rX consumer programs
    as_user sh -c 'cc consumer/open_hca.c -o by_pkg_config $(pkg-config --cflags --libs vapi)'
    as_user sh -c 'cc consumer/open_hca.c -o static -static $(pkg-config --static --cflags --libs vapi)'
    as_user sh -c 'home=$(anyverbs info --mthome) &&
        cc consumer/open_hca.c -o by_mthome -I"$home/include" -L"$home/lib" -lvapi -lmtl_common'
    as_user cmake -S consumer -B by_cmake
    as_user cmake --build by_cmake
    local program
    for program in by_pkg_config static by_mthome by_cmake/open_hca; do
        as_user "./$program"
        equals "$out" "LID 1"
        as_user anyverbs run "./$program"
        equals "$out" "LID 1"
    done
    as_user cc consumer/describe.c -o describe -lanyverbs
    as_user ./describe
    contains "$out" anyverbs0
}

find_completions() {
    if command -v zsh >/dev/null; then
        as_user zsh -c 'autoload -U compinit && compinit -D && print $_comps[anyverbs]'
        equals "$out" _anyverbs
    fi
    if command -v fish >/dev/null; then
        as_user fish -c 'complete --do-complete="anyverbs run --backend tc"'
        contains "$out" tcp
    fi
    [[ -f /usr/share/bash-completion/completions/anyverbs ]] || fail "bash has no completion"
}

test_package_from_a_git_url() {
    needs dpkg
    needs pkg-config
    needs_root
    [[ ! -e /usr/bin/anyverbs ]] || skip "anyverbs is installed on this machine"
    if [[ -z ${TEST_HAS_OWN_MOUNTS:-} ]]; then
        unshare --mount true || skip "mount namespaces are not allowed here"
        TEST_HAS_OWN_MOUNTS=1 unshare --mount --propagation private \
            bash "$here/harness.sh" "$build" ../package/routes package_from_a_git_url
        return
    fi
    overlay_the_system
    prepare
    as_user git clone --quiet "$url" source
    build_source
    as_user env --chdir source/build cpack
    mv source/build/anyverbs_*.deb anyverbs.deb
    rm -rf source anyverbs.git

    # Some container images keep manuals out.
    expect 0 dpkg --path-include '/usr/share/*' --install anyverbs.deb
    ping_pong
    ping_pong --backend udp --check
    as_user anyverbs run printenv LD_LIBRARY_PATH
    equals "$out" /usr/lib/anyverbs/lib
    as_user anyverbs bench --help
    as_user anyverbs top --json
    contains "$out" '"jobs"'
    as_user sh -c '"$(anyverbs info --mthome)/bin/vstat"'
    contains "$out" PORT_ACTIVE
    find_manuals
    find_completions
    use_from_other_builds

    expect 0 dpkg --remove anyverbs
    equals "$err" ""
    equals "$(find "$scratch/upper/usr" ! -type d -o -name '*anyverbs*')" ""
    expect 1 dpkg --status anyverbs
    expect 0 ldconfig --print-cache
    [[ $out != *libanyverbs* ]] || fail "the loader's cache still has the library"
}
