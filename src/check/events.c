#include "check/events.h"

#include "check/next.h"
#include "check/objects.h"
#include "check/report.h"
#include "check/requests.h"
#include "core/system.h"

#include <inttypes.h>
#include <time.h>

enum {
    GRACE_STEPS = 1000,
    GRACE_STEP_NS = 1000000,
};

static struct av_events *completion_events_of(struct av_object *object)
{
    return object->kind == AV_CQ ? &((struct av_cq_record *)object)->events : NULL;
}

static bool is_owed(const struct av_events *events)
{
    return events && events->unacked > 0;
}

static void report_events(const struct av_object *object, const struct av_events *events,
                          const char *kind, const char *consequence)
{
    if (is_owed(events))
        av_report(AV_UNACKED_EVENT, AV_BLAMING("taken", events->taken),
                  "%s has %" PRIu64 " unacknowledged %s event%s%s", av_name_of(object).text,
                  events->unacked, kind, events->unacked == 1 ? "" : "s", consequence);
}

void av_events_report_unacked(struct av_object *object, const char *consequence)
{
    report_events(object, completion_events_of(object), "completion", consequence);
    report_events(object, &object->async_events, "asynchronous", consequence);
}

/* The run has failed already, and should end with its status, not in a hang. */
static void acknowledge_for_program(struct av_object *object)
{
    const struct av_events *completions = completion_events_of(object);
    const unsigned owed = completions ? (unsigned)completions->unacked : 0;
    struct ibv_async_event event = object->last_async_event;
    uint64_t owed_async = object->async_events.unacked;
    struct ibv_cq *cq = (struct ibv_cq *)(uintptr_t)object->by_handle.first;
    av_events_forget(object);
    av_leave();
    if (owed > 0)
        AV_NEXT(ibv_ack_cq_events)(cq, owed);
    for (; owed_async > 0; owed_async--)
        AV_NEXT(ibv_ack_async_event)(&event);
}

void av_events_await(struct av_object *object, const char *call)
{
    for (unsigned step = 0; step < GRACE_STEPS && av_is_checked(AV_UNACKED_EVENT); step++) {
        if (!is_owed(completion_events_of(object)) && !is_owed(&object->async_events))
            return;
        av_leave();
        const int cancel_state = av_forbid_cancel();
        nanosleep(&(struct timespec){.tv_nsec = GRACE_STEP_NS}, NULL);
        av_allow_cancel(cancel_state);
        av_enter(call);
    }
    av_events_report_unacked(object, ", so the call blocks");
    if (av_is_checked(AV_UNACKED_EVENT) && av_checking_begin()->fails) {
        acknowledge_for_program(object);
        av_enter(call);
    }
}

void av_events_forget(struct av_object *object)
{
    object->async_events.unacked = 0;
    if (completion_events_of(object))
        completion_events_of(object)->unacked = 0;
}

static void take(struct av_events *events, struct av_trace *trace)
{
    events->unacked++;
    events->taken = trace;
}

static void acknowledge(const struct av_object *object, struct av_events *events, unsigned count)
{
    if (count > events->unacked && !object->is_inherited)
        av_report(AV_UNACKED_EVENT, AV_AFTER("created", object->created),
                  "%s has %" PRIu64 " to acknowledge, not %u; destroying it may block",
                  av_name_of(object).text, events->unacked, count);
    events->unacked -= count < events->unacked ? count : events->unacked;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    if (AV_ANY_IS_STALE(__func__, channel))
        return -1;
    const int result = AV_NEXT(ibv_get_cq_event)(channel, cq, cq_context);
    if (result != 0)
        return result;
    struct av_trace *trace = av_enter_traced(__func__);
    struct av_cq_record *record = av_object_find(*cq, AV_CQ);
    if (record)
        take(&record->events, trace);
    av_leave();
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
    av_enter(__func__);
    const bool is_stale = av_is_stale(cq);
    struct av_cq_record *record = av_object_find(cq, AV_CQ);
    if (record)
        acknowledge(&record->object, &record->events, nevents);
    av_leave();
    if (!is_stale)
        AV_NEXT(ibv_ack_cq_events)(cq, nevents);
}

/* Nothing waits for the events of a port or a device to be acknowledged: they give AV_CONTEXT. */
static enum av_object_kind subject_of(const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR:
        return AV_CQ;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return AV_SRQ;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        return AV_QP;
    default:
        return AV_CONTEXT;
    }
}

static const void *element_of(const struct ibv_async_event *event)
{
    return subject_of(event) == AV_CONTEXT ? NULL : event->element.qp;
}

static bool tells_of_failed_qp(const struct ibv_async_event *event)
{
    return event->event_type == IBV_EVENT_QP_FATAL || event->event_type == IBV_EVENT_QP_REQ_ERR ||
           event->event_type == IBV_EVENT_QP_ACCESS_ERR ||
           event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    if (AV_ANY_IS_STALE(__func__, context))
        return -1;
    const int result = AV_NEXT(ibv_get_async_event)(context, event);
    if (result != 0)
        return result;
    struct av_trace *trace = av_enter_traced(__func__);
    struct av_object *object = av_object_find(element_of(event), subject_of(event));
    if (object) {
        take(&object->async_events, trace);
        object->last_async_event = *event;
    }
    if (object && tells_of_failed_qp(event))
        av_requests_fail((struct av_qp_record *)object);
    av_leave();
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    av_enter(__func__);
    const bool is_stale = av_is_stale(element_of(event));
    struct av_object *object = av_object_find(element_of(event), subject_of(event));
    if (object)
        acknowledge(object, &object->async_events, 1);
    av_leave();
    if (!is_stale)
        AV_NEXT(ibv_ack_async_event)(event);
}
