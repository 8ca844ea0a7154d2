#include "pmpi/abi.h"

#include "core/log.h"
#include "trace/recorder.h"
#include "view/symbols.h"

#include <stdlib.h>
#include <string.h>

/* The upper six bits of an MPICH handle say how it is stored, and what it is. */
enum {
    MPICH_STORAGE_SHIFT = 30,
    MPICH_SORT_SHIFT = 26,
    MPICH_SORT_BITS = 0xf,
    MPICH_DATATYPE = 0x3,
    MPICH_BUILT_IN_REQUEST = 0x1b,
};

struct open_mpi_status {
    int source, tag, error, is_cancelled;
    uint64_t bytes;
};

struct mpich_status {
    uint32_t bytes_low, bytes_high_and_is_cancelled;
    int source, tag, error;
};

static const struct av_mpi_constants open_mpi = {
    .is_open_mpi = true,
    .status_bytes = sizeof(struct open_mpi_status),
    .any_source = -1,
    .root = -4,
    .cartesian = 1,
    .graph = 2,
    .no_precede = 2,
    .truncated = 15,
    .in_status = 18,
    .pending = 19,
    .in_place = 1,
    .status_ignore = 0,
};

static const struct av_mpi_constants mpich = {
    .status_bytes = sizeof(struct mpich_status),
    .any_source = -2,
    .root = -3,
    .cartesian = 2,
    .graph = 1,
    .no_precede = 8192,
    .truncated = 14,
    .in_status = 17,
    .pending = 18,
    .in_place = -1,
    .status_ignore = 1,
    .world = 0x44000000,
    .self = 0x44000001,
    .null_communicator = 0x04000000,
    .null_type = 0x0c000000,
    .no_op = 0x5800000e,
};

struct av_mpi_constants av_mpi;
struct av_mpi_functions av_pmpi;

static bool is_mpi(const struct link_map *object)
{
    return object && av_object_function(object, "PMPI_Comm_rank");
}

/* Runs under the loader's lock on its list. */
static int find_first_mpi(struct dl_phdr_info *unused, size_t size, void *found)
{
    (void)unused, (void)size;
    const struct link_map *object = av_own_object();
    while (object->l_prev)
        object = object->l_prev;
    while (object && !is_mpi(object))
        object = object->l_next;
    *(const struct link_map **)found = object;
    return 1;
}

static av_handle from_fortran(const struct link_map *object, const char *converter, int number)
{
    av_handle (*convert)(int) = (av_handle(*)(int))av_object_function(object, converter);
    return convert ? convert(number) : 0;
}

/* A predefined object may have been copied into the program, or be in no global scope, so its
 * symbol can mislead. Its number in Fortran is fixed, and Open MPI knows where it lies. */
static bool find_open_mpi_objects(const struct link_map *object)
{
    av_mpi.world = from_fortran(object, "PMPI_Comm_f2c", 0);
    av_mpi.self = from_fortran(object, "PMPI_Comm_f2c", 1);
    av_mpi.null_communicator = from_fortran(object, "PMPI_Comm_f2c", 2);
    av_mpi.null_type = from_fortran(object, "PMPI_Type_f2c", 0);
    av_mpi.no_op = from_fortran(object, "PMPI_Op_f2c", 14);
    av_mpi.empty_request = from_fortran(object, "PMPI_Request_f2c", 1);
    return av_mpi.world && av_mpi.null_type;
}

static bool find_functions(const struct link_map *object)
{
    bool has_all = true;
#define FIND(name, ...)                                                                 \
    av_pmpi.name = (__typeof__(av_pmpi.name))av_object_function(object, "PMPI_" #name); \
    has_all &= av_pmpi.name != NULL;
    AV_EACH_MPI_FUNCTION(FIND)
#undef FIND
    return has_all;
}

/* Each ABI has its own name for MPI_COMM_DUP_FN. Both projects also build the standard's ABI. */
static bool find_constants(const struct link_map *object)
{
    if (strstr(object->l_name, "libmpi_abi"))
        return false;
    if (av_object_function(object, "OMPI_C_MPI_COMM_DUP_FN")) {
        av_mpi = open_mpi;
        return find_open_mpi_objects(object);
    }
    av_mpi = mpich;
    return av_object_function(object, "MPIR_Dup_fn");
}

bool av_mpi_identify(const void *init)
{
    const struct link_map *object = av_object_at(init);
    if (!is_mpi(object)) /* it is a profiling tool */
        dl_iterate_phdr(find_first_mpi, &object);
    if (object && find_functions(object) && find_constants(object))
        return true;
    av_warn("--trace records no MPI calls: %s has the ABI of neither Open MPI nor MPICH",
            object && object->l_name[0] ? object->l_name : "this program's MPI");
    return false;
}

static bool is_type(av_handle type)
{
    if (av_mpi.is_open_mpi)
        return type && type != av_mpi.null_type;
    return type >> MPICH_STORAGE_SHIFT &&
           (type >> MPICH_SORT_SHIFT & MPICH_SORT_BITS) == MPICH_DATATYPE;
}

int64_t av_mpi_bytes(int64_t count, av_handle type)
{
    int64_t bytes = 0;
    if (count <= 0)
        return count;
    if (!is_type(type) || av_pmpi.Type_size_x(type, &bytes) != 0 ||
        __builtin_mul_overflow(bytes, count, &bytes))
        return -1;
    return bytes;
}

bool av_mpi_is_shared_request(av_handle request)
{
    return av_mpi.is_open_mpi ? request == av_mpi.empty_request
                              : request >> MPICH_SORT_SHIFT == MPICH_BUILT_IN_REQUEST;
}

struct av_mpi_outcome av_mpi_read_status(const void *status)
{
    if (av_mpi.is_open_mpi) {
        struct open_mpi_status its;
        memcpy(&its, status, sizeof its);
        return (struct av_mpi_outcome){its.source, its.tag, its.error, its.is_cancelled, its.bytes};
    }
    struct mpich_status its;
    memcpy(&its, status, sizeof its);
    const uint64_t high = its.bytes_high_and_is_cancelled;
    return (struct av_mpi_outcome){its.source, its.tag, its.error, high & 1,
                                   high >> 1 << 32 | its.bytes_low};
}

int av_mpi_error_class(int error)
{
    int class = error;
    if (error != 0)
        av_pmpi.Error_class(error, &class);
    return class;
}

void *av_mpi_allocate(size_t bytes)
{
    /* glibc's calloc passes by the thread's cache, so compilers must not make it one. */
    void *volatile memory = malloc(bytes);
    if (memory)
        return memset(memory, 0, bytes);
    if (atomic_exchange(&av_trace_records_mpi, false))
        av_warn("the trace stops here: there is no memory to follow MPI's handles");
    return NULL;
}
