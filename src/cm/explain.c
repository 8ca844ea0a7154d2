#include "cm/explain.h"

#include "cm/command.h"
#include "core/text.h"

#include <stdio.h>

#define NAME_IN(names, value, otherwise)                                                  \
    ((size_t)(value) < sizeof(names) / sizeof *(names) && (names)[value] ? (names)[value] \
                                                                         : (otherwise))

struct av_cm_name_text av_cm_name_format(const struct av_cm_name *name)
{
    struct av_cm_name_text result = {"no address"};
    if (name->family != AF_UNSPEC)
        (void)snprintf(result.text, sizeof result.text, "%s port %u",
                       av_address_format(&name->address).text, name->port);
    return result;
}

static const char *progress_of(const struct av_cm_connection *connection)
{
    static const char *const states[] = {
        [AV_CM_PREPARED] = "is looking for its listener",
        [AV_CM_REQ_SENT] = "awaits the answer to its request",
        [AV_CM_REQ_RECEIVED] = "has a request to answer",
        [AV_CM_REP_SENT] = "has accepted already",
        [AV_CM_REP_RECEIVED] = "has a reply to confirm",
        [AV_CM_ESTABLISHED] = "is connected",
        [AV_CM_DREQ_SENT] = "is disconnecting",
        [AV_CM_DREQ_RECEIVED] = "was disconnected by its peer",
        [AV_CM_TIMEWAIT] = "is disconnected",
        [AV_CM_CLOSED] = "was rejected, given up or disconnected",
    };
    return states[connection->state];
}

int av_cm_refuse_in_progress(const struct av_cm_connection *connection, const char *needed)
{
    return AV_BECAUSE(EINVAL, "the id %s, and the call needs %s", progress_of(connection), needed);
}

int av_cm_refuse_in_state(const struct av_cm_id *id, const char *needed)
{
    static const char *const states[] = {
        [AV_CM_ID_IDLE] = "is not bound",
        [AV_CM_ID_BOUND] = "is bound",
        [AV_CM_ID_LISTENING] = "is listening",
        [AV_CM_ID_RESOLVING] = "is still resolving its address",
        [AV_CM_ID_ADDR_RESOLVED] = "has resolved its address",
        [AV_CM_ID_ROUTE_RESOLVED] = "has resolved its route",
        [AV_CM_ID_CONNECTED] = "is connected",
        [AV_CM_ID_DISCONNECTED] = "is disconnected",
        [AV_CM_ID_KERNELS] = "is on a real device",
    };
    if (id->connection)
        return av_cm_refuse_in_progress(id->connection, needed);
    return AV_BECAUSE(EINVAL, "the id %s, and the call needs %s", states[id->state], needed);
}

void av_cm_log_refusal(uint32_t command, int error)
{
    static const char *const calls[] = {
        [RDMA_USER_CM_CMD_CREATE_ID] = "rdma_create_id",
        [RDMA_USER_CM_CMD_DESTROY_ID] = "rdma_destroy_id",
        [RDMA_USER_CM_CMD_BIND_IP] = "rdma_bind_addr",
        [RDMA_USER_CM_CMD_RESOLVE_IP] = "rdma_resolve_addr",
        [RDMA_USER_CM_CMD_RESOLVE_ROUTE] = "rdma_resolve_route",
        [RDMA_USER_CM_CMD_QUERY_ROUTE] = "rdma_cm's query of a route",
        [RDMA_USER_CM_CMD_CONNECT] = "rdma_connect",
        [RDMA_USER_CM_CMD_LISTEN] = "rdma_listen",
        [RDMA_USER_CM_CMD_ACCEPT] = "rdma_accept",
        [RDMA_USER_CM_CMD_REJECT] = "rdma_reject",
        [RDMA_USER_CM_CMD_DISCONNECT] = "rdma_disconnect",
        [RDMA_USER_CM_CMD_INIT_QP_ATTR] = "rdma_init_qp_attr",
        [RDMA_USER_CM_CMD_GET_EVENT] = "rdma_get_cm_event",
        [RDMA_USER_CM_CMD_SET_OPTION] = "rdma_set_option",
        [RDMA_USER_CM_CMD_NOTIFY] = "rdma_notify",
        [RDMA_USER_CM_CMD_JOIN_IP_MCAST] = "rdma_join_multicast",
        [RDMA_USER_CM_CMD_LEAVE_MCAST] = "rdma_leave_multicast",
        [RDMA_USER_CM_CMD_MIGRATE_ID] = "rdma_migrate_id",
        [RDMA_USER_CM_CMD_QUERY] = "rdma_cm's query of an id",
        [RDMA_USER_CM_CMD_BIND] = "rdma_bind_addr",
        [RDMA_USER_CM_CMD_RESOLVE_ADDR] = "rdma_resolve_addr",
        [RDMA_USER_CM_CMD_JOIN_MCAST] = "rdma_join_multicast",
        [AV_CM_CMD_WRITE_EVENT] = "rdma_write_cm_event",
    };
    const bool found_nothing =
        command == RDMA_USER_CM_CMD_GET_EVENT && (error == EAGAIN || error == EINTR);
    if (!found_nothing)
        av_log_refusal(NAME_IN(calls, command, "rdma_cm command"), error);
}

static const char *meaning_of_rejection(int status)
{
    if (status == AV_REJ_INVALID_SERVICE_ID)
        return "nobody listens there";
    if (status == AV_REJ_CONSUMER)
        return "the peer's program rejected it, or destroyed its id";
    return status == AV_REJ_TIMEOUT ? "the peer gave up waiting"
                                    : "the status is InfiniBand's reason for a REJ";
}

void av_cm_log_event(const struct av_cm_id *id, enum av_cm_event_kind kind, int status)
{
    static const char *const names[] = {
        [AV_CM_EVENT_ADDR_RESOLVED] = "ADDR_RESOLVED",
        [AV_CM_EVENT_ADDR_ERROR] = "ADDR_ERROR",
        [AV_CM_EVENT_ROUTE_RESOLVED] = "ROUTE_RESOLVED",
        [AV_CM_EVENT_CONNECT_REQUEST] = "CONNECT_REQUEST",
        [AV_CM_EVENT_CONNECT_RESPONSE] = "CONNECT_RESPONSE",
        [AV_CM_EVENT_UNREACHABLE] = "UNREACHABLE",
        [AV_CM_EVENT_REJECTED] = "REJECTED",
        [AV_CM_EVENT_ESTABLISHED] = "ESTABLISHED",
        [AV_CM_EVENT_DISCONNECTED] = "DISCONNECTED",
        [AV_CM_EVENT_MULTICAST_JOIN] = "MULTICAST_JOIN",
        [AV_CM_EVENT_TIMEWAIT_EXIT] = "TIMEWAIT_EXIT",
    };
    const enum av_log_level level = status && kind < AV_CM_EVENT_USER ? AV_LOG_ERROR : AV_LOG_INFO;
    if (!av_logs(level))
        return;
    struct av_reason more = {""};
    if (id->destination.family != AF_UNSPEC)
        av_reason_append(&more, " to %s", av_cm_name_format(&id->destination).text);
    const char *name = NAME_IN(names, kind, "an event");
    av_reason_append(&more, " gets %s", name);
    if (status)
        av_reason_append(&more, " with status %d", status);
    if (level == AV_LOG_ERROR && kind == AV_CM_EVENT_REJECTED)
        av_reason_append(&more, ": %s", meaning_of_rejection(status));
    else if (level == AV_LOG_ERROR && status < 0 && status > INT16_MIN)
        av_reason_append(&more, ": %s", av_error_format(-status).text);
    av_log_limited(level, (uintptr_t)name, "the rdma_cm id from %s%s",
                   av_cm_name_format(&id->source).text, more.text);
}
