#include "pmpi/operation.h"

#include "trace/recorder.h"

#include <stdlib.h>
#include <string.h>

/* Zeroing a whole event would take as long as encoding it. */
#define WRITE(its_kind, member, ...)                            \
    do {                                                        \
        struct av_trace_event event;                            \
        event.kind = its_kind;                                  \
        event.member = (__typeof__(event.member)){__VA_ARGS__}; \
        av_trace_write(&event);                                 \
    } while (0)

enum {
    MOST_BLOCKED = 256
};

/* The events so far that later ones count back over. */
static uint64_t messages, posts, enters;

/* The blocking receives that threads are in, oldest first. */
static struct blocked {
    uint64_t group;
    struct av_mpi_leg leg;
} blocked[MOST_BLOCKED];
static size_t blocked_count;

static void write_collective(enum av_trace_kind kind, uint64_t group, const struct av_mpi_leg *leg)
{
    WRITE(kind, collective, group, leg->pattern, leg->bytes, (uint64_t)leg->peer);
}

void av_mpi_write_beginning(struct av_mpi_operation *operation)
{
    struct av_mpi_group *group = operation->group;
    struct av_mpi_leg *legs = av_mpi_legs(operation);
    for (struct av_mpi_leg *leg = legs; leg < legs + operation->count; leg++) {
        if (leg->kind != AV_TRACE_PUT && leg->kind != AV_TRACE_GET)
            av_mpi_group_announce(group);
        if (leg->kind == AV_TRACE_RECEIVE) {
            leg->serial = ++posts;
            WRITE(AV_TRACE_POST, end, 0); /* it has no fields */
        } else if (leg->kind == AV_TRACE_COLLECTIVE) {
            leg->serial = ++enters;
            write_collective(AV_TRACE_ENTER, group->number, leg);
        } else {
            leg->serial = ++messages;
            WRITE(leg->kind, message, (uint64_t)leg->peer, leg->bytes, group->number, leg->tag, 0);
        }
    }
}

void av_mpi_write_sent(uint64_t serial)
{
    WRITE(AV_TRACE_SENT, sent, messages - serial + 1);
}

static void write_receive(struct av_mpi_group *group, const struct av_mpi_leg *leg,
                          const struct av_mpi_outcome *outcome)
{
    int peer = leg->peer;
    uint32_t tag = leg->tag;
    if (leg->is_wild) {
        peer = outcome ? av_mpi_peer(group, outcome->source) : -1;
        if (peer < 0)
            return;
        tag = (uint32_t)outcome->tag;
    }
    av_mpi_group_announce(group);
    WRITE(AV_TRACE_RECEIVE, message, (uint64_t)peer, outcome ? outcome->bytes : leg->bytes,
          group->number, tag, leg->serial ? posts - leg->serial + 1 : 0);
}

void av_mpi_write_end(struct av_mpi_operation *operation, const struct av_mpi_outcome *outcome)
{
    if (outcome && outcome->is_cancelled)
        return;
    struct av_mpi_group *group = operation->group;
    const struct av_mpi_leg *legs = av_mpi_legs(operation);
    const struct av_mpi_leg *end = legs + operation->count;
    for (const struct av_mpi_leg *leg = legs; leg < end; leg++)
        if (leg->is_awaited)
            av_mpi_write_sent(leg->serial);
    for (const struct av_mpi_leg *leg = legs; leg < end; leg++) {
        if (leg->kind == AV_TRACE_RECEIVE) {
            write_receive(group, leg, outcome);
        } else if (leg->kind == AV_TRACE_COLLECTIVE && leg->serial) {
            WRITE(AV_TRACE_LEAVE, leave, enters - leg->serial + 1);
        } else if (leg->kind == AV_TRACE_COLLECTIVE) {
            av_mpi_group_announce(group);
            write_collective(AV_TRACE_COLLECTIVE, group->number, leg);
        }
    }
}

/* Whether the end has any event. */
static bool has_end(struct av_mpi_operation *operation)
{
    const struct av_mpi_leg *legs = av_mpi_legs(operation);
    for (size_t i = 0; i < operation->count; i++)
        if (legs[i].is_awaited || legs[i].kind == AV_TRACE_RECEIVE ||
            legs[i].kind == AV_TRACE_COLLECTIVE)
            return true;
    return false;
}

/* Whether a call that returned this has done its communication. */
static bool has_communicated(int error)
{
    return error == 0 || av_mpi_error_class(error) == av_mpi.truncated;
}

void av_mpi_discard(struct av_mpi_operation *operation)
{
    av_mpi_group_release(operation->group);
    if (operation->many)
        free(operation->many);
}

void av_mpi_begin(struct av_mpi_operation *operation)
{
    if (operation->count == 0)
        return;
    av_trace_lock();
    av_mpi_write_beginning(operation);
    av_trace_unlock();
}

/* Threads that wait for the same thing may reach MPI in another order than their POSTs have. So
 * the first to return takes the oldest POST, and never claims a message that is yet to be sent. */
static bool begin_among_threads(struct av_mpi_operation *operation)
{
    av_trace_lock();
    av_mpi_write_beginning(operation);
    const bool is_listed = blocked_count < MOST_BLOCKED;
    if (is_listed)
        blocked[blocked_count++] = (struct blocked){operation->group->number, operation->few[0]};
    av_trace_unlock();
    return is_listed;
}

static void take_oldest_post(struct av_mpi_operation *operation)
{
    struct av_mpi_leg *leg = &operation->few[0];
    struct blocked *oldest = blocked;
    while (oldest->group != operation->group->number || oldest->leg.peer != leg->peer ||
           oldest->leg.tag != leg->tag)
        oldest++;
    leg->serial = oldest->leg.serial;
    blocked_count--;
    memmove(oldest, oldest + 1, (size_t)(blocked + blocked_count - oldest) * sizeof *oldest);
}

static int block(struct av_mpi_call *call, struct av_mpi_operation *operation, int status_at,
                 bool is_listed)
{
    if (!has_end(operation))
        return av_mpi_invoke(call);
    struct av_mpi_status own_status = {0};
    long status = operation->has_status ? call->arguments[status_at] : 0;
    if (operation->has_status && status == av_mpi.status_ignore)
        status = call->arguments[status_at] = (long)&own_status;
    const int error = av_mpi_invoke(call);
    call->arguments[status_at] = 0;
    const bool has_happened = has_communicated(error);
    struct av_mpi_outcome outcome = {0};
    if (has_happened && status) {
        outcome = av_mpi_read_status((const void *)status);
        outcome.is_cancelled = false; /* it can't be, and not every MPI says so */
    }
    av_trace_lock();
    if (is_listed)
        take_oldest_post(operation);
    if (has_happened)
        av_mpi_write_end(operation, status ? &outcome : NULL);
    av_trace_unlock();
    return error;
}

int av_mpi_continue(struct av_mpi_call *call, struct av_mpi_operation *operation, int last)
{
    const bool is_blocking = call->variant.manner == AV_MPI_BLOCKING;
    const bool is_persistent = call->variant.manner == AV_MPI_PERSISTENT;
    const int error = is_blocking ? block(call, operation, last, false) : av_mpi_invoke(call);
    if (!is_blocking && error == 0 && (is_persistent ? operation->count > 0 : has_end(operation)))
        av_mpi_follow_request(av_mpi_handle_behind(call, last), operation, is_persistent);
    else
        av_mpi_discard(operation);
    return error;
}

int av_mpi_perform(struct av_mpi_call *call, struct av_mpi_operation *operation, int last)
{
    /* A lone receive or collective is one event at the exit, unless other threads' may intervene.
     */
    const bool is_lone = call->variant.manner == AV_MPI_BLOCKING && operation->count == 1;
    const uint8_t kind = av_mpi_legs(operation)->kind;
    const bool is_receive = is_lone && kind == AV_TRACE_RECEIVE && operation->has_status;
    const bool is_simple = is_receive || (is_lone && kind == AV_TRACE_COLLECTIVE);
    if (is_receive && av_mpi_is_threaded) {
        const int error = block(call, operation, last, begin_among_threads(operation));
        av_mpi_discard(operation);
        return error;
    }
    if (call->variant.manner != AV_MPI_PERSISTENT && (!is_simple || av_mpi_is_threaded))
        av_mpi_begin(operation);
    return av_mpi_continue(call, operation, last);
}
