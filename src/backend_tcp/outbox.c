#include "backend_tcp/outbox.h"

#include "core/dma.h"
#include "core/mapping.h"
#include "core/numbers.h"
#include "core/system.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Below this, a copy costs less than one more part for the kernel to walk. */
    LARGEST_COPIED_PAYLOAD = 1024,
    /* More would only make other QPs' short pieces wait longer. */
    MOST_REFERENCED_BYTES = 256 * 1024,
    SMALLEST_PADDED_PAYLOAD = 8192,
};

static void drop_first(struct av_outbox *outbox)
{
    free(outbox->rescued[outbox->first]);
    outbox->rescued[outbox->first++] = NULL;
}

void av_outbox_clear(struct av_outbox *outbox)
{
    while (!av_outbox_is_empty(outbox))
        drop_first(outbox);
    outbox->first = outbox->end = 0;
    outbox->referenced_bytes = 0;
    outbox->copied_bytes = 0;
}

static void append(struct av_outbox *outbox, uint8_t *bytes, size_t length,
                   struct av_payload_tag tag)
{
    outbox->parts[outbox->end] = (struct iovec){bytes, length};
    outbox->tags[outbox->end++] = tag;
}

static uint8_t *reserve(struct av_outbox *outbox, uint32_t length)
{
    uint8_t *place = &outbox->copies[outbox->copied_bytes];
    struct iovec *last = av_outbox_is_empty(outbox) ? NULL : &outbox->parts[outbox->end - 1];
    if (last && (uint8_t *)last->iov_base + last->iov_len == place)
        last->iov_len += length;
    else
        append(outbox, place, length, (struct av_payload_tag){0});
    outbox->copied_bytes += length;
    return place;
}

/* The kernel copies a write to the start of a page, and AMD's string copy is ten times slower when
 * the target lies 1 to 31 bytes further into its page than the source. A header before a
 * page-aligned buffer does just that. So long payloads keep their place within a cache line, and
 * start clear of the offsets at which buffers commonly do. */
static uint32_t padding_before(const struct av_outbox *outbox, uint32_t header_length,
                               const struct av_payload *payload)
{
    if (payload->length < SMALLEST_PADDED_PAYLOAD)
        return 0;
    const size_t place = outbox->copied_bytes + outbox->referenced_bytes + header_length;
    return AV_CACHE_LINE + (uint32_t)(((uintptr_t)payload->bytes - place) % AV_CACHE_LINE);
}

bool av_outbox_add(struct av_outbox *outbox, const uint8_t *header, uint32_t header_length,
                   const struct av_payload *payload)
{
    const bool is_copied = payload->length <= LARGEST_COPIED_PAYLOAD;
    const uint32_t padding = padding_before(outbox, header_length, payload);
    const uint32_t copy_length = padding + header_length + (is_copied ? payload->length : 0);
    if (outbox->end + 2 > AV_OUTBOX_PARTS ||
        copy_length > AV_OUTBOX_COPY_BYTES - outbox->copied_bytes ||
        (!is_copied && outbox->referenced_bytes >= MOST_REFERENCED_BYTES))
        return false;
    uint8_t *place = reserve(outbox, copy_length);
    if (padding > 0)
        memset(place, 0, padding);
    place += padding;
    av_dma_copy(place, header, header_length);
    if (is_copied) {
        av_dma_copy(place + header_length, payload->bytes, payload->length);
    } else {
        append(outbox, payload->bytes, payload->length, payload->tag);
        outbox->referenced_bytes += payload->length;
    }
    return true;
}

static bool is_readable(const struct iovec *part)
{
    return av_mapping_check((uintptr_t)part->iov_base, part->iov_len, false) == 0;
}

static void report_fault(const struct av_outbox *outbox)
{
    const struct av_payload_tag *first_payload = NULL;
    for (unsigned i = outbox->first; i < outbox->end; i++) {
        const struct av_payload_tag *tag = &outbox->tags[i];
        if (tag->sender && !is_readable(&outbox->parts[i])) {
            av_peer_payload_faulted(tag);
            return;
        }
        if (tag->sender && !first_payload)
            first_payload = tag;
    }
    /* Mapped, and still unreadable, as a file is past its end. */
    if (first_payload)
        av_peer_payload_faulted(first_payload);
}

static void consume(struct av_outbox *outbox, size_t length)
{
    while (length > 0 && length >= outbox->parts[outbox->first].iov_len) {
        length -= outbox->parts[outbox->first].iov_len;
        drop_first(outbox);
    }
    if (length > 0) {
        struct iovec *part = &outbox->parts[outbox->first];
        *part = (struct iovec){(uint8_t *)part->iov_base + length, part->iov_len - length};
    }
}

int av_outbox_write(struct av_outbox *outbox, int fd)
{
    struct iovec *parts = &outbox->parts[outbox->first];
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = outbox->end - outbox->first};
    const long written = message.msg_iovlen == 1 ? av_send(fd, parts->iov_base, parts->iov_len)
                                                 : av_sendmsg(fd, &message);
    if (written == -EFAULT)
        report_fault(outbox);
    if (written < 0)
        return (int)written;
    consume(outbox, (size_t)written);
    if (!av_outbox_is_empty(outbox))
        return -EAGAIN;
    av_outbox_clear(outbox);
    return 0;
}

long av_outbox_take(struct av_outbox *outbox, uint8_t *to, size_t room)
{
    size_t taken = 0;
    while (taken < room && !av_outbox_is_empty(outbox)) {
        const struct iovec *part = &outbox->parts[outbox->first];
        const struct av_payload_tag *tag = &outbox->tags[outbox->first];
        const size_t length = AV_MIN(part->iov_len, room - taken);
        if (tag->sender && av_mapping_fault_in((uintptr_t)part->iov_base, length, false) != 0) {
            av_peer_payload_faulted(tag);
            return -EFAULT;
        }
        av_dma_copy(to + taken, part->iov_base, length);
        taken += length;
        consume(outbox, length);
    }
    if (av_outbox_is_empty(outbox))
        av_outbox_clear(outbox);
    return (long)taken;
}

bool av_outbox_revoke(struct av_outbox *outbox, const void *owner)
{
    for (unsigned i = outbox->first; i < outbox->end; i++) {
        struct iovec *part = &outbox->parts[i];
        if (!av_payload_is_of(&outbox->tags[i], owner))
            continue;
        outbox->rescued[i] = is_readable(part) ? malloc(part->iov_len) : NULL;
        if (!outbox->rescued[i])
            return false;
        av_dma_copy(outbox->rescued[i], part->iov_base, part->iov_len);
        part->iov_base = outbox->rescued[i];
        outbox->tags[i] = (struct av_payload_tag){0};
    }
    return true;
}
