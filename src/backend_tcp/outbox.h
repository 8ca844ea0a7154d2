/* What a connection has yet to write: copies of short pieces, and references to long payloads. */
#ifndef AV_BACKEND_TCP_OUTBOX_H
#define AV_BACKEND_TCP_OUTBOX_H

#include "core/backend.h"

enum {
    AV_OUTBOX_PARTS = 64,
    AV_OUTBOX_COPY_BYTES = 64 * 1024,
};

struct av_outbox {
    unsigned first;
    unsigned end;
    size_t referenced_bytes;
    uint32_t copied_bytes;
    struct iovec parts[AV_OUTBOX_PARTS];
    struct av_payload_tag tags[AV_OUTBOX_PARTS]; /* no sender: the bytes are ours */
    void *rescued[AV_OUTBOX_PARTS];              /* heap copies of revoked payloads */
    uint8_t copies[AV_OUTBOX_COPY_BYTES];
};

static inline bool av_outbox_is_empty(const struct av_outbox *outbox)
{
    return outbox->first == outbox->end;
}

void av_outbox_clear(struct av_outbox *outbox);
bool av_outbox_add(struct av_outbox *outbox, const uint8_t *header, uint32_t header_length,
                   const struct av_payload *payload);

/* Returns 0 when all is written, else a negative errno: -EAGAIN if the socket is full, -EFAULT
 * after the unreadable payload has been reported. */
int av_outbox_write(struct av_outbox *outbox, int fd);

/* Copies up to `room` bytes in place of writing them. Returns how many, or -EFAULT as above. */
long av_outbox_take(struct av_outbox *outbox, uint8_t *to, size_t room);

/* A stream can't skip bytes that a header has promised, so they are copied. False if they can't be;
 * the outbox must then be cleared, not written. */
bool av_outbox_revoke(struct av_outbox *outbox, const void *owner);

#endif
