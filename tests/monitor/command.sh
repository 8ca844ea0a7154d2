# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# The options of monitoring as they are typed, and the files that --report leaves.

# field FOLDER JQ-FILTER   for the array of all files
field() {
    jq --compact-output --slurp "$2" "$1"/*.anyverbs.json
}

test_bad_values() {
    touch file
    refuses 125 "use times, counts or off" run --monitor on true
    refuses 125 "use auto, spin or sleep" run --wait yield true
    refuses 125 "use on or off" run --cosched=yes true
    refuses 125 "at most 63 bytes" run --job "$(printf %064d 0)" true
    refuses 125 "file is not a folder" run --report file true
    refuses 125 "file is not a folder" run --report file/below true
    refuses 125 "--report needs the figures" run --monitor off --report folder true
    refuses 125 "--cosched needs the figures" run --monitor off --cosched true
    refuses 125 "would spoil the figures" bench --report folder
}

test_report_is_left_wherever_the_program_goes() {
    needs jq
    expect 0 "$anyverbs" run --report 'a b/c' --job $'"x\n<' -- env -C / "$move_data"
    equals "$err" ""
    equals "$(find 'a b/c' -mindepth 1 | wc -l)" 1
    equals "$(field 'a b/c' '.[0] | [.version, .has_exited, .timing, .job[:2], .elapsed_ns > 0]')" \
        '[1,true,"estimated","\"x",true]'
    equals "$(field 'a b/c' '.[0].flows | map(.sent.bytes) | add > 0')" true
}

test_launchers_name_the_rank_and_the_job() {
    needs jq
    local variables wanted
    while IFS='|' read -r variables wanted; do
        rm -rf folder
        # shellcheck disable=SC2086 # they are several words
        expect 0 env $variables "$anyverbs" run --report folder "$move_data"
        equals "$(field folder '.[0] | [.job, .rank, .job_size]')" "$wanted"
    done <<'END'
OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=77 SLURM_PROCID=0|["77",3,4]
SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=9 SLURM_STEP_ID=5|["9.5",1,2]
SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_JOB_ID=9 SLURM_STEP_ID=5|["",null,null]
PMI_RANK=1 PMI_SIZE=2 ANYVERBS_JOB=mine|["mine",1,2]
PMI_RANK=x PMI_SIZE=2|["",null,null]
END
}

has_traffic() {
    [[ $(field "$1" 'length == 2 and all(.flows[0].sent.messages > 0)' 2>/dev/null) == true ]]
}

test_killed_processes_leave_what_they_had() {
    needs jq
    needs ibv_rc_pingpong
    needs_plain_build
    needs_own_network
    local server client tries
    local ping=("$anyverbs" run --report folder -- ibv_rc_pingpong --size 10 --iters 100000000)
    "${ping[@]}" >/dev/null 2>&1 &
    server=$!
    for ((tries = 0; tries < 600; tries++)); do
        [[ -z $(ss --no-header --listening --tcp sport 18515) ]] || break
        sleep 0.05
    done
    "${ping[@]}" localhost >/dev/null 2>&1 &
    client=$!
    for ((tries = 0; tries < 600; tries++)); do
        ! has_traffic folder || break
        sleep 0.05
    done
    kill -KILL $server $client
    wait
    has_traffic folder || fail "the files show no traffic"
    equals "$(field folder 'map([.has_exited, .waiting_ns > 0, .flows[0].state]) | unique')" \
        '[[false,true,"RTS"]]'
    equals "$(awk -v a=$server -v b=$client '$5 == a || $5 == b' /proc/sysvipc/shm | grep -c '^ *0 ')" 0
}

test_program_goes_on_when_its_report_fails() {
    [[ $sanitizers != thread ]] || skip "ThreadSanitizer writes a file of its own at the start"
    (
        ulimit -f 0
        "$anyverbs" run --backend tcp --report folder "$move_data" || echo FAILED
    ) 2>&1 | cat >output
    contains "$(<output)" "can't write the report" "File too large"
    equals "$(grep -c -e FAILED -e "can't write" output)" 1
    equals "$(find folder -mindepth 1)" ""
}

test_thread_outlives_a_plug_in_that_holds_the_library() {
    needs cc
    needs_plain_build
    cc -shared -fPIC -DPLUG_IN -o plug_in.so "$here/../monitor/plug_in.c" "$build/lib/libvapi.a" \
        -Wl,--exclude-libs,ALL -pthread -ldl
    cc -o host "$here/../monitor/plug_in.c" -pthread -ldl
    expect 0 env ANYVERBS_BACKEND=tcp ./host ./plug_in.so
}
