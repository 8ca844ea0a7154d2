#!/usr/bin/env bash
# The key file as people make it, through the command:  key_file.sh ANYVERBS
set -euo pipefail

anyverbs=$1
unset "${!ANYVERBS_@}"
export LC_ALL=C ANYVERBS_INTERFACE=lo
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
umask 077

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

fingerprint_of() {
    # shellcheck disable=SC2059 # the format is the file
    printf "$1" >key
    "$anyverbs" info --key-file key | sed -n 's/^key  *fingerprint \([0-9a-f-]*\),.*/\1/p'
}

expect_refusal() {
    local words=$1 status=0
    shift
    timeout 20 "$anyverbs" run "$@" -- true 2>errors || status=$?
    ((status == 125)) || fail "status $status for $*"
    grep -qF -- "$words" errors || fail "no '$words' in: $(cat errors)"
    ! grep -q horse errors || fail "the secret was printed"
}

# Hosts with different releases must agree on it.
known=be61-8acf-e52a
for text in 'correct horse battery staple\n' '\xef\xbb\xbfcorrect horse battery staple\r\n'; do
    [[ $(fingerprint_of "$text") == "$known" ]] || fail "another fingerprint for $text"
done
[[ $(fingerprint_of 'correct horse battery stable') =~ ^[0-9a-f-]{14}$ ]] || fail "no fingerprint"
[[ $(fingerprint_of 'correct horse battery stable') != "$known" ]] || fail "two keys are one"
"$anyverbs" info --key-file key >output
grep -Eq '^key .*, from /.*/key; (AES-256-GCM|ChaCha20-Poly1305) ' output || fail "no path or cipher"
"$anyverbs" info >output
grep -q '^key  *none' output || fail "info doesn't say that there is no key"
"$anyverbs" env --key-file key >output
! grep -q horse output || fail "the secret is in the environment"

: >empty
echo horse >short
head -c 32 /dev/zero >zeroes
head -c 65537 /dev/urandom >large
mkfifo pipe
expect_refusal "no such file" --key-file missing
expect_refusal "it is empty" --key-file empty
expect_refusal "too short" --key-file short
expect_refusal "all its bytes are the same" --key-file zeroes
expect_refusal "too large" --key-file large
expect_refusal "it is a folder" --key-file .
expect_refusal "it is a pipe" --key-file pipe
expect_refusal "can't protect the traffic of roce" --key-file key --backend roce
expect_refusal "can't protect the traffic of real devices" --key-file key --backend rdma

chmod 644 key
"$anyverbs" info --key-file key >output 2>errors
grep -q "other users can read the key file; run chmod 600 '.*/key'" errors || fail "no warning"
chmod 620 key
expect_refusal "other users can change it; run chmod 600" --key-file key
