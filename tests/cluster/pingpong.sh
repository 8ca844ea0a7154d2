#!/usr/bin/env bash
# One of the two ranks of a job without MPI. Prints what mpi_patterns.c does.
set -euo pipefail

rank=${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}
pingpong=(ibv_rc_pingpong --size 65536 --iters 20)

if ((rank == 0)); then
    "${pingpong[@]}" >/dev/null &
    until [[ -n $(ss --no-header --listening --tcp 'sport = 18515') ]]; do
        kill -0 $!
        sleep 0.1
    done
    hostname >server
    wait $!
else
    until [[ -s server ]]; do
        sleep 0.1
    done
    server=$(<server)
    rm server
    "${pingpong[@]}" "$server" >/dev/null
fi
echo "$rank $HOSTNAME $SECONDS"
