/* Notes on their way, sealed if there is a key. On a stream each end then first sends a challenge,
 * and seals its note for the other's: a question that could be replayed would make a tie. */
#include "cm/agent.h"
#include "cm/note.h"
#include "core/system.h"

static const struct av_key *own_key(void)
{
    return av_cm_agent()->node->key;
}

/* The peer's address, which on a Unix socket is ours. */
static struct av_address peer_of(const struct av_cm_note_buffer *buffer)
{
    return buffer->is_local ? av_cm_agent()->node->host.address : buffer->peer;
}

/* Returns the length; 0 if it can't be sealed. */
static size_t pack(const struct av_cm_note *note, const uint8_t *challenge,
                   uint8_t bytes[AV_CM_PACKED_BYTES])
{
    if (!own_key()) {
        av_cm_note_write(note, bytes);
        return AV_CM_NOTE_BYTES;
    }
    if (!av_draw_secret(&bytes[AV_PREFIX_BYTES], AV_BOX_NONCE_BYTES))
        return 0;
    av_cm_note_write(note, &bytes[AV_BOX_HEADER_BYTES]);
    return av_box_seal(own_key(), AV_SEALED_NOTE, challenge, bytes, AV_CM_NOTE_BYTES);
}

static bool unpack(struct av_cm_note *note, const uint8_t *challenge, uint8_t *bytes, size_t length)
{
    if (!own_key())
        return av_cm_note_read(note, bytes, (long)length);
    return av_cm_note_read(note, &bytes[AV_BOX_HEADER_BYTES],
                           av_box_open(own_key(), AV_SEALED_NOTE, challenge, bytes, length));
}

static bool report_mismatch(const struct av_address *peer, const uint8_t *bytes, size_t length)
{
    if (!own_key() || !av_cm_note_is_plain(bytes, length))
        return av_report_foreign_prefix(own_key(), peer, bytes, length);
    av_report_keyless_peer(peer);
    return true;
}

size_t av_cm_note_pack(const struct av_cm_note *note, uint8_t bytes[AV_CM_PACKED_BYTES])
{
    return pack(note, NULL, bytes);
}

int av_cm_note_unpack(struct av_cm_note *note, const struct av_address *from,
                      uint8_t bytes[AV_CM_PACKED_BYTES], long length)
{
    if (length < 0 || length > AV_CM_PACKED_BYTES)
        return -EBADMSG;
    if (report_mismatch(from, bytes, (size_t)length))
        return length >= AV_CM_NOTE_BYTES ? -EKEYREJECTED : -EBADMSG;
    return unpack(note, NULL, bytes, (size_t)length) ? 0 : -EBADMSG;
}

size_t av_cm_refusal_pack(uint8_t bytes[AV_CM_PACKED_BYTES])
{
    if (!own_key())
        return pack(&(struct av_cm_note){.kind = AV_CM_NOTE_NOT_HERE}, NULL, bytes);
    av_prefix_write(own_key(), AV_SEALED_REFUSAL, bytes);
    return AV_PREFIX_BYTES;
}

static bool send_all(int fd, const uint8_t *bytes, size_t length)
{
    return length > 0 && av_send(fd, bytes, length) == (long)length;
}

bool av_cm_note_send(const struct av_cm_note *note, const struct av_cm_note_buffer *buffer, int fd)
{
    uint8_t bytes[AV_CM_PACKED_BYTES];
    return send_all(fd, bytes, pack(note, buffer->peers_challenge, bytes));
}

bool av_cm_exchange_begin(struct av_cm_note_buffer *buffer, const struct av_cm_note *question,
                          int fd)
{
    union av_socket_name name = {0};
    (void)getpeername(fd, &name.any, &(socklen_t){sizeof name});
    *buffer =
        (struct av_cm_note_buffer){.question = question, .is_local = name.any.sa_family == AF_UNIX};
    if (name.any.sa_family == AF_INET || name.any.sa_family == AF_INET6)
        buffer->peer = av_address_of_name(&name.any);
    if (!own_key())
        return !question || av_cm_note_send(question, buffer, fd);
    if (!av_draw_secret(buffer->own_challenge, AV_CHALLENGE_BYTES))
        return false;
    /* As long as a plain note, so that a peer with no key reads it. */
    uint8_t bytes[AV_CM_NOTE_BYTES] = {0};
    memcpy(av_prefix_write(own_key(), AV_SEALED_CHALLENGE, bytes), buffer->own_challenge,
           AV_CHALLENGE_BYTES);
    return send_all(fd, bytes, sizeof bytes);
}

/* For the first bytes that the peer sends. False if the stream is no good. */
static bool take_opening(struct av_cm_note_buffer *buffer, int fd)
{
    const struct av_address peer = peer_of(buffer);
    if (report_mismatch(&peer, buffer->bytes, buffer->count)) {
        /* In every other case, the peer has had our first bytes already. */
        uint8_t refusal[AV_CM_PACKED_BYTES];
        if (!own_key() && !buffer->question)
            (void)send_all(fd, refusal, av_cm_refusal_pack(refusal));
        return false;
    }
    if (!own_key())
        return true;
    if (av_prefix_kind(buffer->bytes, buffer->count) != AV_SEALED_CHALLENGE)
        return false;
    memcpy(buffer->peers_challenge, &buffer->bytes[AV_PREFIX_BYTES], AV_CHALLENGE_BYTES);
    buffer->is_challenged = true;
    buffer->count = 0;
    return !buffer->question || av_cm_note_send(buffer->question, buffer, fd);
}

int av_cm_note_receive(struct av_cm_note *note, struct av_cm_note_buffer *buffer, int fd)
{
    const size_t wanted = buffer->is_challenged ? AV_CM_PACKED_BYTES : AV_CM_NOTE_BYTES;
    if (buffer->count == wanted)
        return -EPIPE;
    const long got = av_recv(fd, buffer->bytes + buffer->count, wanted - buffer->count);
    if (got <= 0)
        return got == -EAGAIN ? -EAGAIN : -EPIPE;
    buffer->count = (uint8_t)(buffer->count + got);
    if (buffer->count < wanted)
        return -EAGAIN;
    if (!buffer->is_challenged && !take_opening(buffer, fd))
        return -EPIPE;
    if (buffer->count == 0)
        return -EAGAIN;
    return unpack(note, buffer->own_challenge, buffer->bytes, wanted) ? 0 : -EPIPE;
}
