/* Multicast. There is no subnet administrator to ask, so a join only works out the group's names;
 * librdmacm then attaches the QP. */
#include "cm/explain.h"
#include "cm/id.h"
#include "core/numbers.h"
#include "core/system.h"

#include <stdlib.h>

enum {
    MULTICAST_QP = 0xffffff,
    FIRST_MLID = 0xc000,
    MLIDS = 0x3fff,
    IPV4_SIGNATURE = 0x40,
    IPV6_SIGNATURE = 0x60,
    ASSIGNED_SIGNATURE = 0xa0,
    GROUP_AT = 6,
};

static struct av_address mgid_with(uint8_t signature, const struct av_address *group)
{
    struct av_address mgid = {{0xff, 0x12, signature, 0x1b, 0xff, 0xff}};
    memcpy(&mgid.bytes[GROUP_AT], &group->bytes[GROUP_AT], sizeof mgid.bytes - GROUP_AT);
    return mgid;
}

static bool is_assigned(const struct av_address *address)
{
    return address->bytes[0] == 0xff && address->bytes[1] >> 4 == 1 &&
           address->bytes[2] == ASSIGNED_SIGNATURE && address->bytes[3] == 0x1b;
}

/* IP groups map as in RFC 4391. The wildcard asks for a new group. */
static struct av_address mgid_of(const struct av_cm_name *name)
{
    struct av_address group = {{0}};
    if (av_cm_is_wildcard(&name->address)) {
        av_put64(&group.bytes[8], av_random());
        return mgid_with(ASSIGNED_SIGNATURE, &group);
    }
    if (name->family == AF_IB || is_assigned(&name->address))
        return name->address;
    if (name->family == AF_INET6)
        return mgid_with(IPV6_SIGNATURE, &name->address);
    av_put32(&group.bytes[AV_IPV4_OFFSET], ntohl(av_address_ipv4(&name->address)) & 0x0fffffff);
    return mgid_with(IPV4_SIGNATURE, &group);
}

struct av_cm_group *av_cm_group_create(struct av_cm_id *id)
{
    struct av_cm_agent *agent = av_cm_agent();
    struct av_cm_group *group = calloc(1, sizeof *group);
    if (!group)
        return NULL;
    group->id = id;
    av_list_init(&group->in_id);
    av_list_append(&id->groups, &group->in_id);
    av_cm_give_handle(&agent->groups, &group->by_handle, &agent->next_group_handle);
    return group;
}

int av_cm_join(struct av_cm_id *id, const void *address, uint64_t uid, uint32_t *handle)
{
    struct av_cm_name name;
    (void)av_cm_name_read(&name, address, id->space); /* a group has no service id */
    struct av_cm_path path = id->path;
    path.remote_gid = mgid_of(&name);
    path.remote_lid = FIRST_MLID + ntohl(av_address_ipv4(&path.remote_gid)) % MLIDS;
    if (!av_cm_id_is_datagram(id))
        return AV_BECAUSE(EINVAL, "only an id for UD can join a group");
    if (!av_address_is_group(&path.remote_gid))
        return AV_BECAUSE(EINVAL, "%s is no multicast address",
                          av_address_format(&name.address).text);
    if (!id->has_device || (id->state != AV_CM_ID_BOUND && id->state != AV_CM_ID_ADDR_RESOLVED))
        return av_cm_refuse_in_state(id, "one that is bound or resolved to the device");
    struct av_cm_group *group = av_cm_group_create(id);
    struct av_cm_event *event = group ? av_cm_post(id, AV_CM_EVENT_MULTICAST_JOIN, 0) : NULL;
    if (!event) {
        if (group)
            av_cm_leave(group);
        return -ENOMEM;
    }
    event->group = group;
    event->response.uid = uid;
    event->response.id = *handle = (uint32_t)group->by_handle.key;
    event->response.param.ud.qp_num = MULTICAST_QP;
    event->response.param.ud.qkey = av_cm_id_qkey(id);
    event->response.param.ud.ah_attr = av_cm_describe_way(&path);
    return 0;
}

void av_cm_leave(struct av_cm_group *group)
{
    AV_LIST_EACH (node, &group->id->events) {
        struct av_cm_event *event = AV_CONTAINER(node, struct av_cm_event, in_id);
        if (event->group == group)
            av_cm_event_destroy(event);
    }
    if (group->has_twin)
        av_table_remove(&av_cm_agent()->twin_groups, &group->by_twins_handle);
    av_list_remove(&group->in_id);
    av_table_remove(&av_cm_agent()->groups, &group->by_handle);
    free(group);
}
