/* Point-to-point calls. */
#include "pmpi/operation.h"
#include "trace/recorder.h"

#include <stdlib.h>

/* The places of arguments. A tag follows its rank, and a type its count. */
enum {
    COUNT_AT = 1,
    RANK_AT = 3,
    PROBED_COMMUNICATOR_AT = 2,
    MESSAGE_AT = 3,
};

/* A message that MPI_Mprobe has matched. */
struct probed {
    struct av_handle_entry entry;
    struct av_mpi_operation operation;
};

static struct av_handles probed_messages;

/* The length from which a send waits for its receive. */
static const int64_t standard = AV_TRACE_LONG_MESSAGE;
static const int64_t synchronous = 0;
static const int64_t buffered = INT64_MAX;

static struct av_mpi_operation operation_on(const struct av_mpi_call *call, int communicator_at)
{
    return (struct av_mpi_operation){.group =
                                         av_mpi_group_of(av_mpi_handle_at(call, communicator_at))};
}

static void add_send(struct av_mpi_operation *operation, const struct av_mpi_call *call,
                     int64_t awaited_from)
{
    const int tag = av_mpi_int_at(call, RANK_AT + 1);
    const int peer =
        operation->group ? av_mpi_peer(operation->group, av_mpi_int_at(call, RANK_AT)) : -1;
    const int64_t bytes = peer < 0 || tag < 0 ? -1 : av_mpi_bytes_at(call, COUNT_AT, COUNT_AT + 1);
    if (bytes >= 0)
        av_mpi_add_leg(operation, (struct av_mpi_leg){.kind = AV_TRACE_SEND,
                                                      .is_awaited = bytes >= awaited_from,
                                                      .peer = peer,
                                                      .tag = (uint32_t)tag,
                                                      .bytes = (uint64_t)bytes});
}

static void add_receive(struct av_mpi_operation *operation, const struct av_mpi_call *call,
                        int source_at)
{
    if (!operation->group)
        return;
    const int source = av_mpi_int_at(call, source_at);
    const int tag = av_mpi_int_at(call, source_at + 1);
    const int peer = av_mpi_peer(operation->group, source);
    if (peer < 0 && source != av_mpi.any_source)
        return;
    operation->has_status = true;
    av_mpi_add_leg(operation, (struct av_mpi_leg){.kind = AV_TRACE_RECEIVE,
                                                  .is_wild = peer < 0 || tag == AV_MPI_ANY_TAG,
                                                  .peer = peer,
                                                  .tag = (uint32_t)tag});
}

static void record_send(struct av_mpi_call *call)
{
    struct av_mpi_operation operation = operation_on(call, call->form->arity - 1);
    add_send(&operation, call, *(const int64_t *)call->form->details);
    operation.has_status = call->variant.manner != AV_MPI_BLOCKING; /* it may be cancelled */
    av_mpi_perform(call, &operation, call->form->arity);
}

static void record_receive(struct av_mpi_call *call)
{
    struct av_mpi_operation operation = operation_on(call, call->form->arity - 1);
    add_receive(&operation, call, RANK_AT);
    av_mpi_perform(call, &operation, call->form->arity);
}

static void record_exchange(struct av_mpi_call *call)
{
    const int arity = call->form->arity;
    struct av_mpi_operation operation = operation_on(call, arity - 1);
    add_receive(&operation, call, arity - 3);
    add_send(&operation, call, standard);
    /* MPICH's status of an MPI_Isendrecv is not that of its receive. */
    operation.has_status &= call->variant.manner == AV_MPI_BLOCKING || av_mpi.is_open_mpi;
    av_mpi_perform(call, &operation, arity);
}

/* The probe decides which message is received, so it is the POST. */
static void record_matching_probe(struct av_mpi_call *call)
{
    const bool has_flag = call->variant.manner == AV_MPI_IMMEDIATE;
    if (av_mpi_invoke(call) != 0 || (has_flag && !av_mpi_int_behind(call, MESSAGE_AT)))
        return;
    struct av_mpi_operation operation = operation_on(call, PROBED_COMMUNICATOR_AT);
    add_receive(&operation, call, 0);
    struct probed *probed = operation.count ? av_mpi_allocate(sizeof *probed) : NULL;
    bool is_kept = false;
    if (probed) {
        av_trace_lock();
        av_mpi_write_beginning(&operation);
        *probed = (struct probed){.entry.handle = av_mpi_handle_behind(call, MESSAGE_AT + has_flag),
                                  .operation = operation};
        is_kept = av_handles_add(&probed_messages, &probed->entry);
        av_trace_unlock();
    }
    if (!is_kept) {
        av_mpi_discard(&operation);
        free(probed);
    }
}

static void record_matched_receive(struct av_mpi_call *call)
{
    const av_handle message = av_mpi_handle_behind(call, MESSAGE_AT);
    av_trace_lock();
    struct probed *probed = (struct probed *)av_handles_take(&probed_messages, message);
    av_trace_unlock();
    struct av_mpi_operation operation = probed ? probed->operation : (struct av_mpi_operation){0};
    free(probed);
    av_mpi_continue(call, &operation, call->form->arity);
}

const struct av_mpi_form av_mpi_message_forms[] = {
    {"Send", record_send, 6, &standard},
    {"Rsend", record_send, 6, &standard},
    {"Ssend", record_send, 6, &synchronous},
    {"Bsend", record_send, 6, &buffered},
    {"Recv", record_receive, 6, NULL},
    {"Sendrecv", record_exchange, 11, NULL},
    {"Sendrecv_replace", record_exchange, 8, NULL},
    {"Mprobe", record_matching_probe, 4, NULL},
    {"Mrecv", record_matched_receive, 4, NULL},
    {0},
};
