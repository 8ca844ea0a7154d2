/* Why a key doesn't open a range. */
#include "core/explain.h"
#include "core/mapping.h"
#include "core/window.h"

/* These two return whether they found a fault. */
static bool explain_bounds(const struct av_region_card *card, const char *what, uint64_t address,
                           uint64_t length, struct av_reason *why)
{
    const uint64_t offset = address - card->iova;
    if (address < card->iova)
        av_reason_append(why, "the range starts %" PRIu64 " bytes before", card->iova - address);
    else if (offset > card->length)
        av_reason_append(why, "the range starts %" PRIu64 " bytes past", offset - card->length);
    else if (length > card->length - offset)
        av_reason_append(why, "the range ends %" PRIu64 " bytes past",
                         length - (card->length - offset));
    else
        return false;
    av_reason_append(why, " the %s of that key (%" PRIu64 " bytes at %#" PRIx64 ")", what,
                     card->length, card->iova);
    return true;
}

static bool explain_rights(const struct av_region_card *card, const char *what, unsigned access,
                           struct av_reason *why)
{
    if (access & ~card->access)
        av_reason_append(why, "the %s of that key lacks %s", what,
                         av_access_names(access & ~card->access).text);
    return access & ~card->access;
}

/* Returns NULL once it has said that the domain has no such key. */
static struct av_key_entry *find(const struct av_pd *pd, uint32_t key, const char *wanted,
                                 struct av_reason *why)
{
    struct av_key_entry *entry = av_key_find(key);
    const bool is_window = entry && entry->kind == AV_KEY_OF_WINDOW;
    if (!entry || (entry->card.key ^ key) > (is_window ? UINT8_MAX : 0U))
        av_reason_append(why, "no %s has that key: it is wrong, or was deregistered", wanted);
    else if (entry->owner->domain != pd)
        av_reason_append(why, "the %s of that key is in another protection domain",
                         is_window ? "window" : "region");
    else
        return entry;
    return NULL;
}

static bool explain_window(struct av_key_entry *entry, uint32_t key, struct av_region_card *binding,
                           struct av_reason *why)
{
    const struct av_region *region;
    if (!av_window_look(av_window_at(entry), binding, &region))
        av_reason_append(why, "the window of that key is not bound, or was invalidated");
    else if (binding->key != key)
        av_reason_append(why, "the key is stale: its window is now bound with %#x", binding->key);
    else
        return false;
    return true;
}

static bool explain_access(const struct av_pd *pd, const struct ibv_sge *range, unsigned access,
                           struct av_reason *why)
{
    struct av_key_entry *entry = find(pd, range->lkey, "region", why);
    if (!entry)
        return true;
    const bool is_window = entry->kind == AV_KEY_OF_WINDOW;
    const char *what = is_window ? "window" : "region";
    struct av_region_card card = entry->card;
    if (is_window && !(access & AV_REMOTE_RIGHTS)) {
        av_reason_append(why, "that key is a window's, and serves only as an rkey");
        return true;
    }
    if ((is_window && explain_window(entry, range->lkey, &card, why)) ||
        explain_rights(&card, what, access, why) ||
        explain_bounds(&card, what, range->addr, range->length, why))
        return true;
    const bool stores = access & ~(unsigned)IBV_ACCESS_REMOTE_READ;
    if (entry->kind == AV_KEY_OF_NULL_REGION ||
        av_mapping_check((uintptr_t)av_region_card_at(&card, range->addr), range->length, stores) ==
            0)
        return false;
    av_reason_append(why, "the key is good, but the memory is no longer mapped%s",
                     stores ? " and writable" : " and readable");
    return true;
}

static const char passing_fault[] = "the memory, or its key, changed while the bytes were copied";

void av_explain_range(const struct av_qp *qp, const struct ibv_sge *range, unsigned access,
                      struct av_reason *why)
{
    if (av_window_is_anothers(qp, range->lkey))
        av_reason_append(why, "the window of that key was bound through another QP");
    else if (!explain_access(qp->pd, range, access, why))
        av_reason_append(why, "%s", passing_fault);
}

void av_explain_scatter(const struct av_pd *pd, const struct ibv_sge *sges, uint32_t length,
                        unsigned access, struct av_reason *why)
{
    for (const struct ibv_sge *sge = sges; length > 0; sge++) {
        const struct ibv_sge used = {sge->addr, AV_MIN(length, sge->length), sge->lkey};
        struct av_reason fault = {""};
        if (used.length > 0 && explain_access(pd, &used, access, &fault)) {
            av_reason_append(why,
                             "sg_list[%td] uses %u bytes at %#" PRIx64 " with lkey %#x, and %s",
                             sge - sges, used.length, (uint64_t)used.addr, used.lkey, fault.text);
            return;
        }
        length -= used.length;
    }
    av_reason_append(why, "%s", passing_fault);
}

static struct av_window *find_window(const struct av_qp *qp, uint32_t key, struct av_reason *why)
{
    struct av_key_entry *entry = find(qp->pd, key, "window", why);
    if (entry && entry->kind != AV_KEY_OF_WINDOW)
        av_reason_append(why, "that key is a region's, not a window's");
    return entry && entry->kind == AV_KEY_OF_WINDOW ? av_window_at(entry) : NULL;
}

static void explain_region_of_bind(const struct av_qp *qp, const struct av_bind *bind,
                                   struct av_reason *why)
{
    const unsigned rights =
        IBV_ACCESS_MW_BIND | (bind->access & AV_REMOTE_STORES ? IBV_ACCESS_LOCAL_WRITE : 0);
    av_reason_append(why, "it is to cover %" PRIu64 " bytes at %#" PRIx64 " of lkey %#x, and ",
                     bind->length, bind->address, bind->region_key);
    const struct av_key_entry *entry = find(qp->pd, bind->region_key, "region", why);
    if (entry && !explain_rights(&entry->card, "region", rights, why) &&
        !explain_bounds(&entry->card, "region", bind->address, bind->length, why))
        av_reason_append(why, "that region is being changed or deregistered");
}

void av_explain_bind(const struct av_qp *qp, const struct av_bind *bind, struct av_reason *why)
{
    struct av_window *window = find_window(qp, bind->key, why);
    if (!window)
        return;
    struct av_region_card binding;
    const struct av_region *region;
    const bool is_type_2 = window->type == IBV_MW_TYPE_2;
    if (!is_type_2 && (bind->access & IBV_ACCESS_ZERO_BASED))
        av_reason_append(why, "a window of type 1 can't have IBV_ACCESS_ZERO_BASED");
    else if (is_type_2 && av_window_look(window, &binding, &region))
        av_reason_append(why, "the window is of type 2, and still bound with %#x", binding.key);
    else if (is_type_2 && bind->length == 0)
        av_reason_append(why, "a window of type 2 can't have a length of 0");
    else
        explain_region_of_bind(qp, bind, why);
}

void av_explain_invalidation(const struct av_qp *qp, uint32_t key, struct av_reason *why)
{
    struct av_window *window = find_window(qp, key, why);
    struct av_region_card binding;
    if (!window)
        return;
    if (window->type != IBV_MW_TYPE_2)
        av_reason_append(why, "the window of that key is of type 1, which can't be invalidated");
    else if (!explain_window(&window->entry, key, &binding, why))
        av_reason_append(why, "the window of that key was bound through another QP");
}
