/* Communicators. All members use each one, so that the script can compare their twins. */
#include "mpi_expect.h"

static void meet_all_in(MPI_Comm communicator)
{
    MPI_Barrier(communicator), collective(group_of_all(), BARRIER, 0, 0);
}

static void copies(void)
{
    MPI_Comm first, second;
    MPI_Request request;
    for (int round = 0; round < 2; round++) {
        MPI_Comm_dup(WORLD, &first), collective(0, BARRIER, 0, 0);
        MPI_Comm_idup(WORLD, &second, &request), enters(0, BARRIER, 0, 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE), leaves(1);
        meet_all_in(first);
        meet_all_in(second);
        MPI_Comm_free(&first);

        /* A request outlives its communicator. */
        MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, second, &request), posts(1);
        MPI_Send(out, 1, MPI_INT, rank ^ 1, 0, second), sends(rank ^ 1, 4, groups - 1, 0);
        MPI_Comm_free(&second);
        MPI_Wait(&request, MPI_STATUS_IGNORE), receives(rank ^ 1, 4, groups - 1, 0, 1);
    }
}

static void divisions(void)
{
    MPI_Comm part;
    MPI_Comm_split(WORLD, 0, -rank, &part), collective(0, BARRIER, 0, 0);
    MPI_Bcast(in, 1, MPI_INT, 1, part), collective(group(RANKS, 3, RANKS, -1), BROADCAST, 4, 1);
    MPI_Sendrecv(out, 1, MPI_INT, rank, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, part,
                 MPI_STATUS_IGNORE);
    posts(1), sends(3 - rank, 4, groups - 1, 0), receives(3 - rank, 4, groups - 1, 0, 1);

    MPI_Comm_split(WORLD, rank == 2 ? MPI_UNDEFINED : 0, 0, &part), collective(0, BARRIER, 0, 0);
    if (rank == 2)
        return;
    MPI_Barrier(part);
    group(3, 0, 2, 1), members(3, 1, 1), collective(groups - 1, BARRIER, 0, 0);

    MPI_Group three;
    MPI_Comm_group(part, &three);
    for (int round = 0; round < 2; round++) {
        MPI_Comm_create_group(WORLD, three, 5, &part);
        MPI_Barrier(part);
        group(3, 0, 2, 1), members(3, 1, 1), collective(groups - 1, BARRIER, 0, 0);
        MPI_Comm_free(&part);
    }
}

static void between_odd_and_even(void)
{
    const int none[RANKS] = {0};
    const int is_odd = rank % 2;
    const int others[RANKS] = {-is_odd, -!is_odd, -is_odd, -!is_odd};
    MPI_Comm side, both, merged;
    MPI_Comm_split(WORLD, is_odd, 0, &side), collective(0, BARRIER, 0, 0);
    MPI_Intercomm_create(side, 0, WORLD, !is_odd, 7, &both);
    MPI_Sendrecv(out, 1, MPI_INT, rank / 2, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, both,
                 MPI_STATUS_IGNORE);
    const int in_both = group(RANKS, 0, 2, 2);
    members(1, 2, 2), posts(1), sends(rank ^ 1, 4, in_both, 0),
        receives(rank ^ 1, 4, in_both, 0, 1);

    MPI_Bcast(in, 1, MPI_INT, rank == 3 ? MPI_ROOT : is_odd ? MPI_PROC_NULL : 1, both);
    blocks(in_both, is_odd ? none : (int[RANKS]){[3] = 4}, rank == 3 ? (int[]){4, 0, 4, 0} : none);
    MPI_Intercomm_merge(both, is_odd, &merged), blocks(in_both, others, others);
    MPI_Barrier(merged);
    group(RANKS, 0, 2, 2), members(1, 2, 2), collective(groups - 1, BARRIER, 0, 0);
}

int main(void)
{
    begin(MPI_THREAD_SINGLE);
    group_of_all();
    copies();
    divisions();
    between_odd_and_even();
    MPI_Sendrecv(out, 1, MPI_INT, 0, 0, in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    const int alone = group(1, rank, 1, 1);
    posts(1), sends(rank, 4, alone, 0), receives(rank, 4, alone, 0, 1);
    return end();
}
