/* An MPI call on its way through us, while the process is traced. */
#ifndef AV_PMPI_CALLS_H
#define AV_PMPI_CALLS_H

#include "core/timer.h"
#include "pmpi/abi.h"

enum {
    AV_MPI_MOST_ARGUMENTS = 14
};

enum av_mpi_manner {
    AV_MPI_BLOCKING,
    AV_MPI_IMMEDIATE,  /* MPI_Isend, MPI_Rput */
    AV_MPI_PERSISTENT, /* MPI_Send_init */
};

struct av_mpi_call;

/* A function of MPI in all its manners, with counts of either width. */
struct av_mpi_form {
    const char *name;                         /* the blocking one's, after MPI_ */
    void (*record)(struct av_mpi_call *call); /* calls av_mpi_invoke, once */
    uint8_t arity;                            /* the arguments before the status or the request */
    const void *details;                      /* for `record` */
};

struct av_mpi_variant {
    uint8_t manner;
    bool has_large_counts;
};

struct av_mpi_call {
    long arguments[AV_MPI_MOST_ARGUMENTS];
    const struct av_mpi_form *form;
    struct av_mpi_variant variant;
    void *function;
    long result;
    av_time left_at;
};

/* Each ends with a form that has no name. */
extern const struct av_mpi_form av_mpi_message_forms[], av_mpi_request_forms[],
    av_mpi_collective_forms[], av_mpi_communicator_forms[], av_mpi_window_forms[];

/* calls.c. NULL for a function that is only timed. */
const struct av_mpi_form *av_mpi_form_of(const char *name, struct av_mpi_variant *variant);
/* `init` has initialised MPI. */
void av_mpi_begin_trace(const void *init);
/* Whether other threads' events may come between a call's entry and its exit. */
extern __attribute__((visibility("hidden"))) bool av_mpi_is_threaded;

/* wrappers.c. Calls MPI, and returns its error code. Events written later have the exit's time. */
int av_mpi_invoke(struct av_mpi_call *call);

static inline int av_mpi_int_at(const struct av_mpi_call *call, int place)
{
    return (int)call->arguments[place];
}

static inline av_handle av_mpi_handle_at(const struct av_mpi_call *call, int place)
{
    return av_mpi_handle(call->arguments[place]);
}

/* What the argument points to, or 0 if it is NULL. */
static inline av_handle av_mpi_handle_behind(const struct av_mpi_call *call, int place)
{
    return call->arguments[place] ? av_mpi_handle_in(call->arguments[place], 0) : 0;
}

static inline int av_mpi_int_behind(const struct av_mpi_call *call, int place)
{
    return call->arguments[place] ? *(const int *)call->arguments[place] : 0;
}

/* As av_mpi_bytes. */
static inline int64_t av_mpi_bytes_at(const struct av_mpi_call *call, int count_at, int type_at)
{
    const long count = call->arguments[count_at];
    return av_mpi_bytes(call->variant.has_large_counts ? count : (int)count,
                        av_mpi_handle_at(call, type_at));
}

#endif
