#include "cm/command.h"

#include "cm/device_file.h"
#include "cm/explain.h"
#include "cm/kernel.h"
#include "core/numbers.h"
#include "core/system.h"

#include <infiniband/verbs.h>

#define LEAST_ADDRESS_RESPONSE offsetof(struct rdma_ucm_query_addr_resp, ibdev_index)

static int respond(struct av_cm_command *command, const void *response, size_t size)
{
    memcpy(command->response, response, AV_MIN(size, command->response_room));
    return 0;
}

static int respond_with_number(struct av_cm_command *command, uint32_t number)
{
    return respond(command, &number, sizeof number);
}

/* Of a socket address, or 0 for an unknown family. */
static uint16_t size_of(const void *address)
{
    sa_family_t family;
    memcpy(&family, address, sizeof family);
    return av_cm_name_bytes(family);
}

static bool has_size(const void *address, uint16_t size)
{
    return size != 0 && size == size_of(address);
}

/* The first commands had no room for an AF_IB address. */
static bool is_ip(const struct sockaddr_in6 *address)
{
    return address->sin6_family == AF_INET || address->sin6_family == AF_INET6;
}

static int refuse_address(void)
{
    return AV_BECAUSE(
        EINVAL, "an address has an unknown family or another's size, or a reserved field is set");
}

static int create_id(struct av_cm_command *command)
{
    const uint16_t space = command->in.create.ps;
    uint8_t qp_type = command->in.create.qp_type;
    if (space == RDMA_PS_TCP)
        qp_type = IBV_QPT_RC;
    else if (space == RDMA_PS_UDP || space == RDMA_PS_IPOIB)
        qp_type = IBV_QPT_UD;
    else if (space != RDMA_PS_IB)
        return AV_BECAUSE(EINVAL, "there is no port space %#x", space);
    struct av_cm_id *id = av_cm_id_create(space, qp_type);
    if (!id)
        return -ENOMEM;
    id->uid = command->in.create.uid;
    av_cm_id_move(id, command->channel);
    return respond_with_number(command, av_cm_id_handle(id));
}

static int destroy_id(struct av_cm_command *command)
{
    (void)respond_with_number(command, command->id->events_reported);
    av_cm_id_destroy(command->id);
    av_cm_channel_hush(command->channel, command->fd);
    return 0;
}

static int bind_ip(struct av_cm_command *command)
{
    const struct sockaddr_in6 *address = &command->in.bind_ip.addr;
    return is_ip(address) ? av_cm_id_bind(command->id, address) : refuse_address();
}

static int bind_any(struct av_cm_command *command)
{
    const struct rdma_ucm_bind *in = &command->in.bind;
    if (in->reserved || !has_size(&in->addr, in->addr_size))
        return refuse_address();
    return av_cm_id_bind(command->id, &in->addr);
}

static int resolve_ip(struct av_cm_command *command)
{
    const struct rdma_ucm_resolve_ip *in = &command->in.resolve_ip;
    if ((in->src_addr.sin6_family && !is_ip(&in->src_addr)) || !is_ip(&in->dst_addr))
        return refuse_address();
    return av_cm_id_resolve(command->id, &in->src_addr, &in->dst_addr, in->timeout_ms);
}

static int resolve_any(struct av_cm_command *command)
{
    const struct rdma_ucm_resolve_addr *in = &command->in.resolve;
    if (in->reserved || (in->src_size && !has_size(&in->src_addr, in->src_size)) ||
        !has_size(&in->dst_addr, in->dst_size))
        return refuse_address();
    return av_cm_id_resolve(command->id, &in->src_addr, &in->dst_addr, in->timeout_ms);
}

static int resolve_route(struct av_cm_command *command)
{
    return av_cm_id_resolve_route(command->id);
}

static int query_route(struct av_cm_command *command)
{
    struct rdma_ucm_query_route_resp response = {0};
    av_cm_describe_route(command->id, &response);
    return respond(command, &response, sizeof response);
}

static int query_path(struct av_cm_command *command)
{
    const struct rdma_ucm_query_path_resp header = {.num_paths = command->id->has_path};
    struct ib_path_rec_data data;
    av_cm_describe_path(command->id, &data);
    if (header.num_paths && command->response_room >= sizeof header + sizeof data)
        memcpy((char *)command->response + sizeof header, &data, sizeof data);
    return respond(command, &header, sizeof header);
}

static int query(struct av_cm_command *command)
{
    const uint32_t option = command->in.query.option;
    if (option == RDMA_USER_CM_QUERY_PATH)
        return query_path(command);
    if (option > RDMA_USER_CM_QUERY_GID)
        return AV_BECAUSE(ENOSYS, "there is no query %u", option);
    if (command->response_room < LEAST_ADDRESS_RESPONSE)
        return AV_BECAUSE(ENOSPC, "%zu bytes are too few for the response", command->response_room);
    struct rdma_ucm_query_addr_resp response = {0};
    if (option == RDMA_USER_CM_QUERY_ADDR)
        av_cm_describe_addresses(command->id, &response);
    else
        av_cm_describe_gids(command->id, &response);
    return respond(command, &response, sizeof response);
}

static int connect_id(struct av_cm_command *command)
{
    return av_cm_id_connect(command->id, &command->in.connect);
}

static int listen_on_id(struct av_cm_command *command)
{
    return av_cm_id_listen(command->id, command->in.listen.backlog);
}

static int accept_id(struct av_cm_command *command)
{
    return av_cm_id_accept(command->id, &command->in.accept);
}

static int reject_id(struct av_cm_command *command)
{
    return av_cm_id_reject(command->id, &command->in.reject);
}

static int disconnect_id(struct av_cm_command *command)
{
    if (!command->id->connection)
        return av_cm_refuse_in_state(command->id, "a connection");
    av_cm_disconnect(command->id->connection, av_clock());
    return 0;
}

static int notify(struct av_cm_command *command)
{
    if (!command->id->connection)
        return av_cm_refuse_in_state(command->id, "a connection");
    if (command->in.notify.event != IBV_EVENT_COMM_EST)
        return AV_BECAUSE(EINVAL, "the event is %u, not IBV_EVENT_COMM_EST",
                          command->in.notify.event);
    return av_cm_assume_established(command->id->connection, av_clock());
}

static int describe_qp(struct av_cm_command *command)
{
    struct ib_uverbs_qp_attr attr = {0};
    const int error = av_cm_describe_qp(command->id, command->in.qp.qp_state, &attr);
    return error ? error : respond(command, &attr, sizeof attr);
}

static int get_event(struct av_cm_command *command)
{
    struct av_cm_channel *channel = command->channel;
    int error = -EAGAIN;
    if (!av_list_is_empty(&channel->events)) {
        struct av_cm_event *event =
            AV_CONTAINER(channel->events.next, struct av_cm_event, in_channel);
        event->id->events_reported++;
        if (event->group)
            event->group->events_reported++;
        if (event->child) {
            event->id->waiting_requests--;
            av_cm_id_move(event->child, channel);
        }
        error = respond(command, &event->response, sizeof event->response);
        av_cm_event_destroy(event);
    }
    av_cm_channel_hush(channel, command->fd);
    return error;
}

static int set_option(struct av_cm_command *command)
{
    const struct rdma_ucm_set_option *in = &command->in.option;
    if (in->optlen && !in->optval)
        return AV_BECAUSE(EFAULT, "optval is NULL");
    return av_cm_id_set_option(command->id, in->level, in->optname,
                               (const void *)(uintptr_t)in->optval, in->optlen);
}

static int join(struct av_cm_command *command, const void *address, uint64_t uid)
{
    uint32_t handle;
    const int error = av_cm_join(command->id, address, uid, &handle);
    return error ? error : respond_with_number(command, handle);
}

static int join_ip(struct av_cm_command *command)
{
    const struct rdma_ucm_join_ip_mcast *in = &command->in.join_ip;
    return is_ip(&in->addr) ? join(command, &in->addr, in->uid) : refuse_address();
}

static int join_any(struct av_cm_command *command)
{
    const struct rdma_ucm_join_mcast *in = &command->in.join;
    if (!has_size(&in->addr, in->addr_size) || in->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
        return refuse_address();
    return join(command, &in->addr, in->uid);
}

static int leave(struct av_cm_command *command)
{
    struct av_table_entry *entry = av_table_first(&av_cm_agent()->groups, command->in.destroy.id);
    if (!entry)
        return AV_BECAUSE(ENOENT, "no group has the handle %u", command->in.destroy.id);
    struct av_cm_group *group = AV_CONTAINER(entry, struct av_cm_group, by_handle);
    if (group->id->channel != command->channel)
        return AV_BECAUSE(EINVAL, "the group is another channel's");
    const int error = group->id->state == AV_CM_ID_KERNELS ? av_cm_twin_leave(group) : 0;
    if (error)
        return error;
    (void)respond_with_number(command, group->events_reported);
    av_cm_leave(group);
    av_cm_channel_hush(command->channel, command->fd);
    return 0;
}

/* Written to the new channel. */
static int migrate(struct av_cm_command *command)
{
    const int old_fd = (int)command->in.migrate.fd;
    struct av_cm_channel *old = av_cm_owns(old_fd) ? av_cm_channel_of(old_fd) : NULL;
    struct av_cm_id *id;
    const int error = old ? av_cm_id_find(old, command->in.migrate.id, &id)
                          : AV_BECAUSE(EINVAL, "descriptor %d is no channel of ours", old_fd);
    if (error)
        return error;
    av_cm_id_move(id, command->channel);
    av_cm_channel_hush(old, old_fd);
    return respond_with_number(command, id->events_reported);
}

static int write_event(struct av_cm_command *command)
{
    const struct av_cm_write_event *in = &command->in.event;
    if ((in->event != AV_CM_EVENT_USER && in->event != AV_CM_EVENT_INTERNAL) ||
        command->id->awaits_accept)
        return AV_BECAUSE(EINVAL,
                          "event %u is not a program's to write, or the id has not accepted yet",
                          in->event);
    struct av_cm_event *event = av_cm_post(command->id, in->event, (int)in->status);
    if (!event)
        return -ENOMEM;
    memcpy(&event->response.param, &in->argument, sizeof in->argument);
    return 0;
}

#define SIZE(type) sizeof(struct rdma_ucm_##type)
#define UP_TO(type, member) offsetof(struct rdma_ucm_##type, member)
#define TAKES(type) .least_bytes = SIZE(type)
#define NAMES_ID(type) .names_id = true, .id_at = UP_TO(type, id)
#define ON_ID(type) TAKES(type), NAMES_ID(type)
#define GIVES(type, bytes) .response_at = UP_TO(type, response), .least_response_bytes = (bytes)

static const struct av_cm_command_kind kinds[] = {
    [RDMA_USER_CM_CMD_CREATE_ID] = {create_id, TAKES(create_id),
                                    GIVES(create_id, SIZE(create_id_resp))},
    [RDMA_USER_CM_CMD_DESTROY_ID] = {destroy_id, ON_ID(destroy_id), .is_never_kernels = true,
                                     GIVES(destroy_id, SIZE(destroy_id_resp))},
    [RDMA_USER_CM_CMD_BIND_IP] = {bind_ip, ON_ID(bind_ip)},
    [RDMA_USER_CM_CMD_RESOLVE_IP] = {resolve_ip, ON_ID(resolve_ip)},
    [RDMA_USER_CM_CMD_RESOLVE_ROUTE] = {resolve_route, ON_ID(resolve_route)},
    [RDMA_USER_CM_CMD_QUERY_ROUTE] = {query_route, ON_ID(query),
                                      GIVES(query, UP_TO(query_route_resp, ibdev_index))},
    [RDMA_USER_CM_CMD_CONNECT] = {connect_id, UP_TO(connect, reserved), NAMES_ID(connect)},
    [RDMA_USER_CM_CMD_LISTEN] = {listen_on_id, ON_ID(listen)},
    [RDMA_USER_CM_CMD_ACCEPT] = {accept_id, UP_TO(accept, reserved), NAMES_ID(accept)},
    [RDMA_USER_CM_CMD_REJECT] = {reject_id, ON_ID(reject)},
    [RDMA_USER_CM_CMD_DISCONNECT] = {disconnect_id, ON_ID(disconnect)},
    [RDMA_USER_CM_CMD_INIT_QP_ATTR] = {describe_qp, ON_ID(init_qp_attr),
                                       GIVES(init_qp_attr, sizeof(struct ib_uverbs_qp_attr))},
    [RDMA_USER_CM_CMD_GET_EVENT] = {get_event, TAKES(get_event),
                                    GIVES(get_event, UP_TO(event_resp, reserved))},
    [RDMA_USER_CM_CMD_SET_OPTION] = {set_option, ON_ID(set_option)},
    [RDMA_USER_CM_CMD_NOTIFY] = {notify, ON_ID(notify)},
    [RDMA_USER_CM_CMD_JOIN_IP_MCAST] = {join_ip, ON_ID(join_ip_mcast),
                                        GIVES(join_ip_mcast, SIZE(create_id_resp))},
    [RDMA_USER_CM_CMD_LEAVE_MCAST] = {leave, TAKES(destroy_id),
                                      GIVES(destroy_id, SIZE(destroy_id_resp))},
    [RDMA_USER_CM_CMD_MIGRATE_ID] = {migrate, TAKES(migrate_id),
                                     GIVES(migrate_id, SIZE(migrate_resp))},
    [RDMA_USER_CM_CMD_QUERY] = {query, ON_ID(query), GIVES(query, SIZE(query_path_resp))},
    [RDMA_USER_CM_CMD_BIND] = {bind_any, ON_ID(bind)},
    [RDMA_USER_CM_CMD_RESOLVE_ADDR] = {resolve_any, ON_ID(resolve_addr)},
    [RDMA_USER_CM_CMD_JOIN_MCAST] = {join_any, ON_ID(join_mcast),
                                     GIVES(join_mcast, SIZE(create_id_resp))},
    [AV_CM_CMD_WRITE_EVENT] = {write_event, sizeof(struct av_cm_write_event), .names_id = true,
                               .is_never_kernels = true},
};

const struct av_cm_command_kind *av_cm_command_kind(uint32_t number)
{
    return number < sizeof kinds / sizeof kinds[0] ? &kinds[number] : NULL;
}
