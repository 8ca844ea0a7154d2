/* A QP's multicast groups. VAPI names a group by its GID alone, and libibverbs also by a LID. */
#include "qp.h"
#include "result.h"

struct vapi_group {
    struct vapi_group *next;
    union ibv_gid gid;
    uint16_t lid;
};

/* The link that points to the group, or to NULL if the QP is not in it. */
static struct vapi_group **link_to(struct vapi_qp *qp, const IB_gid_t gid)
{
    struct vapi_group **link = &qp->groups;

    while (*link && memcmp((*link)->gid.raw, gid, sizeof(IB_gid_t)) != 0)
        link = &(*link)->next;
    return link;
}

static VAPI_ret_t check_request(VAPI_hca_hndl_t hca, const struct vapi_qp *qp, const IB_gid_t gid)
{
    if (!qp)
        return av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL);
    if (qp->init.ts_type != VAPI_TS_UD)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_SERVICE_TYPE, "QP %#x is not of type VAPI_TS_UD",
                               qp->number);
    return gid && IB_VALID_MULTICAST_GID(gid) ? VAPI_OK : VAPI_EINVAL_MCG_GID;
}

static VAPI_ret_t attach(struct vapi_qp *qp, const IB_gid_t gid, IB_lid_t lid)
{
    struct vapi_group **link = link_to(qp, gid);

    if (*link)
        return VAPI_OK;

    struct vapi_group *group = calloc(1, sizeof *group);
    if (!group)
        return VAPI_EAGAIN;
    memcpy(group->gid.raw, gid, sizeof group->gid.raw);
    group->lid = lid >= MIN_MC_LID && lid <= MAX_MC_LID ? lid : MIN_MC_LID;

    int error = ibv_attach_mcast(qp->verbs, &group->gid, group->lid);
    if (error)
        free(group);
    else
        *link = group;
    return av_vapi_result(error);
}

static VAPI_ret_t detach(struct vapi_qp *qp, const IB_gid_t gid)
{
    struct vapi_group **link = link_to(qp, gid);
    struct vapi_group *group = *link;

    if (!group)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_MCG_GID, "the QP is not attached to that group");

    int error = ibv_detach_mcast(qp->verbs, &group->gid, group->lid);
    if (!error) {
        *link = group->next;
        free(group);
    }
    return av_vapi_result(error);
}

VAPI_ret_t VAPI_attach_to_multicast(VAPI_hca_hndl_t hca, IB_gid_t gid, VAPI_qp_hndl_t qp,
                                    IB_lid_t lid)
{
    av_vapi_control_lock();
    struct vapi_qp *found = av_vapi_find(hca, qp, VAPI_KIND_QP);
    VAPI_ret_t result = check_request(hca, found, gid);
    if (found && result == VAPI_OK)
        result = attach(found, gid, lid);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_detach_from_multicast(VAPI_hca_hndl_t hca, IB_gid_t gid, VAPI_qp_hndl_t qp,
                                      IB_lid_t lid)
{
    (void)lid;
    av_vapi_control_lock();
    struct vapi_qp *found = av_vapi_find(hca, qp, VAPI_KIND_QP);
    VAPI_ret_t result = check_request(hca, found, gid);
    if (found && result == VAPI_OK)
        result = detach(found, gid);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
