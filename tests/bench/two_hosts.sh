# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# A server and its clients, on loopback.

# shellcheck source=tests/bench/common.sh
source "$here/../bench/common.sh"

# start_server ADDRESS [OPTION...]   sets $port
start_server() {
    "$anyverbs" bench --serve --port 0 --listen "$@" 2>server.log &
    server=$!
    trap 'kill "$server" 2>/dev/null || true; rm -rf "$scratch"' EXIT
    await grep -q "Ctrl-C" server.log
    port=$(grep -oP 'port \K\d+' server.log)
}

stop_server() {
    kill "$server"
    wait "$server" || fail "the server ended badly: $(<server.log)"
    [[ $(<server.log) != *Sanitizer* ]] || fail "$(<server.log)"
}

# Both print a message of the control protocol, as escapes for printf.
numbers() {
    printf '0001%04x%s' $((8 * $#)) "$(printf %016x "$@")" | sed 's/../\\x&/g'
}
text() {
    printf '\\x00\\x01\\x00\\x%02x%s' ${#1} "$1"
}

# is_refused WORDS MESSAGE...
is_refused() {
    local connection
    exec {connection}<>"/dev/tcp/127.0.0.1/$port"
    (printf %b "${@:2}" >&"$connection") 2>/dev/null || true
    await grep -qF -- "$1" server.log
    exec {connection}>&-
}

test_ipv4() {
    start_server 127.0.0.1
    bench 0 --port "$port" --backend tcp --compare sockets --suite latency,rate,scale --qps 300 \
        127.0.0.1
    measured message_rate "tcp "{SEND,WRITE,READ}" "{verbs,VAPI} "bare "{TCP,UDP} "tcp 300 QPs"
    contains "$out" "with 127.0.0.1: two hosts, IPv4" "skipped: tcp: it needs a run without a host"
    stop_server
}

test_ipv6() {
    grep -q ' lo$' /proc/net/if_inet6 || skip "there is no IPv6 here"
    start_server ::1
    bench 0 --port "$port" "${one_case[@]}" --compare sockets ::1
    measured latency_median "tcp SEND verbs" "bare "{TCP,UDP}
    contains "$out" IPv6
    stop_server
}

test_other_port_base_and_no_server() {
    start_server 127.0.0.1 --port-base 30000
    refuses 125 "--port-base is 21000 on the client and 30000 on" bench --port "$port" 127.0.0.1
    stop_server
    needs_own_network # where nobody else can have taken the port
    refuses 125 "Connection refused" bench --port "$port" 127.0.0.1
}

test_server_checks_what_it_is_sent() {
    start_server 127.0.0.1
    local magic=0x617662656e63680a hello job unset
    hello=$(numbers $magic 1)
    job=$(numbers 0 0 0 8 1 0 1 0 100 21000)
    unset=$(text "")$(text "")$(text "")$(text "")
    is_refused "control protocol of anyverbs bench doesn't allow" 'GET / HTTP/1.0\r\n\r\n'
    is_refused "version 2 of the control protocol" "$(numbers $magic 2)"
    is_refused "transport is out of range" "$hello" "$(numbers 99 0 0 8 1 0 1 0 100 21000)"
    is_refused "size is out of range" "$hello" "$(numbers 0 0 0 $((1 << 32)) 1 0 1 0 100 21000)"
    is_refused "bare TCP can't do that" "$hello" "$(numbers 2 0 0 0 1 0 1 0 100 21000)" \
        "$(text "")" "$unset"
    is_refused "backend has a character" "$hello" "$job" "$(text "a=/b")"
    is_refused "bad --progress 'fast'" "$hello" "$job" "$(text tcp)" "$(text fast)"
    is_refused "GID is not that of the client's address" "$hello" "$job" "$(text tcp)" "$unset" \
        '\x00\x01\x00\x10\0\0\0\0\0\0\0\0\0\0\xff\xff\x7f\0\0\x02' "$(numbers 1)"{,,,}

    bench 0 --port "$port" "${one_case[@]}" --compare none 127.0.0.1
    stop_server
}
