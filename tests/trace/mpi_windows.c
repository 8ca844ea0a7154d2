/* One-sided calls, and those that end them. */
#include "mpi_expect.h"

static void puts_to(int peer, int bytes)
{
    EXPECT("PUT peer=%d bytes=%d", peer, bytes);
}

static void gets_from(int peer, int bytes)
{
    EXPECT("GET peer=%d bytes=%d", peer, bytes);
}

int main(void)
{
    begin(MPI_THREAD_SINGLE);
    const int near = rank ^ 1;
    const int far = rank ^ 2;
    int *memory = NULL;
    MPI_Win window;
    MPI_Request request;
    MPI_Win_allocate(1024, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    collective(group_of_all(), BARRIER, 0, 0);

    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(out, 2, MPI_INT, near, 0, 2, MPI_INT, window), puts_to(near, 8);
    MPI_Put(out, 2, MPI_INT, MPI_PROC_NULL, 0, 2, MPI_INT, window);
    MPI_Get(in, 3, MPI_INT, far, 10, 3, MPI_INT, window), gets_from(far, 12);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    enters(group_of_all(), BARRIER, 0, 0), has_sent(2), has_sent(1), leaves(1);

    MPI_Win_lock_all(0, window);
    MPI_Accumulate(out, 1, MPI_INT, near, 20, 1, MPI_INT, MPI_SUM, window), puts_to(near, 4);
    MPI_Fetch_and_op(out, in, MPI_INT, far, 21, MPI_SUM, window), puts_to(far, 4),
        gets_from(far, 4);
    MPI_Win_flush_local(far, window), has_sent(1);
    MPI_Win_flush(near, window), has_sent(3);
    MPI_Win_flush_all(window), has_sent(2);
    MPI_Get_accumulate(NULL, 0, MPI_INT, in, 2, MPI_INT, near, 30, 2, MPI_INT, MPI_NO_OP, window);
    gets_from(near, 8);
    MPI_Rget(in + 8, 1, MPI_INT, far, 40, 1, MPI_INT, window, &request), gets_from(far, 4);
    MPI_Wait(&request, MPI_STATUS_IGNORE), has_sent(1);
    MPI_Rput(out, 1, MPI_INT, far, 41, 1, MPI_INT, window, &request), puts_to(far, 4);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(window), has_sent(3), has_sent(1);

    MPI_Win_lock(MPI_LOCK_SHARED, near, 0, window);
    MPI_Compare_and_swap(out, out + 1, in, MPI_INT, near, 50, window);
    puts_to(near, 4), gets_from(near, 4);
    MPI_Win_unlock(near, window), has_sent(2), has_sent(1);
    MPI_Win_free(&window);
    return end();
}
