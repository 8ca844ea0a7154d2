#include "seal/record.h"

#include "core/numbers.h"

#include <errno.h>

static uint32_t first_word(size_t body_length)
{
    return (uint32_t)AV_SEALED_FRAME_KIND << 24 | (uint32_t)(body_length + AV_TAG_BYTES);
}

size_t av_seal_frame(struct av_session *session, uint8_t *frame, size_t body_length)
{
    av_put64(av_put32(av_put32(frame, first_word(body_length)), session->id), session->out.next);
    av_cipher_seal(&session->out, frame, AV_SEALED_HEADER_BYTES, body_length);
    return body_length + AV_SEALED_OVERHEAD;
}

long av_open_frame(struct av_session *session, struct av_replay_window *window,
                   const uint8_t *frame, size_t length, uint8_t *body)
{
    if (session->id == 0 || length < AV_SEALED_OVERHEAD)
        return -EBADMSG;
    const size_t body_length = length - AV_SEALED_OVERHEAD;
    const uint8_t *at = frame;
    if (av_take32(&at) != first_word(body_length) || av_take32(&at) != session->id)
        return -EBADMSG;
    const uint64_t number = av_take64(&at);
    if (!av_replay_is_new(window, number) ||
        !av_cipher_open(&session->in, number, frame, AV_SEALED_HEADER_BYTES, body_length, body))
        return -EBADMSG;
    av_replay_note(window, number);
    return (long)body_length;
}

size_t av_seal_record(struct av_session *session, uint8_t *record, size_t body_length)
{
    av_put32(record, (uint32_t)body_length);
    av_cipher_seal(&session->out, record, AV_RECORD_HEADER_BYTES, body_length);
    return body_length + AV_RECORD_OVERHEAD;
}

long av_open_record(struct av_session *session, uint8_t *bytes, size_t length)
{
    if (length < AV_RECORD_HEADER_BYTES)
        return -EAGAIN;
    const uint32_t body_length = av_take32(&(const uint8_t *){bytes});
    if (session->id == 0 || body_length > AV_LARGEST_RECORD_BODY)
        return -EBADMSG;
    if (length < body_length + AV_RECORD_OVERHEAD)
        return -EAGAIN;
    if (!av_cipher_open(&session->in, session->in.next, bytes, AV_RECORD_HEADER_BYTES, body_length,
                        bytes + AV_RECORD_HEADER_BYTES))
        return -EBADMSG;
    session->in.next++;
    return (long)body_length;
}
