/* With -DLIBRARY, just enough of MPICH's ABI to be rank 1 of 4, where every message comes from rank
 * 3. Otherwise a program for it. */
#include <stdint.h>
#include <unistd.h>

enum {
    WORLD = 0x44000000,
    NO_COMMUNICATOR = 0x04000000,
    INT = 0x4c000405,
    REQUEST = 0x2c000000,
    ANY_SOURCE = -2,
    ANY_TAG = -1,
};

struct status {
    int bytes, is_cancelled, source, tag, error;
};

int MPI_Init(void);
int MPI_Finalize(void);
int MPI_Barrier(int communicator);
int MPI_Ssend(const void *data, int count, int type, int to, int tag, int communicator);
int MPI_Irecv(void *data, int count, int type, int from, int tag, int communicator, int *request);
int MPI_Wait(int *request, struct status *status);

#ifdef LIBRARY

#define ALIAS(name, function) extern __typeof__(function) name __attribute__((alias(#function)))
#define BOTH(name, function)                                                                       \
    extern __typeof__(function) as_##name __asm__("MPI_" #name) __attribute__((alias(#function))); \
    ALIAS(PMPI_##name, function)

static int succeed(void)
{
    return 0;
}

/* A wrapper is chosen by address, so these can't be aliases of that. */
static int begin(void)
{
    return 0;
}

static int finish(void)
{
    return 0;
}

static int take_a_while(void)
{
    return usleep(20000);
}

static int get_rank(int communicator, int *rank)
{
    *rank = communicator == WORLD;
    return 0;
}

static int get_size(int communicator, int *size)
{
    *size = communicator == WORLD ? 4 : 1;
    return 0;
}

static int get_parent(int *parent)
{
    *parent = NO_COMMUNICATOR;
    return 0;
}

static int get_type_size(int type, int64_t *bytes)
{
    *bytes = type >> 8 & 0xff;
    return 0;
}

static int post(void *data, int count, int type, int from, int tag, int communicator, int *request)
{
    (void)data, (void)count, (void)type, (void)from, (void)tag, (void)communicator;
    *request = REQUEST | INT32_MIN;
    return 0;
}

static int complete(int *request, struct status *status)
{
    *request = REQUEST;
    if (status != (struct status *)1)
        *status = (struct status){.bytes = 8, .source = 3, .tag = 9};
    return 0;
}

BOTH(Init, begin);
BOTH(Finalize, finish);
BOTH(Ssend, succeed);
BOTH(Barrier, take_a_while);
BOTH(Irecv, post);
BOTH(Wait, complete);
ALIAS(PMPI_Comm_rank, get_rank);
ALIAS(PMPI_Comm_size, get_size);
ALIAS(PMPI_Comm_get_parent, get_parent);
ALIAS(PMPI_Type_size_x, get_type_size);
ALIAS(PMPI_Cart_shift, succeed);
ALIAS(PMPI_Cartdim_get, succeed);
ALIAS(PMPI_Comm_group, succeed);
ALIAS(PMPI_Comm_remote_group, succeed);
ALIAS(PMPI_Comm_remote_size, succeed);
ALIAS(PMPI_Comm_test_inter, succeed);
ALIAS(PMPI_Dist_graph_neighbors, succeed);
ALIAS(PMPI_Dist_graph_neighbors_count, succeed);
ALIAS(PMPI_Error_class, succeed);
ALIAS(PMPI_Graph_neighbors, succeed);
ALIAS(PMPI_Graph_neighbors_count, succeed);
ALIAS(PMPI_Group_free, succeed);
ALIAS(PMPI_Group_translate_ranks, succeed);
ALIAS(PMPI_Query_thread, succeed);
ALIAS(PMPI_Topo_test, succeed);
#ifndef UNKNOWN
ALIAS(MPIR_Dup_fn, succeed);
#endif

#else

int main(void)
{
    int numbers[3] = {0};
    int request = 0;
    /* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the wait is skipped only on failure */
    return MPI_Init() || MPI_Irecv(numbers, 3, INT, ANY_SOURCE, ANY_TAG, WORLD, &request) ||
           MPI_Ssend(numbers, 3, INT, 2, 5, WORLD) || MPI_Wait(&request, (struct status *)1) ||
           MPI_Barrier(WORLD) || MPI_Finalize();
    /* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
}

#endif
