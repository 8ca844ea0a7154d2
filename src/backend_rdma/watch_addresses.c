/* The names of ports, and address handles. */
#include "backend_rdma/libraries.h"
#include "backend_rdma/watch.h"
#include "backend_rdma/watched.h"
#include "monitor/monitor.h"

#include <errno.h>

struct av_pool av_real_ahs = AV_POOL(av_real_ahs, struct av_real_ah, NULL);

static struct av_address address_of(const union ibv_gid *gid)
{
    struct av_address address;
    memcpy(address.bytes, gid->raw, sizeof address.bytes);
    return address;
}

struct av_address av_real_gid(struct ibv_context *context, uint8_t port, uint8_t index)
{
    union ibv_gid gid;
    return AV_SYSTEM(ibv_query_gid, context, port, index, &gid) == 0 ? address_of(&gid)
                                                                     : (struct av_address){{0}};
}

/* A RoCE port has no LID, and which GID a QP goes by is up to its address. */
struct av_port_name av_real_port_name(struct ibv_context *context, uint8_t port)
{
    struct ibv_port_attr attr = {0};
    if (AV_SYSTEM(ibv_query_port, context, port, (struct _compat_ibv_port_attr *)&attr) != 0 ||
        attr.link_layer == IBV_LINK_LAYER_ETHERNET)
        return (struct av_port_name){0};
    return (struct av_port_name){av_real_gid(context, port, 0), attr.lid};
}

struct av_port_name av_real_destination(const struct ibv_ah_attr *address)
{
    struct av_port_name name = {.lid = address->dlid};
    if (address->is_global)
        name.gid = address_of(&address->grh.dgid);
    return name;
}

/* NULL unless the handle is to get a record. */
static const struct av_real_context *owner_of_new(const struct ibv_pd *pd, const struct ibv_ah *ah)
{
    const struct av_real_context *owner = av_real_context_of(pd->context);
    return ah && owner && av_own_sheet && !av_record_exists(&av_real_ahs, ah) ? owner : NULL;
}

static void note_handle(const struct av_real_context *owner, struct ibv_pd *pd,
                        const struct ibv_ah *ah, const struct ibv_ah_attr *address)
{
    struct av_real_ah *record = av_record_add(&av_real_ahs, ah, &owner->record);
    if (record) {
        record->peer = av_real_destination(address);
        record->source = address->is_global
                             ? av_real_gid(pd->context, address->port_num, address->grh.sgid_index)
                             : (struct av_address){{0}};
    }
    av_monitor_note_connection();
}

struct ibv_ah *av_real_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct ibv_ah *ah = AV_SYSTEM(ibv_create_ah, pd, attr);
    const int saved_errno = errno;
    const struct av_real_context *owner = owner_of_new(pd, ah);
    if (owner)
        note_handle(owner, pd, ah, attr);
    errno = saved_errno;
    return ah;
}

struct ibv_ah *av_real_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                         uint8_t port)
{
    struct ibv_ah *ah = AV_SYSTEM(ibv_create_ah_from_wc, pd, wc, grh, port);
    const int saved_errno = errno;
    const struct av_real_context *owner = owner_of_new(pd, ah);
    struct ibv_ah_attr address = {0};
    if (owner && AV_SYSTEM(ibv_init_ah_from_wc, pd->context, port, wc, grh, &address) == 0)
        note_handle(owner, pd, ah, &address);
    errno = saved_errno;
    return ah;
}

int av_real_destroy_ah(struct ibv_ah *ah)
{
    struct av_record *record = av_record_claim(&av_real_ahs, ah);
    const int error = AV_SYSTEM(ibv_destroy_ah, ah);
    av_record_settle(&av_real_ahs, record, !error);
    return error;
}
