#include "cm/id.h"

#include "cm/explain.h"
#include "cm/kernel.h"
#include "cm/mailbox.h"
#include "cm/qp1.h"
#include "core/limits.h"
#include "core/system.h"

#include <infiniband/verbs.h>
#include <stdlib.h>

enum {
    /* librdmacm keeps an array that is indexed by handle. */
    FEW_HANDLES = 1024,
    UDP_QKEY = 0x01234567,
    IPOIB_QKEY = 0x0b1b,
    /* 0.5 s, as the kernel gives RoCE. */
    DEFAULT_ACK_TIMEOUT = 17,
    LONGEST_ACK_TIMEOUT = 31,
    PSN_MASK = 0xffffff,
};

void av_cm_give_handle(struct av_table *table, struct av_table_entry *entry, uint32_t *next)
{
    uint32_t handle;
    do {
        handle = *next < FEW_HANDLES + 2 * table->count ? *next : 0;
        *next = handle + 1;
    } while (av_table_first(table, handle));
    av_table_add(table, entry, handle);
}

struct av_cm_id *av_cm_id_create(uint16_t space, uint8_t qp_type)
{
    struct av_cm_agent *agent = av_cm_agent();
    struct av_cm_id *id = calloc(1, sizeof *id);
    if (!id)
        return NULL;
    id->sign = AV_CM_NO_FILE;
    id->space = space;
    id->qp_type = qp_type;
    id->psn = av_random() & PSN_MASK;
    id->path = (struct av_cm_path){.local_gid = agent->node->host.address,
                                   .local_lid = av_cm_uses_qp1() ? AV_CM_PERMISSIVE_LID
                                                                 : agent->node->host.lid,
                                   .pkey = AV_DEFAULT_PKEY,
                                   .mtu = av_node_mtu(agent->node),
                                   .rate = IBV_RATE_40_GBPS,
                                   .hop_limit = AV_CM_HOP_LIMIT,
                                   .ack_timeout = DEFAULT_ACK_TIMEOUT};
    av_list_init(&id->in_channel);
    av_list_init(&id->events);
    av_list_init(&id->groups);
    av_timer_init(&id->resolution, NULL);
    av_cm_give_handle(&agent->ids, &id->by_handle, &agent->next_id_handle);
    return id;
}

/* All but its events, which a request that is still in the queue can't have. */
static void dismantle(struct av_cm_id *id)
{
    struct av_cm_agent *agent = av_cm_agent();
    AV_LIST_EACH (node, &id->groups)
        av_cm_leave(AV_CONTAINER(node, struct av_cm_group, in_id));
    av_cm_twin_destroy(id);
    if (id->connection)
        av_cm_release(id->connection, av_clock());
    if (id->door)
        av_cm_door_close(id->door);
    av_cm_file_close(&id->sign);
    av_cm_inquiry_end(&id->inquiry);
    av_timer_cancel(&agent->timers, &id->resolution);
    av_cm_unbind(&id->binding);
    av_list_remove(&id->in_channel);
    av_table_remove(&agent->ids, &id->by_handle);
    free(id);
}

void av_cm_id_destroy(struct av_cm_id *id)
{
    AV_LIST_EACH (node, &id->events) {
        struct av_cm_event *event = AV_CONTAINER(node, struct av_cm_event, in_id);
        if (event->child)
            dismantle(event->child);
        av_cm_event_destroy(event);
    }
    dismantle(id);
}

int av_cm_id_find(const struct av_cm_channel *channel, uint32_t handle, struct av_cm_id **found)
{
    struct av_table_entry *entry = av_table_first(&av_cm_agent()->ids, handle);
    if (!entry)
        return AV_BECAUSE(ENOENT, "no id has the handle %u", handle);
    *found = AV_CONTAINER(entry, struct av_cm_id, by_handle);
    return (*found)->channel == channel ? 0 : AV_BECAUSE(EINVAL, "the id is another channel's");
}

void av_cm_id_move(struct av_cm_id *id, struct av_cm_channel *channel)
{
    id->channel = channel;
    av_list_remove(&id->in_channel);
    av_list_append(&channel->ids, &id->in_channel);
    AV_LIST_EACH (node, &id->events) {
        struct av_cm_event *event = AV_CONTAINER(node, struct av_cm_event, in_id);
        av_list_remove(&event->in_channel);
        av_list_append(&channel->events, &event->in_channel);
        av_cm_channel_ring(channel);
    }
}

bool av_cm_id_is_datagram(const struct av_cm_id *id)
{
    return id->qp_type == IBV_QPT_UD;
}

uint32_t av_cm_id_qkey(const struct av_cm_id *id)
{
    if (id->qkey)
        return id->qkey;
    return id->space == RDMA_PS_IPOIB ? IPOIB_QKEY : UDP_QKEY;
}

static int set_path(struct av_cm_id *id, const void *value, uint32_t length)
{
    struct ib_path_rec_data data;
    if (id->state != AV_CM_ID_ADDR_RESOLVED)
        return av_cm_refuse_in_state(id, "ADDR_RESOLVED just before");
    if (length % sizeof data != 0)
        return AV_BECAUSE(EINVAL, "optlen is %u, and a path has %zu bytes", length, sizeof data);
    for (uint32_t at = 0; at < length; at += sizeof data) {
        memcpy(&data, (const char *)value + at, sizeof data);
        if (av_cm_read_path(&id->path, &data))
            return av_cm_id_resolve_route(id);
    }
    return AV_BECAUSE(EINVAL, "none of the paths is a connection's primary one");
}

static int set_flag(struct av_cm_id *id, uint32_t name, bool is_on)
{
    const bool is_idle = id->state == AV_CM_ID_IDLE;
    if (name == RDMA_OPTION_ID_REUSEADDR) {
        if (!is_idle && (!is_on || id->state == AV_CM_ID_LISTENING))
            return av_cm_refuse_in_state(id, "one that is not yet bound");
        id->binding.is_shareable = id->reuses_address = is_on;
        return 0;
    }
    if (!is_idle && id->state != AV_CM_ID_BOUND)
        return av_cm_refuse_in_state(id, "one that is no more than bound");
    id->has_family_option = true;
    id->binding.is_one_family = is_on;
    return 0;
}

static int set_byte(struct av_cm_id *id, uint32_t name, uint8_t value)
{
    if (name == RDMA_OPTION_ID_TOS) {
        id->path.traffic_class = value;
        return 0;
    }
    if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_XRC_SEND)
        return AV_BECAUSE(EINVAL, "only an id for RC or XRC has an ACK timeout");
    if (av_check_range("the ACK timeout", value, 0, LONGEST_ACK_TIMEOUT))
        return -EINVAL;
    id->has_ack_timeout = true;
    id->ack_timeout = value;
    return 0;
}

int av_cm_id_set_option(struct av_cm_id *id, uint32_t level, uint32_t name, const void *value,
                        uint32_t length)
{
    if (level == RDMA_OPTION_IB && name == RDMA_OPTION_IB_PATH)
        return set_path(id, value, length);
    if (level != RDMA_OPTION_ID || name > RDMA_OPTION_ID_ACK_TIMEOUT)
        return AV_BECAUSE(ENOSYS, "there is no option %u at level %u", name, level);
    if (name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT)
        return av_check_range("optlen", length, 1, 1) ? -EINVAL
                                                      : set_byte(id, name, *(const uint8_t *)value);
    int flag;
    if (av_check_range("optlen", length, sizeof flag, sizeof flag))
        return -EINVAL;
    memcpy(&flag, value, sizeof flag);
    return set_flag(id, name, flag != 0);
}
