/* Collectives. Arguments that MPI ignores are given values that we must not touch. */
#include "mpi_expect.h"

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#define MPI_Scan_init MPIX_Scan_init
#endif

#define NO_TYPE MPI_DATATYPE_NULL
#define NO_COUNTS ((int *)8)

static const int none[RANKS];
static const int places[RANKS] = {0, 100, 200, 300};
static const int rising[RANKS] = {1, 2, 3, 4};
static const int with_gap[RANKS] = {0, 1, 2, 3};
static const int bytes_with_gap[RANKS] = {0, 4, 8, 12};

static void even(void)
{
    MPI_Barrier(WORLD), collective(0, BARRIER, 0, 0);
    MPI_Bcast(in, 3, MPI_INT, 2, WORLD), collective(0, BROADCAST, 12, 2);
    MPI_Reduce(out, in, 2, MPI_DOUBLE, MPI_SUM, 1, WORLD), collective(0, REDUCE, 16, 1);
    MPI_Allreduce(MPI_IN_PLACE, in, 5, MPI_INT, MPI_SUM, WORLD), collective(0, ALLREDUCE, 20, 0);
    if (rank == 3) {
        MPI_Gather(MPI_IN_PLACE, 9, NO_TYPE, in, 2, MPI_INT, 3, WORLD);
        MPI_Scatter(out, 6, MPI_INT, MPI_IN_PLACE, 9, NO_TYPE, 3, WORLD);
    } else {
        MPI_Gather(out, 2, MPI_INT, NULL, 9, NO_TYPE, 3, WORLD);
        MPI_Scatter(NULL, 9, NO_TYPE, in, 6, MPI_INT, 3, WORLD);
    }
    collective(0, GATHER, 8, 3), collective(0, SCATTER, 24, 3);
    MPI_Allgather(MPI_IN_PLACE, 0, NO_TYPE, in, 1, MPI_INT, WORLD), collective(0, ALLGATHER, 4, 0);
    MPI_Alltoall(out, 7, MPI_INT, in, 7, MPI_INT, WORLD), collective(0, ALLTOALL, 28, 0);
    MPI_Reduce_scatter_block(out, in, 2, MPI_INT, MPI_SUM, WORLD);
    collective(0, REDUCE_SCATTER, 8, 0);
    MPI_Reduce_scatter(out, in, rising, MPI_INT, MPI_SUM, WORLD);
    collective(0, REDUCE_SCATTER, 4 * rising[rank], 0);
    MPI_Allgatherv(MPI_IN_PLACE, 0, NO_TYPE, in, rising, places, MPI_INT, WORLD);
    collective(0, ALLGATHER, 4 * rising[rank], 0);
}

static void empty(void)
{
    MPI_Bcast(in, 0, MPI_INT, 0, WORLD);
    MPI_Allreduce(out, in, 0, MPI_INT, MPI_SUM, WORLD);
    MPI_Allgatherv(out, 0, MPI_INT, in, none, places, MPI_INT, WORLD);
    MPI_Barrier(MPI_COMM_SELF);
}

static void uneven(void)
{
    const int own = bytes_with_gap[rank];
    const int own_for_all[RANKS] = {own, own, own, own};
    const int own_for_root[RANKS] = {[1] = own};
    if (rank == 1) {
        MPI_Gatherv(MPI_IN_PLACE, 9, NO_TYPE, in, with_gap, places, MPI_INT, 1, WORLD);
        MPI_Scatterv(out, with_gap, places, MPI_INT, MPI_IN_PLACE, 9, NO_TYPE, 1, WORLD);
        blocks(0, bytes_with_gap, none), blocks(0, none, bytes_with_gap);
    } else {
        MPI_Gatherv(out, rank, MPI_INT, NULL, NO_COUNTS, NO_COUNTS, NO_TYPE, 1, WORLD);
        MPI_Scatterv(NULL, NO_COUNTS, NO_COUNTS, NO_TYPE, in, rank, MPI_INT, 1, WORLD);
        blocks(0, none, own_for_root), blocks(0, own_for_root, none);
    }
    MPI_Allgatherv(MPI_IN_PLACE, 0, NO_TYPE, in, with_gap, places, MPI_INT, WORLD);
    blocks(0, bytes_with_gap, own_for_all);
    MPI_Reduce_scatter(out, in, with_gap, MPI_INT, MPI_SUM, WORLD);
    blocks(0, own_for_all, bytes_with_gap);

    const MPI_Datatype ints[RANKS] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    const int own_counts[RANKS] = {rank, rank, rank, rank};
    MPI_Alltoallv(out, with_gap, places, MPI_INT, in, own_counts, places, MPI_INT, WORLD);
    blocks(0, own_for_all, bytes_with_gap);
    MPI_Alltoallw(out, with_gap, places, ints, in, own_counts, places, ints, WORLD);
    blocks(0, own_for_all, bytes_with_gap);
    const int products[RANKS] = {0, rank, 2 * rank, 3 * rank};
    MPI_Alltoallv(MPI_IN_PLACE, NO_COUNTS, NO_COUNTS, NO_TYPE, in, products, places, MPI_CHAR,
                  WORLD);
    blocks(0, products, products);
#if MPI_VERSION >= 4
    const MPI_Count wide_counts[RANKS] = {0, rank, 2 * rank, 3 * rank};
    const MPI_Aint wide_places[RANKS] = {0, 100, 200, 300};
    MPI_Alltoallv_c(out, wide_counts, wide_places, MPI_CHAR, in, wide_counts, wide_places, MPI_CHAR,
                    WORLD);
    blocks(0, products, products);
#endif
}

static void scans(int in_group, int bytes)
{
    int from[RANKS + 2] = {0};
    int to[RANKS + 2] = {0};
    from[rank] = to[rank + 2] = bytes;
    blocks(in_group, from + 1, to + 1);
}

static void later(void)
{
    MPI_Request requests[2];
    MPI_Ibarrier(WORLD, &requests[0]), enters(0, BARRIER, 0, 0);
    MPI_Ibcast(in, 1, MPI_INT, 3, WORLD, &requests[1]), enters(0, BROADCAST, 4, 3);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE), leaves(1);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE), leaves(2);
    MPI_Iexscan(out, in, 3, MPI_INT, MPI_SUM, WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE), scans(0, 12);

    MPI_Allreduce_init(out, in, 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Scan_init(out, in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[1]);
    const int own_group = group_of_all();
    for (int round = 0; round < 2; round++) {
        MPI_Start(&requests[0]), enters(own_group, ALLREDUCE, 8, 0);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE), leaves(1);
    }
    MPI_Start(&requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE), scans(group_of_all(), 4);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void among_neighbours(void)
{
    MPI_Comm line, ring, pairs;
    int beside[RANKS + 2] = {0};
    beside[rank] = beside[rank + 2] = 8;
    MPI_Cart_create(WORLD, 1, (int[]){RANKS}, (int[]){0}, 0, &line), collective(0, BARRIER, 0, 0);
    MPI_Neighbor_alltoall(out, 2, MPI_INT, in, 2, MPI_INT, line);
    blocks(group_of_all(), beside + 1, beside + 1);

    const int left = (rank + RANKS - 1) % RANKS;
    const int right = (rank + 1) % RANKS;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &left, MPI_UNWEIGHTED, 1, &right, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &ring);
    collective(0, BARRIER, 0, 0);
    MPI_Neighbor_alltoallv(out, (int[]){LONG}, none, MPI_CHAR, in, (int[]){LONG}, none, MPI_CHAR,
                           ring);
    const int in_ring = group_of_all();
    posts(1), sends(right, LONG, in_ring, BLOCK_TAG);
    has_sent(1), receives(left, LONG, in_ring, BLOCK_TAG, 1);

    int partner[RANKS] = {0};
    partner[rank ^ 1] = 4;
    MPI_Graph_create(WORLD, RANKS, rising, (int[]){1, 0, 3, 2}, 0, &pairs);
    collective(0, BARRIER, 0, 0);
    MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, pairs);
    blocks(group_of_all(), partner, partner);
}

int main(void)
{
    begin(MPI_THREAD_SINGLE);
    group_of_all();
    even();
    empty();
    uneven();
    MPI_Scan(out, in, LONG / 4, MPI_INT, MPI_SUM, WORLD), scans(0, LONG);
    later();
    among_neighbours();
    return end();
}
