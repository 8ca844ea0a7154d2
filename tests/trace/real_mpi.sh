# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# What real MPIs' calls become in a trace.

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$scratch
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm

# compile COMPILER SOURCE OPTION...
compile() {
    needs "$1"
    "$1" -o job "$here/../trace/$2" "${@:3}" 2>compiler.log || fail "$(<compiler.log)"
}

# record MPI RANKS COMMAND...   leaves each rank's events in events.RANK, and with twins in whole.RANK
record() {
    local file rank
    needs "mpirun.$1"
    needs_plain_build
    rm -rf folder events.* whole.* expected.*
    expect 0 "$anyverbs" run --trace folder "mpirun.$1" -np "${@:2}"
    [[ $err != *anyverbs* ]] || fail "$err"
    for file in folder/*; do
        "$build/tests/trace/trace_dump" "$file" >whole || fail "$file is not whole"
        rank=$(sed -n "1s/^HEADER is_mpi=1 rank=\([0-9]*\) size=$2 .*/\1/p" whole)
        sed '1d; s/ twin=.*//' whole >"events.$rank"
        mv whole "whole.$rank"
    done
}

# Each pair of a twin and a list of members must occur once in each member.
twins_agree() {
    awk -F '[ =]' '
        $1 == "GROUP" { name = $0; left = size = $3 }
        $1 == "MEMBERS" {
            name = name " " $0
            if ((left -= $5) > 0) next
            if (seen[FILENAME, name]++) print "twice:", name
            if (!(name in missing)) missing[name] = size
            missing[name]--
        }
        END { for (name in missing) if (missing[name]) print "not in all:", name }' whole.* >faults
    equals "$(<faults)" ""
}

# gives_expected_events MPI PROGRAM OPTION...
gives_expected_events() {
    local rank
    compile "mpicc.$1" "mpi_$2.c" "${@:3}"
    record "$1" 4 ./job
    for rank in 0 1 2 3; do
        diff -u "expected.$rank" "events.$rank" || fail "rank $rank on $1"
    done
    twins_agree
}

test_messages() {
    gives_expected_events openmpi messages
    gives_expected_events mpich messages
}

test_collectives() {
    gives_expected_events openmpi collectives
    gives_expected_events mpich collectives
}

test_communicators() {
    gives_expected_events openmpi communicators -fPIC # Open MPI's objects are not copied
    gives_expected_events mpich communicators
}

test_windows() {
    gives_expected_events openmpi windows
    gives_expected_events mpich windows
}

test_threads() {
    local mpi
    for mpi in openmpi mpich; do
        compile "mpicc.$mpi" mpi_threads.c -pthread
        record "$mpi" 2 ./job
        twins_agree
        # On the world, rank 0's k-th receive in posting order answers its k-th send or a later one.
        equals "$(awk -F '[ =]' '
            $1 == "POST" { posts++ }
            $1 == "SEND" { sends[$7]++ }
            $1 == "RECEIVE" {
                faults += ended[posts - $11]++ || $3 != 1
                faults += $7 ? $9 != receives[$7] : receives[0] >= sends[0]
                receives[$7]++
            }
            END { print faults, posts, sends[0], receives[0], receives[1], receives[2], receives[3] }
            ' events.0)" "0 600 300 300 100 100 100"
    done
}

test_fortran() {
    local mpi binding
    for mpi in openmpi mpich; do
        for binding in -UF08 -DF08; do
            compile "mpifort.$mpi" mpi_fortran.F90 "$binding"
            record "$mpi" 2 ./job
            equals "$(<events.0)" "GROUP size=2
MEMBERS first=0 count=2 stride=1
POST
SEND peer=1 bytes=12 group=0 tag=7
RECEIVE peer=1 bytes=12 group=0 tag=7 posts_ago=1
COLLECTIVE group=0 pattern=5 bytes=8 root=0
END"
        done
    done
}

test_python() {
    /usr/bin/python3 -c 'import mpi4py' || skip "python3-mpi4py is not installed"
    cat >job.py <<'END'
from mpi4py import MPI
world = MPI.COMM_WORLD
world.Sendrecv_replace(bytearray(5), 1 - world.rank, 3)
world.Bcast(bytearray(6), 1)
END
    record openmpi 2 /usr/bin/python3 job.py
    equals "$(<events.0)" "GROUP size=2
MEMBERS first=0 count=2 stride=1
POST
SEND peer=1 bytes=5 group=0 tag=3
RECEIVE peer=1 bytes=5 group=0 tag=3 posts_ago=1
ENTER group=0 pattern=1 bytes=6 root=1
LEAVE enters_ago=1
END"
}

test_spawned_processes_are_left_out() {
    /usr/bin/python3 -c 'import mpi4py' || skip "python3-mpi4py is not installed"
    cat >job.py <<'END'
import sys
from mpi4py import MPI
link = MPI.Comm.Get_parent() or MPI.COMM_WORLD.Spawn(sys.executable, ["job.py"])
merged = link.Merge(link == MPI.Comm.Get_parent())
merged.Allreduce(MPI.IN_PLACE, bytearray(3), MPI.BOR)
link.Disconnect()
END
    OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo record openmpi 2 /usr/bin/python3 job.py
    equals "$(find folder -type f | wc -l) $(<events.0)" "2 GROUP size=2
MEMBERS first=0 count=2 stride=1
POST
SEND peer=1 bytes=3 group=0 tag=4294967295
RECEIVE peer=1 bytes=3 group=0 tag=4294967295 posts_ago=1
END"
    twins_agree
}
