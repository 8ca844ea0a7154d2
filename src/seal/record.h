/* A session's messages: sealed frames, which may be lost, and a stream's records, which may not.
 *
 *     frame:   5 (1)  0 (1)  length after the header (2)  session (4)  number (8)  body  tag
 *     record:  length of the body (4)  body  tag */
#ifndef AV_SEAL_RECORD_H
#define AV_SEAL_RECORD_H

#include "seal/handshake.h"
#include "seal/replay.h"

enum {
    AV_SEALED_FRAME_KIND = 5,
    AV_SEALED_HEADER_BYTES = 16,
    AV_SEALED_OVERHEAD = AV_SEALED_HEADER_BYTES + AV_TAG_BYTES,
    AV_RECORD_HEADER_BYTES = 4,
    AV_RECORD_OVERHEAD = AV_RECORD_HEADER_BYTES + AV_TAG_BYTES,
    AV_LARGEST_RECORD_BODY = 32 * 1024,
};

/* These two find the body in its place, and return the length of the whole. */
size_t av_seal_frame(struct av_session *session, uint8_t *frame, size_t body_length);
size_t av_seal_record(struct av_session *session, uint8_t *record, size_t body_length);

/* `body` has room for `length` bytes. Returns its length, or -EBADMSG, with nothing changed, unless
 * the frame is genuine and new. */
long av_open_frame(struct av_session *session, struct av_replay_window *window,
                   const uint8_t *frame, size_t length, uint8_t *body);

/* Opens the record at the start of `bytes` in place. Returns the length of its body; -EAGAIN if it
 * is not all there; or -EBADMSG. */
long av_open_record(struct av_session *session, uint8_t *bytes, size_t length);

#endif
