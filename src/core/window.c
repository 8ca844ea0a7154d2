/* The rules are those of the InfiniBand specification, section 10.6.7.2. Type 2 is its type 2B. */
#include "core/window.h"

#include "core/because.h"
#include "core/qp.h"

#include <stdlib.h>

int av_window_create(struct av_pd *pd, enum ibv_mw_type type, struct av_window **created)
{
    if (av_check_range("type", type, IBV_MW_TYPE_1, IBV_MW_TYPE_2))
        return -EINVAL;
    struct av_window *window = malloc(sizeof *window);
    if (!window)
        return -ENOMEM;
    *window = (struct av_window){
        .entry = {.kind = AV_KEY_OF_WINDOW, .owner = pd},
        .verbs = {.context = pd->verbs.context, .pd = &pd->verbs, .type = type},
        .type = type,
    };
    av_process_lock();
    const int error = av_key_add(&window->entry, &av_context_of(pd->verbs.context)->windows);
    av_process_unlock();
    if (error) {
        free(window);
        return error;
    }
    window->verbs.handle = window->verbs.rkey = window->entry.card.key;
    *created = window;
    return 0;
}

static void unbind(struct av_window *window)
{
    if (window->region)
        window->region->windows--;
    window->region = NULL;
    window->qp_serial = 0;
}

void av_window_destroy(struct av_window *window)
{
    av_process_lock();
    av_key_remove(&window->entry);
    av_process_unlock();
    unbind(window);
    free(window);
}

bool av_window_look(struct av_window *window, struct av_region_card *binding,
                    const struct av_region **region)
{
    av_lock(&window->lock);
    *binding = window->binding;
    *region = window->region;
    av_unlock(&window->lock);
    return *region != NULL;
}

/* With any low byte. */
static struct av_window *find_window(const struct av_qp *qp, uint32_t key)
{
    struct av_key_entry *entry = av_key_find(key);
    const bool is_it = entry && entry->kind == AV_KEY_OF_WINDOW &&
                       (entry->card.key ^ key) <= UINT8_MAX && entry->owner->domain == qp->pd;
    return is_it ? av_window_at(entry) : NULL;
}

bool av_window_is_anothers(const struct av_qp *qp, uint32_t key)
{
    struct av_window *window = find_window(qp, key);
    if (!window)
        return false;
    av_lock(&window->lock);
    /* An XRC target is no QP that could have bound it, so there the domain alone decides. */
    const bool is_anothers =
        window->qp_serial && window->qp_serial != qp->serial && qp->service != AV_SERVICE_XRC;
    av_unlock(&window->lock);
    return is_anothers;
}

/* Returns the region, with the window counted, or NULL. */
static struct av_region *claim_region(const struct av_qp *qp, const struct av_bind *bind)
{
    const unsigned rights =
        IBV_ACCESS_MW_BIND | (bind->access & AV_REMOTE_STORES ? IBV_ACCESS_LOCAL_WRITE : 0);
    struct av_key_entry *entry = av_key_find(bind->region_key);
    if (!entry || entry->owner->domain != qp->pd ||
        !av_region_card_opens(&entry->card, entry->card.pd, bind->region_key, bind->address,
                              bind->length, rights))
        return NULL;
    struct av_region *region = av_region_at(entry);
    int32_t count = region->windows;
    while (count >= 0 && !atomic_compare_exchange_weak(&region->windows, &count, count + 1))
        continue;
    return count >= 0 ? region : NULL;
}

static bool rebind(struct av_window *window, const struct av_qp *qp, const struct av_bind *bind)
{
    const bool is_zero_based = bind->access & IBV_ACCESS_ZERO_BASED;
    if (window->type == IBV_MW_TYPE_1 ? is_zero_based : window->region || bind->length == 0)
        return false;
    if (bind->length == 0) {
        unbind(window);
        return true;
    }
    struct av_region *region = claim_region(qp, bind);
    if (!region)
        return false;
    unbind(window);
    window->region = region;
    window->qp_serial = window->type == IBV_MW_TYPE_2 ? qp->serial : 0;
    window->binding = (struct av_region_card){
        .pd = qp->pd,
        .bytes = av_region_card_at(&region->entry.card, bind->address),
        .iova = is_zero_based ? 0 : bind->address,
        .length = bind->length,
        .key = bind->key,
        .access = bind->access & AV_REMOTE_RIGHTS,
    };
    return true;
}

bool av_window_bind(const struct av_qp *qp, const struct av_bind *bind)
{
    struct av_window *window = find_window(qp, bind->key);
    if (!window)
        return false;
    av_lock(&window->lock);
    const bool is_bound = rebind(window, qp, bind);
    av_unlock(&window->lock);
    return is_bound;
}

bool av_window_invalidate(const struct av_qp *qp, uint32_t key)
{
    struct av_window *window = find_window(qp, key);
    if (!window || window->type != IBV_MW_TYPE_2)
        return false;
    av_lock(&window->lock);
    const bool matches = !window->region || window->binding.key == key;
    if (matches)
        unbind(window);
    av_unlock(&window->lock);
    return matches;
}
