/* Contexts, and the objects that have nothing to check but their life. */
#include "check/next.h"
#include "check/objects.h"
#include "check/report.h"
#include "check/tables.h"

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
                                          struct ibv_parent_domain_init_attr *attr)
{
    const char *call = "ibv_alloc_parent_domain";
    const struct verbs_context *next = av_calls_for(call, context, attr->pd, attr->td);
    if (!next)
        return NULL;
    av_creation_begin();
    return av_created(call, AV_PD, next->alloc_parent_domain(context, attr));
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
    const struct verbs_context *next = av_calls_for("ibv_alloc_td", context, NULL, NULL);
    if (!next)
        return NULL;
    av_creation_begin();
    return av_created("ibv_alloc_td", AV_TD, next->alloc_td(context, attr));
}

static int dealloc_td(struct ibv_td *td)
{
    const struct verbs_context *next = av_calls_for("ibv_dealloc_td", td->context, td, NULL);
    return next ? AV_DESTROY("ibv_dealloc_td", td, next->dealloc_td) : EINVAL;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
    const struct verbs_context *next = av_calls_for("ibv_open_xrcd", context, NULL, NULL);
    if (!next)
        return NULL;
    av_creation_begin();
    return av_created("ibv_open_xrcd", AV_XRCD, next->open_xrcd(context, attr));
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
    const struct verbs_context *next = av_calls_for("ibv_close_xrcd", xrcd->context, xrcd, NULL);
    return next ? AV_DESTROY("ibv_close_xrcd", xrcd, next->close_xrcd) : EINVAL;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
                      size_t size)
{
    const struct verbs_context *next = av_calls_for("ibv_query_port", context, NULL, NULL);
    return next ? next->query_port(context, port, attr, size) : EINVAL;
}

static int query_device_ex(struct ibv_context *context,
                           const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *attr, size_t size)
{
    const struct verbs_context *next = av_calls_for("ibv_query_device_ex", context, NULL, NULL);
    return next ? next->query_device_ex(context, input, attr, size) : EINVAL;
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
    const struct verbs_context *next = av_calls_for("ibv_query_rt_values_ex", context, NULL, NULL);
    return next ? next->query_rt_values(context, values) : EINVAL;
}

static void wrap_calls(struct ibv_context *context, struct verbs_context *next)
{
    AV_WRAP_EXTENDED_OP(alloc_parent_domain);
    AV_WRAP_EXTENDED_OP(alloc_td);
    AV_WRAP_EXTENDED_OP(dealloc_td);
    AV_WRAP_EXTENDED_OP(open_xrcd);
    AV_WRAP_EXTENDED_OP(close_xrcd);
    AV_WRAP_EXTENDED_OP(query_port);
    AV_WRAP_EXTENDED_OP(query_device_ex);
    AV_WRAP_EXTENDED_OP(query_rt_values);
    av_wrap_memory_calls(context, next);
    av_wrap_queue_calls(context, next);
    av_wrap_cq_calls(context, next);
    av_wrap_post_calls(context, next);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    av_creation_begin();
    struct ibv_context *context = AV_NEXT(ibv_open_device)(device);
    const bool is_software = context && av_is_device_code((const void *)context->ops.poll_cq);
    struct av_context_record *record = av_creation_end(__func__, AV_CONTEXT, context);
    if (record) {
        record->device = context->device;
        record->is_software = is_software;
        av_list_init(&record->objects);
        wrap_calls(context, &record->next);
        av_leave();
    }
    return context;
}

int ibv_close_device(struct ibv_context *context)
{
    return AV_DESTROY(__func__, context, AV_NEXT(ibv_close_device)) ? -1 : 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    if (AV_ANY_IS_STALE(__func__, context))
        return NULL;
    av_creation_begin();
    return av_created(__func__, AV_PD, AV_NEXT(ibv_alloc_pd)(context));
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    return AV_DESTROY(__func__, pd, AV_NEXT(ibv_dealloc_pd));
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    if (AV_ANY_IS_STALE(__func__, pd))
        return NULL;
    av_creation_begin();
    return av_created(__func__, AV_AH, AV_NEXT(ibv_create_ah)(pd, attr));
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                     uint8_t port_num)
{
    if (AV_ANY_IS_STALE(__func__, pd))
        return NULL;
    av_creation_begin();
    return av_created(__func__, AV_AH, AV_NEXT(ibv_create_ah_from_wc)(pd, wc, grh, port_num));
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    return AV_DESTROY(__func__, ah, AV_NEXT(ibv_destroy_ah));
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    if (AV_ANY_IS_STALE(__func__, context))
        return NULL;
    av_creation_begin();
    return av_created(__func__, AV_CHANNEL, AV_NEXT(ibv_create_comp_channel)(context));
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    return AV_DESTROY(__func__, channel, AV_NEXT(ibv_destroy_comp_channel));
}
