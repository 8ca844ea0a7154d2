# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# A probe with no launcher.

# shellcheck source=tests/probe/hosts.sh
source "$here/../probe/hosts.sh"

test_alone() {
    # A batch script has some of a step's variables.
    SLURM_PROCID=0 SLURM_NTASKS=4 expect 0 "$anyverbs" probe --quick
    echo "$out" >hosts
    describes hosts "$(uname -n)"
    equals "$(figure hosts "$(uname -n)" slots)" "$(figure hosts "$(uname -n)" cores)"

    # Bound to one core, it finds as many. It writes through a link, and keeps the file's mode.
    local cpu
    cpu=$(sed -En 's/^Cpus_allowed_list:\s*([0-9]+).*/\1/p' /proc/self/status)
    mkdir folder
    echo old >folder/hosts
    chmod 640 folder/hosts
    ln -s folder/hosts link
    expect 0 taskset --cpu-list "$cpu" "$anyverbs" probe --quick --backend tcp --name bound --output link
    equals "$out" ""
    describes folder/hosts bound
    equals "$(figure folder/hosts bound cores)" "$(figure hosts "$(uname -n)" cores)"
    equals "$(ls -A folder) $(stat --format %a folder/hosts)" "hosts 640"
}

test_failed_write_keeps_the_old_file() {
    mkdir folder
    echo old >folder/hosts
    local status=0
    # A pipe has no such limit.
    out=$(prlimit --fsize=100 "$anyverbs" probe --quick --backend udp --name lone \
        --output folder/hosts 2>&1) || status=$?
    contains "$out" "can't write folder/hosts: File too large" "lone slots="
    equals $status 125
    equals "$(ls -A folder) $(<folder/hosts)" "hosts old"
}

test_mistakes() {
    refuses 125 "can't write missing/hosts on" probe --output missing/hosts
    refuses 125 "Is a directory" probe --output .
    refuses 125 "did you mean --output?" probe --ouptut hosts
    refuses 125 "unexpected 'hosts'" probe hosts
    refuses 125 "pigeon" probe --backend pigeon
    refuses 125 "--timeout is '0'" probe --timeout 0
    refuses 125 "can't hold the name 'a b'" probe --name "a b"
    refuses 125 "need each other" probe --rank 1 --meet localhost
    refuses 125 "--meet needs --rank and --size" probe --meet localhost
    refuses 125 "--rank is '2', but must be a number from 0 to 1" probe --meet localhost --rank 2 --size 2
    refuses 125 "the port of --meet is '65536'" probe --meet localhost:65536
    refuses 125 "[ADDRESS]:PORT" probe --meet "[::1"
    PMI_RANK=1 PMI_SIZE=2 refuses 125 "name the host of rank 0 with --meet" probe

    export SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2
    SLURM_STEP_NODELIST="n[2-" refuses 125 "'n[2-', which is no list of nodes" probe
    SLURM_STEP_NODELIST="n[1-99999999999]" refuses 125 "more than 1024 hosts" probe
}
