/* What still uses an object that the program wants to destroy. */
#include "core/address_handle.h"
#include "core/explain.h"
#include "core/keys.h"
#include "core/xrc.h"

enum {
    MOST_NAMED = 4
};

static void add_count(struct av_reason *users, uint32_t count, const char *what)
{
    if (count > 0)
        av_reason_append(users, "%s%u %s%s", users->text[0] ? ", " : "", count, what,
                         count == 1 ? "" : "s");
}

static bool qp_uses(const struct av_qp *qp, const void *object)
{
    return qp->owner == object || qp->sends.cq == object || qp->receives.cq == object ||
           qp->srq == object;
}

static void add_qps(struct av_reason *users, struct av_context *context, const void *object)
{
    struct av_reason numbers = {""};
    uint32_t count = 0;
    AV_LIST_EACH (node, &context->qps) {
        const struct av_qp *qp = AV_CONTAINER(node, struct av_qp, in_context);
        if (qp_uses(qp, object) && count++ < MOST_NAMED)
            av_reason_append(&numbers, "%s%#x", count > 1 ? " " : "", qp->verbs.qp_num);
    }
    add_count(users, count, "QP");
    if (count > 0)
        av_reason_append(users, " (%s%s)", numbers.text, count > MOST_NAMED ? " ..." : "");
}

static void add_srqs(struct av_reason *users, struct av_context *context, const void *object)
{
    uint32_t count = 0;
    AV_LIST_EACH (node, &context->srqs) {
        const struct av_srq *srq = AV_CONTAINER(node, struct av_srq, in_context);
        count += srq->owner == object || (srq->anchor && qp_uses(srq->anchor, object));
    }
    add_count(users, count, "SRQ");
}

static void add_keys(struct av_reason *users, struct av_list *list, const struct av_pd *pd,
                     const char *what)
{
    uint32_t count = 0;
    uint32_t first = 0;
    AV_LIST_EACH (node, list) {
        const struct av_key_entry *entry = AV_CONTAINER(node, struct av_key_entry, in_context);
        if (entry->owner == pd && count++ == 0)
            first = entry->card.key;
    }
    add_count(users, count, what);
    if (count > 0)
        av_reason_append(users, " (key %#x%s)", first, count > 1 ? " ..." : "");
}

static void add_others(struct av_reason *users, struct av_context *context, const struct av_pd *pd)
{
    uint32_t handles = 0;
    uint32_t parents = 0;
    uint32_t cqs = 0;
    AV_LIST_EACH (node, &context->ahs)
        handles += AV_CONTAINER(node, struct av_ah, in_context)->owner == pd;
    AV_LIST_EACH (node, &context->pds)
        parents += AV_CONTAINER(node, struct av_pd, in_context)->parent.pd == &pd->verbs;
    AV_LIST_EACH (node, &context->cqs)
        cqs += AV_CONTAINER(node, struct av_cq, in_context)->options.parent == pd;
    add_count(users, handles, "address handle");
    add_count(users, parents, "parent domain");
    add_count(users, cqs, "CQ");
}

static void explain(struct ibv_context *verbs, const void *object, const struct av_pd *pd,
                    const char *what)
{
    if (!av_logs(AV_LOG_ERROR))
        return;
    struct av_context *context = av_context_of(verbs);
    struct av_reason users = {""};
    av_process_lock();
    add_qps(&users, context, object);
    add_srqs(&users, context, object);
    if (pd) {
        add_keys(&users, &context->regions, pd, "region");
        add_keys(&users, &context->windows, pd, "window");
        add_others(&users, context, pd);
    }
    av_process_unlock();
    av_note_reason(EBUSY, "the %s is still used by %s", what,
                   users.text[0] ? users.text : "an object that another thread is destroying");
}

void av_explain_busy_pd(const struct av_pd *pd)
{
    explain(pd->verbs.context, pd, pd, "domain");
}

void av_explain_busy_cq(const struct av_cq *cq)
{
    explain(cq->verbs.context, cq, NULL, "CQ");
}

void av_explain_busy_srq(const struct av_srq *srq)
{
    explain(srq->verbs.context, srq, NULL, "SRQ");
}
