#include "check/regions.h"

#include "check/numbers.h"
#include "check/objects.h"
#include "check/pieces.h"
#include "check/report.h"

#include <inttypes.h>
#include <stdatomic.h>

static struct av_ranges rkeys;
static struct av_ranges watched;
static atomic_size_t watched_count;

/* AddressSanitizer calls free before it has made its shadow of the stack. */
__attribute__((no_sanitize("address"))) bool av_any_region_is_watched(void)
{
    return atomic_load_explicit(&watched_count, memory_order_relaxed) > 0;
}

static bool is_on_device(const struct av_range *range, const void *device)
{
    return AV_RECORD(range, av_region_record, by_rkey)->object.context->device == device;
}

static struct av_region_record *region_of_rkey(const struct av_object *user, uint32_t rkey)
{
    struct av_range *found =
        av_ranges_find(&rkeys, rkey, rkey, is_on_device, user->context->device);
    return found ? AV_RECORD(found, av_region_record, by_rkey) : NULL;
}

void av_region_begin(struct av_region_record *region, const struct ibv_mr *mr)
{
    av_list_init(&region->pieces);
    region->unmapped_end = 0;
    av_object_set_number(&region->object, mr->lkey);
    av_region_forget(region);
    struct av_region_record *older = region_of_rkey(&region->object, mr->rkey);
    if (older)
        av_region_forget(older);
    av_ranges_add(&rkeys, &region->by_rkey, mr->rkey, mr->rkey);
    if (region->length > 0 && !region->is_on_demand) {
        av_ranges_add(&watched, &region->by_address, region->address,
                      region->address + region->length - 1);
        watched_count++;
    }
}

static struct av_request *first_user(const struct av_region_record *region)
{
    return av_list_is_empty(&region->pieces)
               ? NULL
               : AV_CONTAINER(region->pieces.next, struct av_piece, in_region)->request;
}

void av_region_check_unused(const struct av_region_record *region)
{
    const struct av_request *request = first_user(region);
    if (request)
        av_report(AV_STALE_KEY, AV_AFTER("posted", request->posted), "%s is still used by %s",
                  av_name_of(&region->object).text, av_request_name(request).text);
}

static void stop_watching(struct av_region_record *region)
{
    watched_count -= region->by_address.serial != 0;
    av_ranges_remove(&watched, &region->by_address);
}

void av_region_end(struct av_region_record *region)
{
    stop_watching(region);
    while (first_user(region))
        av_pieces_drop(first_user(region));
}

void av_region_forget(struct av_region_record *region)
{
    av_ranges_remove(&rkeys, &region->by_rkey);
}

static void check_mapped(const struct av_object *user, const struct av_region_record *region,
                         uint64_t offset, uint64_t length)
{
    const uint64_t first = region->address + offset;
    if (first < region->unmapped_end && first + length > region->unmapped_first)
        av_report(AV_FREED_MEMORY, AV_AFTER("registered", region->object.created),
                  "a request on %s uses %#" PRIx64
                  ", which was given up after the %s was registered",
                  av_name_of(user).text, first, av_name_of(&region->object).text);
}

struct av_region_record *av_region_holding(const struct av_object *user, const struct ibv_sge *sge)
{
    struct av_region_record *region = av_object_numbered(AV_MR, user->context->device, sge->lkey);
    if (!region || sge->length == 0)
        return NULL;
    if (region->object.life == AV_DEAD) {
        av_report(AV_STALE_KEY, AV_AFTER("deregistered", region->object.destroyed),
                  "a request on %s has lkey %#x, whose region was deregistered",
                  av_name_of(user).text, sge->lkey);
        return NULL;
    }
    const uint64_t offset = sge->addr - region->iova;
    if (offset >= region->length || sge->length > region->length - offset)
        return NULL;
    check_mapped(user, region, offset, sge->length);
    return region;
}

void av_region_check_rkey(const struct av_qp_record *qp, uint32_t rkey, uint64_t address)
{
    const struct av_region_record *region = region_of_rkey(&qp->object, rkey);
    if (!region || region->object.life != AV_DEAD || address - region->iova >= region->length)
        return;
    const struct av_qp_record *peer =
        av_object_numbered(AV_QP, qp->object.context->device, qp->peer_number);
    if (peer && !peer->object.is_inherited)
        av_report(AV_STALE_KEY, AV_AFTER("deregistered", region->object.destroyed),
                  "a request on %s has rkey %#x, whose region was deregistered",
                  av_name_of(&qp->object).text, rkey);
}

bool av_regions_overlap(uint64_t first, uint64_t last)
{
    return av_ranges_find(&watched, first, last, NULL, NULL);
}

/* A library that registers memory which others give up may be a cache of registrations. Such a
 * cache learns of unmapping by itself, and rightly keeps a freed block's region for the next. */
static bool may_be_cached(const struct av_region_record *region, const struct av_release *release)
{
    const struct av_trace *made = region->object.created;
    return made->caller == AV_BY_LIBRARY &&
           (release->caller < made->code_start || release->caller >= made->code_end);
}

/* A region that reaches beyond a heap block covers it by chance, as whole pages do. */
static bool is_lost(const struct av_range *range, const void *argument)
{
    const struct av_release *release = argument;
    return range->serial <= release->serial &&
           (!release->is_heap_block ||
            (range->first >= release->first && range->last <= release->last &&
             !may_be_cached(AV_RECORD(range, av_region_record, by_address), release)));
}

static bool is_lost_piece(const struct av_range *range, const void *argument)
{
    const struct av_release *release = argument;
    return range->serial <= release->serial &&
           !AV_RECORD(range, av_piece, by_address)->region->is_on_demand;
}

void av_regions_check_release(const struct av_release *release)
{
    const uint64_t bytes = release->last - release->first + 1;
    bool is_reported = false;
    for (struct av_range *found;
         (found = av_ranges_find(&watched, release->first, release->last, is_lost, release));) {
        struct av_region_record *region = AV_RECORD(found, av_region_record, by_address);
        stop_watching(region);
        if (may_be_cached(region, release)) {
            region->unmapped_first = release->first;
            region->unmapped_end = release->last + 1;
            continue;
        }
        av_report(AV_FREED_MEMORY, AV_AFTER("registered", region->object.created),
                  "%" PRIu64 " bytes at %#" PRIx64 " are given up, but the %s (%" PRIu64
                  " bytes at %#" PRIx64 ") is still registered",
                  bytes, release->first, av_name_of(&region->object).text, region->length,
                  region->address);
        is_reported = true;
    }
    for (enum av_piece_use use = 0; use < AV_PIECE_USES; use++) {
        for (struct av_piece *piece;
             (piece = av_piece_find(use, release->first, release->last, is_lost_piece, release));) {
            if (!is_reported)
                av_report(AV_FREED_MEMORY, AV_AFTER("posted", piece->request->posted),
                          "%" PRIu64 " bytes at %#" PRIx64 " are given up, but still used by %s",
                          bytes, release->first, av_request_name(piece->request).text);
            is_reported = true;
            av_pieces_drop(piece->request);
        }
    }
}
