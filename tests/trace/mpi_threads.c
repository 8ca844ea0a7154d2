/* On each of two ranks, several threads play ping-pong at once: first all with one tag, and then
 * each on a communicator of its own, with requests. */
#include <mpi.h>
#include <pthread.h>

enum {
    THREADS = 3,
    ROUNDS = 100,
};

static int rank;

static void *play(void *argument)
{
    int ball = 0;
    for (int turn = rank; turn < rank + 2 * ROUNDS; turn++)
        if (turn % 2)
            MPI_Recv(&ball, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Send(&ball, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        const MPI_Comm own = *(MPI_Comm *)argument;
        MPI_Request requests[2];
        MPI_Irecv(&ball, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, own, &requests[0]);
        MPI_Isend(&round, 1, MPI_INT, !rank, round, own, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

int main(void)
{
    int level = 0;
    pthread_t threads[THREADS];
    MPI_Comm communicators[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &communicators[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, play, &communicators[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return MPI_Finalize() || level != MPI_THREAD_MULTIPLE;
}
