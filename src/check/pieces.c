#include "check/pieces.h"

#include "check/digest.h"
#include "check/objects.h"
#include "check/regions.h"
#include "check/report.h"

#include <inttypes.h>
#include <stdio.h>

static struct av_ranges in_use[AV_PIECE_USES];

struct av_request_name av_request_name(const struct av_request *request)
{
    struct av_request_name name;
    (void)snprintf(name.text, sizeof name.text, "%s%s 0x%" PRIx64 " of %s",
                   request->is_signalled ? "" : "unsignalled ", request->name, request->by_id.first,
                   av_name_of(request->queue->owner).text);
    return name;
}

struct av_piece *av_piece_find(enum av_piece_use use, uint64_t first, uint64_t last,
                               av_range_filter *filter, const void *argument)
{
    struct av_range *found = av_ranges_find(&in_use[use], first, last, filter, argument);
    return found ? AV_RECORD(found, av_piece, by_address) : NULL;
}

static struct av_piece *overlapping(enum av_piece_use use, const struct av_piece *piece)
{
    return av_piece_find(use, piece->by_address.first, piece->by_address.last, NULL, NULL);
}

static uint64_t length_of(const struct av_piece *piece)
{
    return piece->by_address.last - piece->by_address.first + 1;
}

static bool digest_of(const struct av_request *request, uint64_t *digest)
{
    *digest = 0;
    for (size_t i = 0; i < request->piece_count; i++) {
        const struct av_piece *piece = &request->pieces[i];
        if (!av_digest_add(digest, piece->by_address.first, length_of(piece)))
            return false;
    }
    return true;
}

static bool reports_overlap(const struct av_request *request, uint64_t first, uint64_t last)
{
    const struct av_piece *other = av_piece_find(AV_RECEIVE_BUFFER, first, last, NULL, NULL);
    if (other)
        av_report(AV_OVERLAP, AV_AFTER("the other was posted", other->request->posted),
                  "%s (%" PRIu64 " bytes at %#" PRIx64 ") overlaps %s (%" PRIu64
                  " bytes at %#" PRIx64 ")",
                  av_request_name(request).text, last - first + 1, first,
                  av_request_name(other->request).text, length_of(other), other->by_address.first);
    return other;
}

void av_pieces_take(struct av_request *request, const struct ibv_sge *sges, size_t count,
                    uint32_t skipped)
{
    bool may_overlap = request->use == AV_RECEIVE_BUFFER && av_is_checked(AV_OVERLAP);
    for (const struct ibv_sge *sge = sges; count > 0; count--, sge++) {
        struct av_region_record *region = av_region_holding(request->queue->owner, sge);
        const uint32_t skip = skipped < sge->length ? skipped : sge->length;
        skipped -= skip;
        if (!region || skip == sge->length || request->queue->has_failed)
            continue;
        const uint64_t start = region->address + (sge->addr - region->iova);
        const uint64_t last = start + sge->length - 1;
        may_overlap = may_overlap && !reports_overlap(request, start + skip, last);

        struct av_piece *piece = &request->pieces[request->piece_count++];
        *piece = (struct av_piece){.region = region, .request = request};
        av_list_init(&piece->in_region);
        av_list_append(&region->pieces, &piece->in_region);
        av_ranges_add(&in_use[request->use], &piece->by_address, start + skip, last);
    }
    request->has_digest = request->use == AV_SOURCE && av_is_checked(AV_CHANGED_SEND) &&
                          digest_of(request, &request->digest);
}

void av_pieces_drop(struct av_request *request)
{
    for (size_t i = 0; i < request->piece_count; i++) {
        av_list_remove(&request->pieces[i].in_region);
        av_ranges_remove(&in_use[request->use], &request->pieces[i].by_address);
    }
    request->piece_count = 0;
    request->has_digest = false;
}

/* The device may have changed it, as in a ping-pong with one buffer. */
static bool is_also_filled(const struct av_request *request)
{
    for (size_t i = 0; i < request->piece_count; i++)
        if (overlapping(AV_RECEIVE_BUFFER, &request->pieces[i]) ||
            overlapping(AV_ANSWER_BUFFER, &request->pieces[i]))
            return true;
    return false;
}

static void check_unchanged(const struct av_request *request)
{
    uint64_t digest;
    if (!request->has_digest || !digest_of(request, &digest) || digest == request->digest ||
        is_also_filled(request))
        return;
    av_report(AV_CHANGED_SEND, AV_BLAMING("posted", request->posted),
              "the buffer of %s (%" PRIu64 " bytes at %#" PRIx64
              "%s) changed before its completion",
              av_request_name(request).text, length_of(request->pieces),
              request->pieces->by_address.first, request->piece_count > 1 ? ", and more" : "");
}

void av_pieces_finish(struct av_request *request)
{
    check_unchanged(request);
    for (size_t i = 0; request->use != AV_SOURCE && i < request->piece_count; i++)
        for (struct av_piece *source; (source = overlapping(AV_SOURCE, &request->pieces[i]));)
            av_pieces_drop(source->request);
    av_pieces_drop(request);
}
