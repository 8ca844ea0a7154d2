/* Putting our wrappers into the tables that the inline calls of <infiniband/verbs.h> go through.
 * An entry that the device lacks stays as it is. */
#ifndef AV_CHECK_TABLES_H
#define AV_CHECK_TABLES_H

#include "check/records.h"

/* For a function with the parameters `context` and `next`, and a wrapper of the entry's name. */
#define AV_WRAP_OP(name)                            \
    do {                                            \
        next->context.ops.name = context->ops.name; \
        if (context->ops.name)                      \
            context->ops.name = name;               \
    } while (0)

#define AV_WRAP_EXTENDED_OP(name)                                      \
    do {                                                               \
        struct verbs_context *table = verbs_get_ctx_op(context, name); \
        if (table) {                                                   \
            next->name = table->name;                                  \
            table->name = name;                                        \
        }                                                              \
    } while (0)

void av_wrap_memory_calls(struct ibv_context *context, struct verbs_context *next);
void av_wrap_queue_calls(struct ibv_context *context, struct verbs_context *next);
void av_wrap_cq_calls(struct ibv_context *context, struct verbs_context *next);
void av_wrap_post_calls(struct ibv_context *context, struct verbs_context *next);

/* `operations` are the QP's send_ops_flags. Needs the lock. */
void av_wrap_builder(struct av_qp_record *record, struct ibv_qp_ex *qp, uint64_t operations);

#endif
