# shellcheck shell=bash disable=SC2154,SC2034 # harness.sh and rig.sh set variables, and tests read these
# Open MPI and Slurm on the hosts of rig.sh. After use_open_mpi or use_slurm:
#
#     "${on_head[@]}" [anyverbs run ... --] LAUNCH... PROGRAM
#
# where LAUNCH is "${launch[@]}", as one of these leaves it:
#
#     launch_on_each_host     one process on each
#     launch_by_slot RANKS    fills the hosts' slots in turn
#     launch_by_file FILE     a rankfile or a Slurm host file, as $placement_format says

on_head=(timeout --kill-after 5 120 "$scratch/rig/on_host" head)

use_open_mpi() {
    needs mpirun
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$scratch
    # In place of ssh, and like it, starts with an empty environment.
    cat >"$rig/remote" <<END
#!/bin/sh
host=\$1
shift
exec "$rig/on_host" "\$host" env -i PATH="\$PATH" HOME="\$HOME" TMPDIR="$scratch" sh -c "\$*"
END
    chmod +x "$rig/remote"
    printf "%s slots=$slots\n" "${hosts[@]}" >"$rig/hostfile"
    placement_format=openmpi
    launcher=(mpirun --mca plm_rsh_agent "$rig/remote" --hostfile "$rig/hostfile")
}

write_slurm_conf() {
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket=$rig/munge.socket
StateSaveLocation=$rig/slurm/state
SlurmdSpoolDir=$rig/slurm/%n
SlurmctldPidFile=$rig/slurm/head.pid
SlurmdPidFile=$rig/slurm/%n.pid
SlurmctldLogFile=$rig/slurm/head.log
SlurmdLogFile=$rig/slurm/%n.log
TmpFS=$rig/slurm/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MessageTimeout=30
ReturnToService=2
NodeName=$(IFS=, && echo "${hosts[*]}") CPUs=$slots
PartitionName=all Nodes=ALL Default=YES State=UP
END
}

# start_daemon HOST COMMAND...
start_daemon() {
    setsid --fork "$rig/on_host" "$@" </dev/null >>"$rig/daemons.log" 2>&1
}

slurm_is_idle() {
    [[ $(on_host head sinfo --noheader --format '%D %t' 2>/dev/null) == "${#hosts[@]} idle" ]]
}

use_slurm() {
    local program host
    for program in munged mungekey slurmctld slurmd srun sinfo; do
        needs $program
    done
    ((TEST_REAL_UID == 0)) || skip "only root can run slurmd"
    unset "${!SLURM_@}" "${!SRUN_@}"
    export SLURM_CONF=$rig/slurm/slurm.conf TMPDIR=$scratch
    mkdir -p "$rig/slurm/state"
    write_slurm_conf
    [[ $(on_host head srun --mpi=list 2>&1) == *pmix* ]] || skip "Slurm has no PMIx plugin"

    mungekey --create --keyfile "$rig/munge.key"
    start_daemon head munged --foreground --socket "$rig/munge.socket" --key-file "$rig/munge.key" \
        --pid-file "$rig/munge.pid" --seed-file "$rig/munge.seed"
    await munged test -S "$rig/munge.socket"
    start_daemon head slurmctld -D
    await slurmctld on_host head sinfo >/dev/null 2>&1
    for host in "${hosts[@]}"; do
        mkdir "$rig/slurm/$host"
        start_daemon "$host" slurmd -D -N "$host"
    done
    await "Slurm's nodes" slurm_is_idle
    placement_format=slurm
    launcher=(srun --quiet --mpi=pmix)
}

launch_on_each_host() {
    case $placement_format in
    openmpi) launch=("${launcher[@]}" --map-by ppr:1:node --bind-to none) ;;
    slurm) launch=("${launcher[@]}" --nodes ${#hosts[@]} --ntasks-per-node 1 --exclusive) ;;
    esac
}

launch_by_slot() {
    case $placement_format in
    openmpi) launch=("${launcher[@]}" -n "$1" --map-by slot --bind-to none) ;;
    slurm) launch=("${launcher[@]}" --ntasks "$1" --distribution=block) ;;
    esac
}

launch_by_file() {
    case $placement_format in
    openmpi) launch=("${launcher[@]}" --rankfile "$1") ;;
    slurm) launch=(env SLURM_HOSTFILE="$1" "${launcher[@]}" --distribution=arbitrary) ;;
    esac
}
