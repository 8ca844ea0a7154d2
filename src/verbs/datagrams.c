/* Address handles and multicast. */
#include "backend_rdma/watch.h"
#include "core/address_handle.h"
#include "core/explain.h"
#include "core/multicast.h"
#include "verbs/owner.h"
#include "verbs/refusal.h"

#include <netinet/ip.h>

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    if (av_is_real(pd->context))
        return av_real_create_ah(pd, attr);
    if (av_inject_refuses(AV_CALL_CREATE_AH))
        return NULL;
    struct av_ah *ah;
    const int error = av_ah_create(av_pd_of(pd), attr, &ah);
    return error ? av_refuse_with_null(-error) : &ah->verbs;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    if (av_is_real(ah->context))
        return av_real_destroy_ah(ah);
    if (av_inject_refuses(AV_CALL_DESTROY_AH))
        return errno;
    av_ah_destroy(av_ah_of(ah));
    return 0;
}

/* RoCEv2 over IPv4 puts that header at the end of a GRH's room. */
static struct ibv_grh read_grh(const struct av_node *node, const struct ibv_grh *received)
{
    struct ibv_grh grh; /* a receive buffer may lie anywhere */
    struct iphdr ip;
    memcpy(&grh, (const void *)received, sizeof grh);
    memcpy(&ip, (const uint8_t *)&grh + sizeof grh - sizeof ip, sizeof ip);
    if (av_node_packets(node) && grh.version_tclass_flow == 0 && ip.version == 4) {
        grh.version_tclass_flow = htobe32((uint32_t)ip.tos << AV_GRH_CLASS_SHIFT);
        memcpy(grh.sgid.raw, av_address_from_ipv4(ip.saddr).bytes, sizeof grh.sgid.raw);
    }
    return grh;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
                        struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_init_ah_from_wc, context, port_num, wc, grh, ah_attr);
    const bool is_global = wc->wc_flags & IBV_WC_GRH;
    if (av_check_range("port_num", port_num, AV_PORT_NUMBER, AV_PORT_NUMBER))
        return av_refuse_with_minus_one(EINVAL);
    if (is_global && !grh)
        return av_refuse_with_minus_one(
            AV_WHY(EINVAL, "the completion has IBV_WC_GRH, and grh is NULL"));
    *ah_attr = (struct ibv_ah_attr){
        .dlid = wc->slid, .sl = wc->sl, .is_global = is_global, .port_num = port_num};
    if (is_global) {
        const struct ibv_grh header = read_grh(av_context_of(context)->node, grh);
        const uint32_t flow = be32toh(header.version_tclass_flow);
        ah_attr->grh = (struct ibv_global_route){
            .dgid = header.sgid,
            .flow_label = flow & AV_GRH_FLOW_MASK,
            .hop_limit = UINT8_MAX,
            .traffic_class = (uint8_t)(flow >> AV_GRH_CLASS_SHIFT),
        };
    }
    return 0;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                     uint8_t port_num)
{
    if (av_is_real(pd->context))
        return av_real_create_ah_from_wc(pd, wc, grh, port_num);
    struct ibv_ah_attr attr;
    return ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attr) ? NULL
                                                                      : ibv_create_ah(pd, &attr);
}

static struct av_address group_of(const union ibv_gid *gid)
{
    struct av_address group;
    memcpy(group.bytes, gid->raw, sizeof group.bytes);
    return group;
}

static int explain_membership(int error, const struct ibv_qp *qp, const struct av_address *group,
                              bool attaches)
{
    if (error == -ENOMEM)
        return AV_BECAUSE(ENOMEM, "out of memory, or past %d groups, or %d QPs in one",
                          AV_MAX_GROUPS, AV_MAX_GROUP_MEMBERS);
    if (error != -EINVAL)
        return error;
    if (!av_address_is_group(group))
        return AV_BECAUSE(EINVAL, "%s is no multicast GID", av_address_format(group).text);
    if (attaches)
        return AV_BECAUSE(EINVAL, "QP %#x is of type %s, not UD", qp->qp_num,
                          av_qp_type_name(qp->qp_type));
    return AV_BECAUSE(EINVAL, "QP %#x is not attached to %s", qp->qp_num,
                      av_address_format(group).text);
}

/* The GID alone names a group. */
int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    if (av_is_real(qp->context))
        return AV_SYSTEM(ibv_attach_mcast, qp, gid, lid);
    if (av_inject_refuses(AV_CALL_ATTACH_MCAST))
        return errno;
    const struct av_address group = group_of(gid);
    const int error = av_multicast_attach(av_qp_of(qp), &group);
    return av_result_as_errno(explain_membership(error, qp, &group, true));
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    if (av_is_real(qp->context))
        return AV_SYSTEM(ibv_detach_mcast, qp, gid, lid);
    const struct av_address group = group_of(gid);
    const int error = av_multicast_detach(av_qp_of(qp), &group);
    return av_result_as_errno(explain_membership(error, qp, &group, false));
}
