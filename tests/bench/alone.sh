# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# Brief runs on one machine. They check that figures exist, never what they are.

# shellcheck source=tests/bench/common.sh
source "$here/../bench/common.sh"

test_every_operation_and_api() {
    bench 0 --suite pingpong,bandwidth --backend tcp --compare sockets --size 9,60000 --csv all.csv
    measured bandwidth "tcp "{SEND,WRITE,READ}" "{verbs,VAPI} "bare "{TCP,UDP}{," sleeping thread"}
    contains "$out" "Median latency, us" "Bandwidth, MiB/s" " 0 failed"
    contains "$err" "pingpong, round 1 of 1"
    equals "$(awk -F, '{print NF}' all.csv | sort -u)" 20
}

test_every_backend_is_measured_or_skipped() {
    bench 0 --suite latency --operation send --api verbs --compare none --size 0 --rounds 2
    measured latency_median "tcp SEND verbs"
    equals "$(jq '.experiments[0].cases | length' results.json)" \
        "$("$anyverbs" info | grep -v '^rdma ' | grep -cE "^[a-z]+ +(works|can't work):")"
}

test_experiments_of_microvapi() {
    bench 0 --suite microvapi,fragments,order,daemons --backend tcp --size 100K
    measured bandwidth tcp "tcp "{"100K stream",reverse,forward,{per-qp,shared}", 8 QPs"}
    contains "$out" "Bandwidth / forward" "/ shared"
}

test_scale() {
    bench 0 --suite scale --backend tcp --qps 300 --processes 4
    measured threads "tcp alone" "tcp 300 QPs"
    measured exchange_time tcp
    measured registration_time "tcp 4K" "tcp 1G"
}

test_sharing_cores() {
    (($(nproc) > 1)) || skip "it needs two cores"
    bench 0 --suite waiting,hogs --backend shm --time 1
    measured job_time "shm "{"in turn","at once"}" "{spin,auto,sleep} "shm no hogs" "shm auto"
    contains "$out" "/ in turn spin" "hogs' slowdown"
}

test_monitoring() {
    (($(nproc) > 1)) || skip "it needs two cores"
    bench 0 --suite balance,monitor --backend shm --time 4
    measured load_balance "shm "{100/900,450/550,500/500}
    measured call_time {poll,region}" "{off,times}
    measured job_time "shm --"{report,trace}
}

test_congestion() {
    bench 0 --suite congestion,latency --backend tcp --compare sockets --senders 2 --time 100 \
        --operation send --api verbs --size 1K --loss 0.1
    [[ $out != *"skipped: tcp"* ]] || skip "$(grep -m1 "skipped: tcp" <<<"$out")"
    contains "$out" "the kernel's TCP is $(jq -r .congestion_control results.json)" goodput
}

test_ucx_and_libfabric() {
    needs ucx_perftest
    needs fi_pingpong
    needs_own_network # their servers listen on every address
    bench 0 "${one_case[@]}" --compare ucx,libfabric
    measured latency_mean "UCX tcp" "libfabric tcp"
}

test_missing_tool_is_a_skip() {
    mkdir tools
    ln -s "$(command -v jq)" tools/jq || skip "jq is not installed"
    PATH=$scratch/tools bench 0 "${one_case[@]}" --compare ucx --loopback
    contains "$out" "skipped: UCX tcp: ucx_perftest is not installed"
}

test_failed_tool_loses_no_other_result() {
    fake_tool ucx_perftest 'echo "out of order"; exit 3'
    bench 1 "${one_case[@]}" --compare ucx
    contains "$out" "failed: UCX tcp at 8: ucx_perftest failed: out of order"
    measured latency_median "tcp SEND verbs"
}

test_hung_tool_times_out() {
    fake_tool ucx_perftest 'echo $$ >pid; exec sleep 200'
    bench 1 "${one_case[@]}" --compare ucx --time-limit 1
    contains "$out" "timed out: UCX tcp at 8: no end within 1 s"
    [[ ! -s pid || ! -d /proc/$(<pid) ]] || fail "the tool still runs"
}

test_interruption_keeps_results_and_leaves_no_process() {
    needs jq
    fake_tool ucx_perftest 'echo $$ $PPID >pids; exec sleep 200'
    set -m # or the job would ignore SIGINT
    "$anyverbs" bench "${brief[@]}" "${one_case[@]}" --compare ucx --json results.json >log 2>&1 &
    await test -s pids
    kill -INT $!
    local status=0 pid
    wait $! || status=$?
    equals "$status" 130
    for pid in $(<pids); do
        [[ ! -d /proc/$pid ]] || fail "process $pid still runs"
    done
    out=$(<log)
    contains "$out" "until interrupted"
    measured latency_median "tcp SEND verbs"
}

test_loopback_where_no_hosts_can_be_made() {
    fake_tool ip 'echo "not here"; exit 1'
    bench 0 "${one_case[@]}" --suite latency,congestion --compare none
    contains "$err" "both ends will run on loopback, because"
    contains "$out" "loopback, IPv4" "skipped: tcp"
    measured latency_median "tcp SEND verbs"
}

test_ordinary_user_and_moved_prefix() {
    needs_plain_build
    copy_prefix prefix
    mkdir prefix/lib/anyverbs
    cp -P "$build"/lib/libvapi.so* prefix/lib
    cp "$build/lib/anyverbs/anyverbs-bench" prefix/lib/anyverbs
    chmod -R a+rX prefix
    expect 0 as_ordinary_user "$anyverbs" bench "${brief[@]}" "${one_case[@]}" --compare none
    contains "$out" "Cases: 1 measured"
    if as_ordinary_user unshare -Urn ip link add type veth 2>/dev/null; then
        contains "$out" "two network namespaces"
    fi
}

test_plots_show_a_strange_host_name_as_text() {
    needs gnuplot
    local name='`touch a`";system "touch b"#@x'
    unshare -u true 2>/dev/null || skip "the host's name can't be changed here"
    expect 0 unshare -u sh -c 'printf %s "$0" >/proc/sys/kernel/hostname; exec "$@"' "$name" \
        "$anyverbs" bench "${brief[@]}" "${one_case[@]}" --suite latency,bandwidth --compare none \
        --plots "|touch c"
    [[ $out == *"$name"* ]] || skip "the host's name can't be changed here"
    for plot in latency-latency_median bandwidth-bandwidth-SEND; do
        contains "$(<"|touch c/$plot.svg")" "</svg>" "tcp SEND verbs" '`touch a`'
    done
    equals "$(ls)" "|touch c"
}
