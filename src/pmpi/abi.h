/* The MPI that the program runs on, whose header we don't have: its constants and some functions.
 */
#ifndef AV_PMPI_ABI_H
#define AV_PMPI_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A pointer in Open MPI, and an int in MPICH. Either is passed in one register. */
typedef uintptr_t av_handle;

/* The ABIs agree on these. */
enum {
    AV_MPI_ANY_TAG = -1,
    AV_MPI_THREAD_MULTIPLE = 3,
    AV_MPI_DIST_GRAPH = 3,
};

/* Room for either ABI's. */
struct av_mpi_status {
    uint64_t words[3];
};

/* What a status says. */
struct av_mpi_outcome {
    int source, tag, error;
    bool is_cancelled;
    uint64_t bytes;
};

struct av_mpi_constants {
    bool is_open_mpi;
    uint8_t status_bytes;
    int any_source, root;
    int cartesian, graph, no_precede;
    int truncated, in_status, pending;
    long in_place, status_ignore;
    av_handle world, self, null_communicator, null_type, no_op, empty_request;
};

#define AV_EACH_MPI_FUNCTION(X)                                              \
    X(Cart_shift, av_handle, int, int, int *, int *)                         \
    X(Cartdim_get, av_handle, int *)                                         \
    X(Comm_get_parent, av_handle *)                                          \
    X(Comm_group, av_handle, av_handle *)                                    \
    X(Comm_rank, av_handle, int *)                                           \
    X(Comm_remote_group, av_handle, av_handle *)                             \
    X(Comm_remote_size, av_handle, int *)                                    \
    X(Comm_size, av_handle, int *)                                           \
    X(Comm_test_inter, av_handle, int *)                                     \
    X(Dist_graph_neighbors, av_handle, int, int *, int *, int, int *, int *) \
    X(Dist_graph_neighbors_count, av_handle, int *, int *, int *)            \
    X(Error_class, int, int *)                                               \
    X(Graph_neighbors, av_handle, int, int, int *)                           \
    X(Graph_neighbors_count, av_handle, int, int *)                          \
    X(Group_free, av_handle *)                                               \
    X(Group_translate_ranks, av_handle, int, const int *, av_handle, int *)  \
    X(Query_thread, int *)                                                   \
    X(Topo_test, av_handle, int *)                                           \
    X(Type_size_x, av_handle, int64_t *)

/* A handle that these store must be zero before, since MPICH fills only its lower half. */
struct av_mpi_functions {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a name */
#define AV_MPI_MEMBER(name, ...) int (*name)(__VA_ARGS__);
    AV_EACH_MPI_FUNCTION(AV_MPI_MEMBER)
#undef AV_MPI_MEMBER
};

extern __attribute__((visibility("hidden"))) struct av_mpi_constants av_mpi;
extern __attribute__((visibility("hidden"))) struct av_mpi_functions av_pmpi;

/* Fills those two, once `init` has initialised MPI. Warns and returns false if the MPI is unknown.
 */
bool av_mpi_identify(const void *init);

static inline av_handle av_mpi_handle(long argument)
{
    return av_mpi.is_open_mpi ? (av_handle)argument : (uint32_t)argument;
}

static inline av_handle av_mpi_handle_in(long array, int place)
{
    return av_mpi.is_open_mpi ? ((const av_handle *)array)[place]
                              : ((const uint32_t *)array)[place];
}

/* Negative if the count or the type is not valid, which is for the program's own call to report. */
int64_t av_mpi_bytes(int64_t count, av_handle type);
/* Whether this is the handle that all requests share which were complete from the start. */
bool av_mpi_is_shared_request(av_handle request);
struct av_mpi_outcome av_mpi_read_status(const void *status);
int av_mpi_error_class(int error);

/* Zeroed memory. Without it the trace would be wrong, so it is given up. */
void *av_mpi_allocate(size_t bytes);

#endif
