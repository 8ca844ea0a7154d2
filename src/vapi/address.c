#include "address.h"

#include "result.h"
#include "roce.h"

enum {
    MAX_SERVICE_LEVEL = 15
};

struct vapi_address {
    struct vapi_object object;
    struct vapi_pd *pd;
    struct ibv_ah *verbs; /* changes under the domain's `addresses_lock` */
    VAPI_ud_av_t vector;
};

void av_vapi_address_normalise(VAPI_ud_av_t *address)
{
    if (!address->grh_flag)
        *address = (VAPI_ud_av_t){.sl = address->sl,
                                  .dlid = address->dlid,
                                  .src_path_bits = address->src_path_bits,
                                  .static_rate = address->static_rate,
                                  .port = address->port};
}

bool av_vapi_address_suits(const VAPI_ud_av_t *address, const struct ibv_port_attr *port)
{
    return address->sl <= MAX_SERVICE_LEVEL && address->sgid_index < port->gid_tbl_len;
}

/* `static_rate` stays out: VAPI's is a delay that depends on the link, not a rate. */
struct ibv_ah_attr av_vapi_address_for_device(const VAPI_ud_av_t *address)
{
    struct ibv_ah_attr device = {
        .dlid = address->dlid,
        .sl = address->sl,
        .src_path_bits = address->src_path_bits,
        .port_num = address->port,
        .is_global = address->grh_flag != FALSE,
        .grh.flow_label = address->flow_label,
        .grh.sgid_index = address->sgid_index,
        .grh.hop_limit = address->hop_limit,
        .grh.traffic_class = address->traffic_class,
    };

    memcpy(device.grh.dgid.raw, address->dgid, sizeof address->dgid);
    return device;
}

struct ibv_ah *av_vapi_address_find(const struct vapi_pd *pd, VAPI_ud_av_hndl_t handle)
{
    const struct vapi_address *address =
        av_vapi_enter(pd->object.hca->object.handle, handle, VAPI_KIND_ADDRESS);

    if (!address)
        return NULL;
    struct ibv_ah *verbs = address->pd == pd ? address->verbs : NULL;
    av_vapi_leave(&address->object);
    return verbs;
}

/* Waits for posts that are using the device's handle, and destroys it. */
static void replace_device_handle(struct vapi_address *address, struct ibv_ah *replacement)
{
    struct ibv_ah *old = address->verbs;

    pthread_rwlock_wrlock(&address->pd->addresses_lock);
    address->verbs = replacement;
    pthread_rwlock_unlock(&address->pd->addresses_lock);
    if (old)
        ibv_destroy_ah(old);
}

/* libibverbs can't change an address handle, so each vector gets a new one. */
static VAPI_ret_t point_at(struct vapi_address *address, const VAPI_ud_av_t *given)
{
    if (!given)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "given is NULL");

    VAPI_ud_av_t vector = *given;
    struct ibv_port_attr port;
    av_vapi_address_normalise(&vector);
    VAPI_ret_t result = av_vapi_query_port(address->pd->object.hca, vector.port, &port);
    if (result != VAPI_OK)
        return result;
    if (!av_vapi_address_suits(&vector, &port))
        return AV_VAPI_BECAUSE(
            VAPI_EINVAL_PARAM,
            "sl is %u, and must be at most 15; sgid_index is %u, and must be below %d", vector.sl,
            vector.sgid_index, port.gid_tbl_len);

    struct ibv_ah_attr attr = av_vapi_address_for_device(&vector);
    if (!av_vapi_roce_route(address->pd->object.hca, &attr))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM,
                               "the address vector leads to no RoCE host: give a GID, or a LID of "
                               "the subnet or the hosts file");

    struct ibv_ah *verbs = ibv_create_ah(address->pd->verbs, &attr);
    if (!verbs)
        return av_vapi_failure();
    replace_device_handle(address, verbs);
    address->vector = vector;
    return VAPI_OK;
}

/* Also takes one that is only partly made. */
static VAPI_ret_t destroy_address(struct vapi_address *address)
{
    /* First, since a post that has checked the handle looks it up again. */
    replace_device_handle(address, NULL);
    if (address->object.handle)
        av_vapi_remove(&address->object);
    address->pd->users--;
    free(address);
    return VAPI_OK;
}

static VAPI_ret_t create_address(struct vapi_pd *pd, const VAPI_ud_av_t *vector,
                                 VAPI_ud_av_hndl_t *handle)
{
    if (!handle)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "handle is NULL");

    struct vapi_address *address = calloc(1, sizeof *address);
    if (!address)
        return VAPI_EAGAIN;
    address->pd = pd;
    pd->users++;

    VAPI_ret_t result = point_at(address, vector);
    if (result == VAPI_OK)
        result = av_vapi_add(&address->object, VAPI_KIND_ADDRESS, pd->object.hca);
    if (result == VAPI_OK)
        *handle = address->object.handle;
    else
        destroy_address(address);
    return result;
}

static VAPI_ret_t query_address(const struct vapi_address *address, VAPI_ud_av_t *vector)
{
    if (!vector)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "vector is NULL");
    *vector = address->vector;
    return VAPI_OK;
}

VAPI_ret_t VAPI_create_addr_hndl(VAPI_hca_hndl_t hca, VAPI_pd_hndl_t pd, VAPI_ud_av_t *address,
                                 VAPI_ud_av_hndl_t *av)
{
    av_vapi_control_lock();
    struct vapi_pd *domain = av_vapi_find(hca, pd, VAPI_KIND_PD);
    VAPI_ret_t result =
        domain ? create_address(domain, address, av) : av_vapi_refuse(hca, VAPI_EINVAL_PD_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_modify_addr_hndl(VAPI_hca_hndl_t hca, VAPI_ud_av_hndl_t av, VAPI_ud_av_t *address)
{
    av_vapi_control_lock();
    struct vapi_address *found = av_vapi_find(hca, av, VAPI_KIND_ADDRESS);
    VAPI_ret_t result = found ? point_at(found, address) : av_vapi_refuse(hca, VAPI_EINVAL_AV_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_addr_hndl(VAPI_hca_hndl_t hca, VAPI_ud_av_hndl_t av, VAPI_ud_av_t *address)
{
    av_vapi_control_lock();
    const struct vapi_address *found = av_vapi_find(hca, av, VAPI_KIND_ADDRESS);
    VAPI_ret_t result =
        found ? query_address(found, address) : av_vapi_refuse(hca, VAPI_EINVAL_AV_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_destroy_addr_hndl(VAPI_hca_hndl_t hca, VAPI_ud_av_hndl_t av)
{
    av_vapi_control_lock();
    struct vapi_address *found = av_vapi_find(hca, av, VAPI_KIND_ADDRESS);
    VAPI_ret_t result = found ? destroy_address(found) : av_vapi_refuse(hca, VAPI_EINVAL_AV_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
