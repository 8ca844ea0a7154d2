/* Following requests from the call that makes them to the one that completes or frees them. */
#include "pmpi/operation.h"
#include "trace/recorder.h"

#include <stdlib.h>

enum {
    FEW_REQUESTS = 32
};

struct request {
    struct av_handle_entry entry;
    bool is_persistent, is_active;
    bool is_done, has_happened; /* what the call that has claimed it found */
    const void *status;
    struct av_mpi_operation operation;
};

/* The places of a completing call's arguments; 0 where it has none. The statuses come last. */
struct completion {
    uint8_t requests_at; /* after their count, if there are several */
    uint8_t flag_at, index_at, done_count_at;
    bool has_many_statuses;
};

/* A completing call under way. */
struct waiting {
    struct av_mpi_call *call;
    int count;
    struct request **claimed; /* NULL for each that we don't follow */
    const char *statuses;
};

static struct av_handles requests;

static struct request *find(av_handle handle)
{
    return (struct request *)av_handles_find(&requests, handle);
}

static void forget(struct request *request)
{
    av_handles_remove(&requests, &request->entry);
    av_mpi_discard(&request->operation);
    free(request);
}

/* A send that is complete at once has waited for no receive. */
static void end_at_once(struct av_mpi_operation *operation)
{
    struct av_mpi_leg *legs = av_mpi_legs(operation);
    for (size_t i = 0; i < operation->count; i++)
        legs[i].is_awaited &= legs[i].kind != AV_TRACE_SEND;
    av_trace_lock();
    av_mpi_write_end(operation, NULL);
    av_trace_unlock();
}

void av_mpi_follow_request(av_handle handle, struct av_mpi_operation *operation, bool is_persistent)
{
    struct request *request = NULL;
    if (!av_mpi_is_shared_request(handle))
        request = av_mpi_allocate(sizeof *request);
    else if (!is_persistent)
        end_at_once(operation);
    bool is_kept = false;
    if (request) {
        request->entry.handle = handle;
        request->is_persistent = is_persistent;
        request->is_active = !is_persistent;
        request->operation = *operation;
        av_trace_lock();
        is_kept = av_handles_add(&requests, &request->entry);
        av_trace_unlock();
    }
    if (!is_kept) {
        av_mpi_discard(operation);
        free(request);
    }
}

static void record_start(struct av_mpi_call *call)
{
    const int requests_at = call->form->arity - 1;
    const int count = requests_at ? av_mpi_int_at(call, 0) : 1;
    const long handles = call->arguments[requests_at];
    av_trace_lock();
    for (int i = 0; handles && i < count; i++) {
        struct request *request = find(av_mpi_handle_in(handles, i));
        if (request && request->is_persistent && !request->is_active) {
            request->is_active = true;
            av_mpi_write_beginning(&request->operation);
        }
    }
    av_trace_unlock();
    av_mpi_invoke(call);
}

static void record_free(struct av_mpi_call *call)
{
    const av_handle handle = av_mpi_handle_behind(call, 0);
    av_trace_lock();
    struct request *request = find(handle);
    if (request)
        forget(request);
    av_trace_unlock();
    av_mpi_invoke(call);
}

static bool claim(const struct waiting *waiting, long handles)
{
    bool has_any = false;
    av_trace_lock();
    for (int i = 0; i < waiting->count; i++) {
        struct request *request = waiting->claimed[i] = find(av_mpi_handle_in(handles, i));
        if (request)
            has_any = request->entry.is_claimed = true;
    }
    av_trace_unlock();
    return has_any;
}

static void note_done(const struct waiting *waiting, int index, int status_index, int error)
{
    if (index < 0 || index >= waiting->count || !waiting->claimed[index])
        return;
    struct request *request = waiting->claimed[index];
    request->status = waiting->statuses + (size_t)status_index * av_mpi.status_bytes;
    if (error == av_mpi.in_status)
        error = av_mpi_error_class(av_mpi_read_status(request->status).error);
    request->has_happened = error == 0 || error == av_mpi.truncated;
    request->is_done = error != av_mpi.pending;
}

static void note_results(const struct waiting *waiting, const struct completion *shape, int error)
{
    const struct av_mpi_call *call = waiting->call;
    if (error != 0 && error != av_mpi.truncated && error != av_mpi.in_status)
        return;
    if (shape->flag_at && error == 0 && !av_mpi_int_behind(call, shape->flag_at))
        return;
    if (shape->done_count_at) {
        const int *indices = (const int *)call->arguments[shape->index_at];
        for (int i = 0; i < av_mpi_int_behind(call, shape->done_count_at); i++)
            note_done(waiting, indices[i], i, error);
    } else if (shape->index_at) {
        note_done(waiting, av_mpi_int_behind(call, shape->index_at), 0, error);
    } else {
        for (int i = 0; i < waiting->count; i++)
            note_done(waiting, i, i, error);
    }
}

static void end_if_done(struct request *request)
{
    if (request->is_done && request->is_active && request->has_happened) {
        const struct av_mpi_outcome outcome = av_mpi_read_status(request->status);
        av_mpi_write_end(&request->operation, request->operation.has_status ? &outcome : NULL);
    }
    request->is_active &= !request->is_done;
    request->is_done = request->entry.is_claimed = false;
}

/* MPI overwrites the handle of each request that it has freed. */
static void settle(const struct waiting *waiting, long handles)
{
    av_trace_lock();
    for (int i = 0; i < waiting->count; i++) {
        struct request *request = waiting->claimed[i];
        if (!request)
            continue;
        end_if_done(request);
        if (av_mpi_handle_in(handles, i) != request->entry.handle)
            forget(request);
    }
    av_trace_unlock();
}

static void complete(struct waiting *waiting, long handles, struct av_mpi_status *own_statuses)
{
    struct av_mpi_call *call = waiting->call;
    if (!claim(waiting, handles)) {
        av_mpi_invoke(call);
        return;
    }
    long *statuses = &call->arguments[call->form->arity];
    const long given = *statuses;
    if (given == av_mpi.status_ignore)
        *statuses = (long)own_statuses;
    waiting->statuses = (const char *)*statuses;
    const int error = av_mpi_error_class(av_mpi_invoke(call));
    if (waiting->statuses)
        note_results(waiting, call->form->details, error);
    settle(waiting, handles);
    *statuses = given;
}

static void complete_many(struct waiting *waiting, long handles)
{
    const struct completion *shape = waiting->call->form->details;
    const size_t count = (size_t)waiting->count;
    const size_t statuses = shape->has_many_statuses ? count : 1;
    struct av_mpi_status *room =
        av_mpi_allocate(statuses * sizeof *room + count * sizeof *waiting->claimed);
    if (!room) {
        av_mpi_invoke(waiting->call);
        return;
    }
    waiting->claimed = (struct request **)(room + statuses);
    complete(waiting, handles, room);
    free(room);
}

static void complete_at(struct av_mpi_call *call, int count, long handles)
{
    struct request *claimed[FEW_REQUESTS];
    struct av_mpi_status statuses[FEW_REQUESTS];
    struct waiting waiting = {.call = call, .count = count, .claimed = claimed};
    if (count <= 0 || !handles)
        av_mpi_invoke(call);
    else if (count <= FEW_REQUESTS)
        complete(&waiting, handles, statuses);
    else
        complete_many(&waiting, handles);
}

static void record_completion(struct av_mpi_call *call)
{
    const struct completion *shape = call->form->details;
    complete_at(call, shape->requests_at ? av_mpi_int_at(call, 0) : 1,
                call->arguments[shape->requests_at]);
}

/* It takes the handle itself, and frees nothing. */
static void record_look(struct av_mpi_call *call)
{
    const av_handle wide = av_mpi_handle_at(call, 0);
    const uint32_t narrow = (uint32_t)wide;
    complete_at(call, 1, av_mpi.is_open_mpi ? (long)&wide : (long)&narrow);
}

#define SHAPE(...)             \
    &(const struct completion) \
    {                          \
        __VA_ARGS__            \
    }
#define ONE_OF_MANY .requests_at = 1, .index_at = 2
#define ALL .requests_at = 1, .has_many_statuses = true
#define SOME ALL, .done_count_at = 2, .index_at = 3

const struct av_mpi_form av_mpi_request_forms[] = {
    {"Start", record_start, 1, NULL},
    {"Startall", record_start, 2, NULL},
    {"Request_free", record_free, 1, NULL},
    {"Request_get_status", record_look, 2, SHAPE(.flag_at = 1)},
    {"Wait", record_completion, 1, SHAPE(0)},
    {"Test", record_completion, 2, SHAPE(.flag_at = 1)},
    {"Waitany", record_completion, 3, SHAPE(ONE_OF_MANY)},
    {"Testany", record_completion, 4, SHAPE(ONE_OF_MANY, .flag_at = 3)},
    {"Waitall", record_completion, 2, SHAPE(ALL)},
    {"Testall", record_completion, 3, SHAPE(ALL, .flag_at = 2)},
    {"Waitsome", record_completion, 4, SHAPE(SOME)},
    {"Testsome", record_completion, 4, SHAPE(SOME)},
    {0},
};
