/* One-sided calls. The window is the last argument before any request. */
#include "pmpi/operation.h"
#include "trace/recorder.h"

#include <stdlib.h>

enum {
    FIRST_OPEN = 16,
    /* Further accesses get no SENT until some of these have ended. */
    MOST_OPEN = 65536,
};

struct open_access {
    uint64_t serial;
    int peer;
    bool is_get;
};

struct window {
    struct av_handle_entry entry;
    struct av_mpi_group *group;
    struct open_access *open;
    size_t count, room;
};

/* The places of the arguments; 0 where there is none. Without a count, one item moves. */
struct access {
    bool puts, gets;
    uint8_t rank_at, count_at, type_at, operator_at;
};

struct closing {
    bool has_rank; /* as its first argument */
    bool is_local; /* PUTs may still be on their way */
};

static struct av_handles windows;

static struct window *window_of(const struct av_mpi_call *call)
{
    return (struct window *)av_handles_find(&windows,
                                            av_mpi_handle_at(call, call->form->arity - 1));
}

/* Held, or NULL. */
static struct av_mpi_group *group_of(const struct av_mpi_call *call)
{
    av_trace_lock();
    const struct window *window = window_of(call);
    struct av_mpi_group *group = window ? window->group : NULL;
    if (group)
        av_mpi_group_hold(group);
    av_trace_unlock();
    return group;
}

static void discard(struct window *window)
{
    if (!window)
        return;
    av_mpi_group_release(window->group);
    free(window->open);
    free(window);
}

static void record_creation(struct av_mpi_call *call)
{
    const int communicator_at = *(const int *)call->form->details;
    struct av_mpi_group *parent = av_mpi_group_of(av_mpi_handle_at(call, communicator_at));
    struct window *window = parent ? av_mpi_allocate(sizeof *window) : NULL;
    if (window)
        window->group = av_mpi_group_copy(parent, av_mpi_next_twin(parent));
    struct av_mpi_operation operation = av_mpi_barrier_on(parent);
    if (av_mpi_perform(call, &operation, call->form->arity) == 0 && window) {
        window->entry.handle = av_mpi_handle_behind(call, call->form->arity - 1);
        av_trace_lock();
        discard((struct window *)av_handles_take(&windows, window->entry.handle));
        if (av_handles_add(&windows, &window->entry))
            window = NULL;
        av_trace_unlock();
    }
    discard(window);
}

static void record_free(struct av_mpi_call *call)
{
    const av_handle handle = av_mpi_handle_behind(call, 0);
    av_trace_lock();
    discard((struct window *)av_handles_take(&windows, handle));
    av_trace_unlock();
    av_mpi_invoke(call);
}

static bool has_room(struct window *window)
{
    if (window->count < window->room)
        return true;
    const size_t room = window->room ? 2 * window->room : FIRST_OPEN;
    struct open_access *open =
        room <= MOST_OPEN ? realloc(window->open, room * sizeof *open) : NULL;
    if (open) {
        window->open = open;
        window->room = room;
    }
    return open;
}

static void add_access(struct av_mpi_operation *operation, const struct av_mpi_call *call)
{
    const struct access *access = call->form->details;
    const int peer = av_mpi_peer(operation->group, av_mpi_int_at(call, access->rank_at));
    if (peer < 0)
        return;
    const int64_t bytes = access->count_at
                              ? av_mpi_bytes_at(call, access->count_at, access->type_at)
                              : av_mpi_bytes(1, av_mpi_handle_at(call, access->type_at));
    if (bytes <= 0)
        return;
    struct av_mpi_leg leg = {.kind = AV_TRACE_PUT, .peer = peer, .bytes = (uint64_t)bytes};
    if (access->puts &&
        !(access->operator_at && av_mpi_handle_at(call, access->operator_at) == av_mpi.no_op))
        av_mpi_add_leg(operation, leg);
    /* A request tells that a GET has ended, but of a PUT only that its buffer is free. */
    leg.kind = AV_TRACE_GET;
    leg.is_awaited = call->variant.manner == AV_MPI_IMMEDIATE;
    if (access->gets)
        av_mpi_add_leg(operation, leg);
}

static void record_access(struct av_mpi_call *call)
{
    struct av_mpi_operation operation = {.group = group_of(call)};
    if (operation.group)
        add_access(&operation, call);
    av_trace_lock();
    av_mpi_write_beginning(&operation);
    struct window *window = window_of(call);
    for (const struct av_mpi_leg *leg = operation.few; leg < operation.few + operation.count; leg++)
        if (window && !leg->is_awaited && has_room(window))
            window->open[window->count++] =
                (struct open_access){leg->serial, leg->peer, leg->kind == AV_TRACE_GET};
    av_trace_unlock();
    av_mpi_continue(call, &operation, call->form->arity);
}

/* What other threads begin after this is not ended by the call. */
static uint64_t latest_access(const struct av_mpi_call *call)
{
    av_trace_lock();
    const struct window *window = window_of(call);
    const uint64_t serial = window && window->count ? window->open[window->count - 1].serial : 0;
    av_trace_unlock();
    return serial;
}

/* Needs the lock. */
static void end_accesses(const struct av_mpi_call *call, uint64_t latest)
{
    const struct closing *closing = call->form->details;
    struct window *window = latest ? window_of(call) : NULL;
    if (!window)
        return;
    const int peer = av_mpi_peer(window->group, av_mpi_int_at(call, 0));
    size_t kept = 0;
    for (const struct open_access *open = window->open; open < window->open + window->count; open++)
        if (open->serial <= latest && (!closing->has_rank || open->peer == peer) &&
            (!closing->is_local || open->is_get))
            av_mpi_write_sent(open->serial);
        else
            window->open[kept++] = *open;
    window->count = kept;
}

static void close_with(struct av_mpi_call *call, struct av_mpi_operation *operation)
{
    const uint64_t latest = latest_access(call);
    /* A lone COLLECTIVE would come after the SENTs, and so have all wait for them. */
    av_mpi_begin(operation);
    if (av_mpi_invoke(call) == 0) {
        av_trace_lock();
        end_accesses(call, latest);
        av_mpi_write_end(operation, NULL);
        av_trace_unlock();
    }
    av_mpi_discard(operation);
}

static void record_closing(struct av_mpi_call *call)
{
    close_with(call, &(struct av_mpi_operation){0});
}

/* A fence that ends no epoch need not synchronise. If one member says so, all must. */
static void record_fence(struct av_mpi_call *call)
{
    const bool is_barrier = !(av_mpi_int_at(call, 0) & av_mpi.no_precede);
    struct av_mpi_operation operation = av_mpi_barrier_on(is_barrier ? group_of(call) : NULL);
    close_with(call, &operation);
}

#define ACCESS(...)        \
    &(const struct access) \
    {                      \
        __VA_ARGS__        \
    }
#define CLOSING(...)        \
    &(const struct closing) \
    {                       \
        __VA_ARGS__         \
    }

const struct av_mpi_form av_mpi_window_forms[] = {
    {"Win_create", record_creation, 6, &(const int){4}},
    {"Win_allocate", record_creation, 6, &(const int){3}},
    {"Win_allocate_shared", record_creation, 6, &(const int){3}},
    {"Win_create_dynamic", record_creation, 3, &(const int){1}},
    {"Win_free", record_free, 1, NULL},
    {"Put", record_access, 8, ACCESS(.puts = true, .rank_at = 3, .count_at = 1, .type_at = 2)},
    {"Get", record_access, 8, ACCESS(.gets = true, .rank_at = 3, .count_at = 1, .type_at = 2)},
    {"Accumulate", record_access, 9,
     ACCESS(.puts = true, .rank_at = 3, .count_at = 1, .type_at = 2)},
    {"Get_accumulate", record_access, 12,
     ACCESS(.puts = true, .gets = true, .rank_at = 6, .count_at = 8, .type_at = 9,
            .operator_at = 10)},
    {"Fetch_and_op", record_access, 7,
     ACCESS(.puts = true, .gets = true, .rank_at = 3, .type_at = 2, .operator_at = 5)},
    {"Compare_and_swap", record_access, 7,
     ACCESS(.puts = true, .gets = true, .rank_at = 4, .type_at = 3)},
    {"Win_fence", record_fence, 2, CLOSING(0)},
    {"Win_flush", record_closing, 2, CLOSING(.has_rank = true)},
    {"Win_unlock", record_closing, 2, CLOSING(.has_rank = true)},
    {"Win_flush_all", record_closing, 1, CLOSING(0)},
    {"Win_unlock_all", record_closing, 1, CLOSING(0)},
    {"Win_complete", record_closing, 1, CLOSING(0)},
    {"Win_flush_local", record_closing, 2, CLOSING(.has_rank = true, .is_local = true)},
    {"Win_flush_local_all", record_closing, 1, CLOSING(.is_local = true)},
    {0},
};
