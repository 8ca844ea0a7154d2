#include "core/assembly.h"

#include "core/dma.h"
#include "core/limits.h"
#include "core/mapping.h"
#include "core/numbers.h"

_Static_assert((int)AV_MAX_LANDING_SPANS > (int)AV_MAX_SGE, "a span for each entry, and the tail");

/* From here on, one system call is cheap beside the message. */
enum {
    CHECK_MAPPING_FROM = 32 * 1024
};

void av_assembly_open(struct av_assembly *assembly, const struct av_pd *pd,
                      const struct ibv_sge *sges, unsigned access, const struct av_piece *first)
{
    assembly->pd = pd;
    assembly->sges = sges;
    assembly->access = access;
    assembly->is_open = true;
    assembly->reverse = first->offset > 0;
    assembly->total = first->total;
    assembly->admitted = 0;
}

bool av_assembly_admit(struct av_assembly *assembly, const struct av_piece *piece)
{
    const bool is_last = piece->flags & AV_PIECE_LAST;
    const uint32_t end = piece->offset + piece->length;
    if (assembly->reverse ? end != assembly->total - assembly->admitted
                          : piece->offset != assembly->admitted)
        return false;
    assembly->admitted += piece->length;

    if (piece->flags & AV_PIECE_OPEN_ENDED) {
        assembly->total = end;
        assembly->tail_start = is_last ? end - AV_MIN(piece->length, AV_TAIL_BYTES) : end;
        return !assembly->reverse;
    }
    assembly->tail_start = assembly->total - AV_MIN(assembly->total, AV_TAIL_BYTES);
    return piece->total == assembly->total && is_last == (assembly->admitted == assembly->total);
}

static bool find_span(const struct av_assembly *assembly, uint32_t offset, uint32_t end,
                      struct av_span *span)
{
    return av_scatter_span(assembly->pd, assembly->sges, offset, end - offset, assembly->access,
                           span);
}

bool av_assembly_has_access(const struct av_assembly *assembly)
{
    if (!av_scatter_is_valid(assembly->pd, assembly->sges, assembly->total, assembly->access))
        return false;
    if (assembly->total < CHECK_MAPPING_FROM)
        return true;
    /* We store the ends ourselves, and would crash where the kernel only reports a fault. */
    struct av_span last;
    return find_span(assembly, assembly->total - 1, assembly->total, &last) &&
           av_mapping_has_page(last.bytes);
}

bool av_assembly_store(struct av_assembly *assembly, uint32_t offset, const uint8_t *bytes,
                       uint32_t length)
{
    const uint32_t end = offset + length;
    const uint32_t body_end = AV_MIN(end, assembly->tail_start);
    struct av_span span;
    for (; offset < body_end; offset += span.length, bytes += span.length) {
        if (!find_span(assembly, offset, body_end, &span))
            return false;
        av_dma_copy(span.bytes, bytes, span.length);
    }
    if (offset < end)
        av_dma_copy(&assembly->tail[offset - assembly->tail_start], bytes, end - offset);
    return true;
}

bool av_assembly_finish(struct av_assembly *assembly)
{
    assembly->is_open = false;
    struct av_span span;
    for (uint32_t offset = assembly->tail_start; offset < assembly->total; offset += span.length) {
        if (!find_span(assembly, offset, assembly->total, &span))
            return false;
        av_dma_copy_in_order(span.bytes, &assembly->tail[offset - assembly->tail_start],
                             span.length);
    }
    return true;
}

unsigned av_assembly_spans(struct av_assembly *assembly, uint32_t offset, uint32_t length,
                           struct iovec spans[AV_MAX_LANDING_SPANS])
{
    const uint32_t end = offset + length;
    const uint32_t body_end = AV_MIN(end, assembly->tail_start);
    unsigned count = 0;
    struct av_span span;
    for (; offset < body_end; offset += span.length) {
        if (!find_span(assembly, offset, body_end, &span))
            return 0;
        spans[count++] = (struct iovec){span.bytes, span.length};
    }
    if (offset < end)
        spans[count++] =
            (struct iovec){&assembly->tail[offset - assembly->tail_start], end - offset};
    return count;
}
