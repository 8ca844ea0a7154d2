#include "place/load/verbs_events.h"

#include "tool/arrays.h"

#include <inttypes.h>
#include <stdlib.h>

#define NO_MESSAGE UINT32_MAX
/* In a channel, for the receiving QP: XRC's senders name an SRQ, which its completions don't. */
#define ANY_SRQ UINT32_MAX

struct traced_qp {
    struct qp_name name;
    uint32_t peer_rank;
    uint32_t *awaited; /* messages, or NO_MESSAGE */
    size_t awaited_count, completed_count;
};

static struct traced_qp *find_qp(const struct verbs_reader *reader, const struct builder *builder,
                                 uint64_t number)
{
    const uint32_t place = index_find(&reader->numbers, (struct key){.a = (uint32_t)number});
    if (place == NOT_INDEXED)
        trace_refuse(builder->file, "QP %#" PRIx64 " has not been declared", number);
    return &reader->qps[place];
}

static uint32_t owner_of_peer(const struct verbs_reader *reader, const struct qp_name *own)
{
    static const uint32_t partners[AV_TRACE_SERVICES] = {
        [AV_TRACE_CONNECTED] = AV_TRACE_CONNECTED,
        [AV_TRACE_DATAGRAM] = AV_TRACE_DATAGRAM,
        [AV_TRACE_XRC_SENDER] = AV_TRACE_XRC_SRQ,
        [AV_TRACE_XRC_RECEIVER] = AV_TRACE_XRC_SENDER,
    };
    return directory_owner(reader->directory,
                           &(struct qp_name){partners[own->service], own->peer_number,
                                             own->peer_port, own->number, own->port, own->at});
}

static void declare(struct verbs_reader *reader, const struct builder *builder,
                    const struct av_trace_event *event)
{
    if (event->qp.service >= AV_TRACE_XRC_SRQ)
        return;
    const uint32_t count = reader->numbers.count;
    const uint32_t place =
        index_add(&reader->numbers, (struct key){.a = (uint32_t)event->qp.number});
    if (place == count)
        reader->qps = grow(reader->qps, count, sizeof *reader->qps);
    else
        free(reader->qps[place].awaited);
    const struct qp_name name = qp_name_of(event, &builder->graph->ranks[builder->rank]);
    reader->qps[place] =
        (struct traced_qp){.name = name, .peer_rank = owner_of_peer(reader, &name)};
}

static void aim(const struct verbs_reader *reader, const struct builder *builder,
                const struct av_trace_event *event)
{
    struct traced_qp *qp = find_qp(reader, builder, event->qp.number);
    const struct qp_name aimed = qp_name_of(event, &builder->graph->ranks[builder->rank]);
    qp->name.peer_number = aimed.peer_number;
    qp->name.peer_port = aimed.peer_port;
    qp->name.at = aimed.at;
    qp->peer_rank = owner_of_peer(reader, &qp->name);
}

static void take_request(struct verbs_reader *reader, struct builder *builder,
                         const struct av_trace_event *event)
{
    struct traced_qp *qp = find_qp(reader, builder, event->request.qp);
    const uint32_t receiver =
        qp->name.service == AV_TRACE_XRC_SENDER ? ANY_SRQ : qp->name.peer_number;
    uint32_t message = NO_MESSAGE;
    if (event->request.operation >= AV_TRACE_OPERATIONS)
        trace_refuse(builder->file, "its request is of no known kind");
    if (qp->peer_rank == NO_RANK) {
        reader->strangers++;
        builder_add_step(builder, STEP_PLAIN, 0);
    } else if (event->request.operation == AV_TRACE_DELIVERS) {
        message = builder_send(
            builder, (struct channel){builder->rank, qp->peer_rank, qp->name.number, receiver},
            event->request.bytes);
    } else {
        message = builder_access(builder, qp->peer_rank, event->request.bytes,
                                 event->request.operation == AV_TRACE_READS);
    }
    if (event->request.is_awaited) {
        qp->awaited = grow(qp->awaited, qp->awaited_count, sizeof *qp->awaited);
        qp->awaited[qp->awaited_count++] = message;
    }
}

static void take_completion(const struct verbs_reader *reader, struct builder *builder,
                            const struct av_trace_event *event)
{
    struct traced_qp *qp = find_qp(reader, builder, event->completion.qp);
    const uint32_t message =
        qp->completed_count < qp->awaited_count ? qp->awaited[qp->completed_count++] : NO_MESSAGE;
    if (message == NO_MESSAGE)
        builder_add_step(builder, STEP_PLAIN, 0);
    else
        builder_add_step(builder, STEP_SENT, message);
}

static void take_arrival(struct verbs_reader *reader, struct builder *builder,
                         const struct av_trace_event *event)
{
    const struct traced_qp *qp = find_qp(reader, builder, event->arrival.qp);
    struct channel channel = {qp->peer_rank, builder->rank, qp->name.peer_number,
                              qp->name.service == AV_TRACE_XRC_RECEIVER ? ANY_SRQ
                                                                        : qp->name.number};
    if (qp->name.service == AV_TRACE_DATAGRAM) {
        channel.context = (uint32_t)event->arrival.source_qp;
        channel.from = directory_owner(
            reader->directory, &(struct qp_name){.service = AV_TRACE_DATAGRAM,
                                                 .number = channel.context,
                                                 .port.lid = event->arrival.source_lid,
                                                 .at = builder->graph->ranks[builder->rank].began +
                                                       (double)event->at / AV_SECOND});
    }
    reader->strangers += channel.from == NO_RANK;
    if (channel.from == NO_RANK)
        builder_add_step(builder, STEP_PLAIN, 0);
    else
        builder_receive(builder, channel, NO_STEP);
}

void verbs_reader_take(struct verbs_reader *reader, struct builder *builder,
                       const struct av_trace_event *event)
{
    switch (event->kind) {
    case AV_TRACE_QP:
        declare(reader, builder, event);
        break;
    case AV_TRACE_AIM:
        aim(reader, builder, event);
        break;
    case AV_TRACE_REQUEST:
        take_request(reader, builder, event);
        break;
    case AV_TRACE_COMPLETION:
        take_completion(reader, builder, event);
        break;
    case AV_TRACE_ARRIVAL:
        take_arrival(reader, builder, event);
        break;
    default:
        trace_refuse(builder->file, "an event of kind %d has no place here", event->kind);
    }
}

void verbs_reader_free(struct verbs_reader *reader)
{
    for (uint32_t i = 0; i < reader->numbers.count; i++)
        free(reader->qps[i].awaited);
    free(reader->qps);
    index_free(&reader->numbers);
}
