# shellcheck shell=bash disable=SC2034 # the scripts read these variables
# What the scripts share. Sourcing it moves to the top of the checkout.
# BUILD_DIR names another build folder than ./build.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_dir=${BUILD_DIR:-build}
build_packages=(gcc libc6-dev make cmake libibverbs-dev libpcap-dev libsodium-dev libncurses-dev
    libjansson-dev libscotch-dev librdmacm-dev zlib1g-dev)
test_packages=(libcmocka-dev ibverbs-utils perftest iproute2 ethtool libcap2-bin
    rdmacm-utils pkg-config g++ gdb valgrind gnuplot-nox jq nftables libdeflate0 binutils libdw1
    man-db groff-base bash-completion zsh fish tmux graphviz)
# The linters' verdicts change from release to release, so the release is fixed.
lint_packages=(libcmocka-dev git clang-format-14 clang-tidy-14 shellcheck flake8 mypy)

is_installed() {
    # shellcheck disable=SC2016 # the format is dpkg-query's
    dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. Needed, by Debian's names: $*"
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}"
    # One unreachable source fails the update; the others may still have what we need.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

# configure [CMAKE-OPTION...]
configure() {
    cmake -S . -B "$build_dir" --no-warn-unused-cli -DCMAKE_RULE_MESSAGES=OFF \
        -DCMAKE_TARGET_MESSAGES=OFF "$@"
}

# build TARGET
build() {
    echo "Building in $build_dir"
    cmake --build "$build_dir" --parallel "$(nproc)" --target "$1"
}

# run_tests [CTEST-OPTION...]   many tests mostly wait, so more of them run than there are cores
run_tests() {
    (cd "$build_dir" && ctest --output-on-failure --no-tests=error --parallel $(($(nproc) + 1)) "$@")
}
