#include "link/sealing.h"

#include "core/dma.h"
#include "core/greeting.h"
#include "link/link.h"

static int send_bytes(struct av_link *link, uint8_t *bytes, size_t length, uint32_t segment_bytes,
                      av_time now)
{
    struct av_batch batch;
    batch.count = 2;
    batch.length = (uint32_t)length;
    batch.segment_bytes = segment_bytes;
    batch.has_payload = false;
    batch.parts[1] = (struct iovec){bytes, length};
    return av_link_put_on_wire(link, &batch, now);
}

static struct av_location own_location(const struct av_link_hub *hub)
{
    return (struct av_location){hub->config->host->address, hub->config->port};
}

static uint32_t mark_of(const uint8_t offer[AV_KEY_BYTES])
{
    return av_take32(&offer);
}

/* It looks like a probe of no session, so that a peer with no key answers, and gives itself away.
 */
static void send_handshake(struct av_link *link, const struct av_handshake *handshake, av_time now)
{
    uint8_t bytes[AV_FRAME_HEADER_BYTES + AV_HANDSHAKE_BYTES];
    av_frame_encode(&(struct av_frame){.kind = AV_FRAME_PROBE,
                                       .length = AV_HANDSHAKE_BYTES,
                                       .sequence = mark_of(handshake->offer)},
                    bytes);
    av_handshake_write(link->hub->key, handshake, &bytes[AV_FRAME_HEADER_BYTES]);
    (void)send_bytes(link, bytes, sizeof bytes, sizeof bytes, now);
}

void av_link_call(struct av_link *link, av_time now)
{
    const struct av_key *key = link->hub->key;
    if (!av_offer_open(key, &link->seal.offer))
        return;
    struct av_handshake call = av_handshake_make(key, AV_SEALED_CALL, &link->seal.offer, NULL);
    call.session = link->seal.session.id;
    call.from = own_location(link->hub);
    call.to = link->path.location;
    send_handshake(link, &call, now);
}

void av_link_drop_keys(struct av_link *link)
{
    av_session_end(&link->seal.session);
    av_offer_withdraw(&link->seal.offer);
}

bool av_link_has_sealed(const struct av_link *link, const uint8_t *quote)
{
    const struct av_link_seal *seal = &link->seal;
    const struct av_frame sent = av_frame_decode(quote);
    if (sent.kind == AV_SEALED_FRAME_KIND)
        return sent.session == seal->session.id && sent.session != 0;
    return seal->offer.is_open && sent.sequence == mark_of(seal->offer.shown);
}

/* Uses up the parts that it copies. Returns the first that is left. */
static struct iovec *gather(struct iovec *part, uint8_t *to, size_t wanted)
{
    for (; wanted > 0; part += part->iov_len == 0) {
        const size_t used = AV_MIN(wanted, part->iov_len);
        av_dma_copy(to, part->iov_base, used);
        *part = (struct iovec){(uint8_t *)part->iov_base + used, part->iov_len - used};
        to += used;
        wanted -= used;
    }
    return part;
}

int av_link_send_sealed(struct av_link *link, struct av_batch *batch, av_time now)
{
    if (link->seal.session.id == 0) {
        av_link_call(link, now);
        return 0;
    }
    uint8_t *sealed = link->hub->room->sealed;
    size_t length = 0;
    struct iovec *part = &batch->parts[1];
    for (uint32_t done = 0; done < batch->length; done += batch->segment_bytes) {
        const uint32_t frame_length = AV_MIN(batch->length - done, batch->segment_bytes);
        part = gather(part, &sealed[length + AV_SEALED_HEADER_BYTES], frame_length);
        length += av_seal_frame(&link->seal.session, &sealed[length], frame_length);
    }
    return send_bytes(link, sealed, length, batch->segment_bytes + AV_SEALED_OVERHEAD, now);
}

/* The call may be a replay, so the present keys stay. */
static void answer(struct av_link *link, const struct av_handshake *call, av_time now)
{
    const struct av_key *key = link->hub->key;
    struct av_link_seal *seal = &link->seal;
    if ((call->session != 0 && call->session == seal->session.id) ||
        !av_offer_open(key, &seal->offer))
        return;
    link->hub->carrier->greeted(link);
    const struct av_handshake reply = av_handshake_make(key, AV_SEALED_ANSWER, &seal->offer, call);
    send_handshake(link, &reply, now);
}

static void take_echo(struct av_link *link, const struct av_handshake *heard, av_time now)
{
    const struct av_key *key = link->hub->key;
    struct av_link_seal *seal = &link->seal;
    if (!av_offer_is_echoed(&seal->offer, heard))
        return;
    const struct av_handshake reply =
        av_handshake_make(key, AV_SEALED_CONFIRMATION, &seal->offer, heard);
    if (!av_session_start(&seal->session, key, &seal->offer, heard))
        return;
    seal->window = (struct av_replay_window){0};
    link->is_said_to_be_gone = false;
    if (heard->kind == AV_SEALED_ANSWER)
        send_handshake(link, &reply, now);
    av_link_ask(link, now);
}

static void take_handshake(struct av_link_hub *hub, struct av_transport *transport,
                           const struct av_location *from, const struct av_handshake *heard,
                           av_time now)
{
    const struct av_location self = own_location(hub);
    if (heard->is_for_stream || !av_handshake_is_between(heard, from, &self))
        return;
    const bool is_call = heard->kind == AV_SEALED_CALL;
    struct av_path *path = av_transport_find(transport, from);
    if (!path && is_call)
        path = av_transport_admit(transport, from);
    if (path)
        (is_call ? answer : take_echo)(av_link_of(path), heard, now);
}

static void take_sealed(struct av_link *link, const uint8_t *frame, size_t length, av_time now)
{
    struct av_link_seal *seal = &link->seal;
    uint8_t *opened = link->hub->room->opened;
    const long opened_length =
        length <= sizeof link->hub->room->opened
            ? av_open_frame(&seal->session, &seal->window, frame, length, opened)
            : -1;
    if (opened_length < 0)
        return;
    /* The keys work, so an answer that somebody has held back must not replace them. */
    if (seal->offer.is_open)
        av_offer_withdraw(&seal->offer);
    link->is_said_to_be_gone = false;
    av_link_input(link, opened, (size_t)opened_length, now);
}

/* For what is no sealed frame. Returns whether a refusal is due. */
static bool take_unsealed(struct av_link_hub *hub, struct av_transport *transport,
                          const struct av_location *from, const struct av_frame *frame,
                          const uint8_t *body, av_time now)
{
    struct av_handshake heard;
    if (frame->kind == AV_FRAME_HELLO && av_greeting_is_plain(body, frame->length)) {
        av_report_keyless_peer(&from->address);
        return true;
    }
    if (frame->kind != AV_FRAME_PROBE)
        return false;
    if (!av_handshake_read(hub->key, body, frame->length, &heard))
        return av_report_foreign_prefix(hub->key, &from->address, body, frame->length);
    take_handshake(hub, transport, from, &heard, now);
    return false;
}

bool av_link_input_sealed(struct av_link_hub *hub, struct av_transport *transport,
                          const struct av_location *from, const uint8_t *datagram, size_t length,
                          av_time now)
{
    struct av_path *path = av_transport_find(transport, from);
    while (length >= AV_FRAME_HEADER_BYTES) {
        const struct av_frame frame = av_frame_decode(datagram);
        const bool is_sealed = frame.kind == AV_SEALED_FRAME_KIND;
        const size_t whole = AV_FRAME_HEADER_BYTES + (size_t)frame.length;
        if (whole > length)
            return false;
        if (is_sealed && path)
            take_sealed(av_link_of(path), datagram, whole, now);
        else if (!is_sealed &&
                 take_unsealed(hub, transport, from, &frame, datagram + AV_FRAME_HEADER_BYTES, now))
            return true;
        datagram += whole;
        length -= whole;
    }
    if (path && av_link_of(path)->seal.offer.is_open)
        (void)av_report_foreign_prefix(hub->key, &from->address, datagram, length);
    return false;
}
