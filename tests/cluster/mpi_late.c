/* Rank 0 comes late to MPI_Finalize. The others fail if that returns before it has come. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#define MARK "rank-0-has-come"

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        sleep(1);
        FILE *mark = fopen(MARK, "w");
        if (!mark || fclose(mark))
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
    return access(MARK, F_OK) != 0;
}
