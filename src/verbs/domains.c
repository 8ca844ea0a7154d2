/* Protection, parent, thread and XRC domains. */
#include "core/xrc.h"
#include "verbs/operations.h"
#include "verbs/owner.h"
#include "verbs/refusal.h"

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_alloc_pd, context);
    if (av_inject_refuses(AV_CALL_ALLOC_PD))
        return NULL;
    struct av_pd *pd;
    const int error = av_pd_create(av_context_of(context), &pd);
    return error ? av_refuse_with_null(-error) : &pd->verbs;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    if (av_is_real(pd->context))
        return AV_SYSTEM(ibv_dealloc_pd, pd);
    if (av_inject_refuses(AV_CALL_DEALLOC_PD))
        return errno;
    return av_result_as_errno(av_pd_destroy(av_pd_of(pd)));
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
                                          struct ibv_parent_domain_init_attr *attr)
{
    if (av_inject_refuses(AV_CALL_ALLOC_PD))
        return NULL;
    struct av_pd *pd;
    const int error = av_pd_create_parent(av_context_of(context), attr, &pd);
    return error ? av_refuse_with_null(-error) : &pd->verbs;
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
    if (av_inject_refuses(AV_CALL_ALLOC_TD))
        return NULL;
    struct av_td *td;
    const int error = av_check_range("comp_mask", attr->comp_mask, 0, 0)
                          ? -EINVAL
                          : av_td_create(av_context_of(context), &td);
    return error ? av_refuse_with_null(-error) : &td->verbs;
}

static int dealloc_td(struct ibv_td *td)
{
    return av_result_as_errno(av_td_destroy(av_td_of(td)));
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
    if (av_inject_refuses(AV_CALL_OPEN_XRCD))
        return NULL;
    if (attr->comp_mask >= IBV_XRCD_INIT_ATTR_RESERVED)
        return av_refuse_with_null(
            AV_WHY(EOPNOTSUPP, "comp_mask is %#x, with unknown bits", attr->comp_mask));
    if (attr->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS))
        return av_refuse_with_null(AV_WHY(
            EINVAL, "comp_mask must have IBV_XRCD_INIT_ATTR_FD and IBV_XRCD_INIT_ATTR_OFLAGS"));
    struct av_xrcd *xrcd;
    const int error = av_xrcd_open(av_context_of(context), attr->fd, attr->oflags, &xrcd);
    return error ? av_refuse_with_null(-error) : &xrcd->verbs;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
    return av_result_as_errno(av_xrcd_close(av_xrcd_of(xrcd)));
}

void av_offer_domains(struct verbs_context *context)
{
    context->alloc_parent_domain = alloc_parent_domain;
    context->alloc_td = alloc_td;
    context->dealloc_td = dealloc_td;
    context->open_xrcd = open_xrcd;
    context->close_xrcd = close_xrcd;
}
