/* What a call communicates, and the events for its beginning and its end. */
#ifndef AV_PMPI_OPERATION_H
#define AV_PMPI_OPERATION_H

#include "pmpi/calls.h"
#include "pmpi/groups.h"
#include "trace/format.h"

/* One message, or this member's part in a collective. */
struct av_mpi_leg {
    uint8_t kind;    /* AV_TRACE_SEND, _PUT, _GET, _RECEIVE or _COLLECTIVE */
    uint8_t pattern; /* of a collective */
    bool is_awaited; /* it ends with a SENT */
    bool is_wild;    /* only the status tells the source and the tag */
    int peer;        /* a rank of MPI_COMM_WORLD, or a root's place in the group */
    uint32_t tag;
    uint64_t bytes;
    uint64_t serial; /* counts from 1 over the events of its sort; 0 until it has begun with one */
};

enum {
    AV_MPI_FEW_LEGS = 2
};

struct av_mpi_operation {
    struct av_mpi_group *group; /* held; NULL if the communicator is unknown */
    bool has_status;            /* MPI's status tells how it ended */
    size_t count;
    struct av_mpi_leg *many; /* allocated, or NULL */
    struct av_mpi_leg few[AV_MPI_FEW_LEGS];
};

static inline struct av_mpi_leg *av_mpi_legs(struct av_mpi_operation *operation)
{
    return operation->many ? operation->many : operation->few;
}

static inline void av_mpi_add_leg(struct av_mpi_operation *operation, struct av_mpi_leg leg)
{
    av_mpi_legs(operation)[operation->count++] = leg;
}

/* These three need the trace's lock. `outcome` is NULL if there is no status. */
void av_mpi_write_beginning(struct av_mpi_operation *operation);
void av_mpi_write_end(struct av_mpi_operation *operation, const struct av_mpi_outcome *outcome);
void av_mpi_write_sent(uint64_t serial);

/* As av_mpi_write_beginning, but takes the lock. */
void av_mpi_begin(struct av_mpi_operation *operation);
void av_mpi_discard(struct av_mpi_operation *operation);

/* Invokes the call and records the operation, which it takes over, in the call's manner. Its status
 * or its request is at `last`. Returns MPI's error code. */
int av_mpi_perform(struct av_mpi_call *call, struct av_mpi_operation *operation, int last);
/* The same, for one that has begun already. */
int av_mpi_continue(struct av_mpi_call *call, struct av_mpi_operation *operation, int last);

/* requests.c. Takes over the operation until the request completes or, if persistent, is freed. */
void av_mpi_follow_request(av_handle handle, struct av_mpi_operation *operation,
                           bool is_persistent);

/* collectives.c. Takes over the hold on `group`, which may be NULL. */
struct av_mpi_operation av_mpi_barrier_on(struct av_mpi_group *group);

#endif
