/* A link's sessions and its one timer. */
#include "link/link.h"

#include "core/greeting.h"
#include "core/node.h"
#include "core/system.h"

#include <errno.h>
#include <stdlib.h>

#define FIRST_HELLO_WAIT (500 * AV_MICROSECOND)
#define LONGEST_WAIT (200 * AV_MILLISECOND)
/* Then the link starts afresh, and falls quiet unless a QP still wants it. */
#define LONGEST_SILENCE (10 * AV_SECOND)
/* No longer than a stranger is remembered, so that an old echo finds no taker. */
#define TOKEN_PERIOD (3 * AV_SECOND)
/* With a key, ICMP's word that the peer has gone counts only after this much silence. */
#define SILENCE_OF_THE_GONE (50 * AV_MILLISECOND)

enum {
    /* A peer that has lost its keys can't say so. */
    UNANSWERED_BEFORE_CALL = 2,
    HELLO_BODY_BYTES = AV_GREETING_BYTES + 4,
    /* Room in a fragment's first frame for its header, and an ACK before it. */
    FRAGMENT_OVERHEAD = 72,
};

int av_link_hub_open(struct av_link_hub *hub, const struct av_carrier *carrier,
                     const struct av_transport_config *config, uint32_t frame_bytes,
                     uint32_t capacity)
{
    *hub = (struct av_link_hub){
        .carrier = carrier, .config = config, .key = av_key_of(config), .frame_bytes = frame_bytes};
    hub->token_secret = carrier->random();
    hub->room = hub->key ? malloc(sizeof *hub->room) : NULL;
    if (hub->key && !hub->room)
        return -ENOMEM;
    return av_intake_open(&hub->intake, frame_bytes - AV_FRAME_HEADER_BYTES, capacity);
}

void av_link_hub_close(struct av_link_hub *hub)
{
    av_intake_close(&hub->intake);
    free(hub->room);
}

static void offer_new_token(struct av_link *link)
{
    do
        link->offered_token = (uint32_t)link->hub->carrier->random();
    while (link->offered_token == 0 || link->offered_token == link->own_token);
}

static uint64_t stir(uint64_t bits)
{
    bits *= UINT64_C(0x9e3779b97f4a7c15);
    return bits ^ bits >> 32;
}

/* A flood may push a new link out between a peer's HELLO and its echo. Within the same period, its
 * successor offers the same token, and so takes the echo. */
static void offer_first_token(struct av_link *link)
{
    const struct av_location *peer = &link->path.location;
    const uint64_t period = av_transport_time(link->path.transport) / TOKEN_PERIOD;
    const uint8_t *at = peer->address.bytes;
    uint64_t mix = stir(link->hub->token_secret ^ (period << 16 | peer->port));
    mix = stir(mix ^ av_take64(&at));
    mix = stir(mix ^ av_take64(&at));
    link->offered_token = AV_MAX((uint32_t)mix, 1);
}

static void agree_on_frames(struct av_link *link, uint32_t frame_bytes)
{
    link->body_bytes = frame_bytes - av_link_overhead(link);
    link->batch_frames = AV_MIN(AV_BATCH_BYTES / frame_bytes, AV_BATCH_FRAMES);
    link->path.best_fragment_bytes = link->batch_frames * link->body_bytes - FRAGMENT_OVERHEAD;
    link->path.largest_fragment_bytes = AV_LINK_WINDOW / 2 * link->body_bytes;
}

static void end_session(struct av_link *link)
{
    link->is_established = false;
    link->is_confirmed = false;
    link->wants_session = false;
    link->must_break = false;
    link->unanswered = 0;
    link->is_said_to_be_gone = false;
    av_link_receiver_reset(link);
    av_link_sender_reset(&link->sender);
}

static void break_now(struct av_link *link, enum av_break cause)
{
    end_session(link);
    offer_new_token(link);
    av_link_drop_keys(link);
    av_path_broke(&link->path, cause);
}

void av_link_arm(struct av_link *link, av_time due)
{
    av_timer_arm(link->hub->config->timers, &link->timer, due);
}

void av_link_break_soon(struct av_link *link, enum av_break cause)
{
    link->must_break = true;
    link->break_cause = cause;
    av_link_arm(link, 0);
}

void av_link_shrink_frames(struct av_link *link, uint32_t frame_bytes)
{
    if (frame_bytes < AV_SMALLEST_FRAME_BYTES || frame_bytes >= link->own_frame_bytes)
        return;
    link->own_frame_bytes = frame_bytes;
    if (link->is_established)
        av_link_break_soon(link, AV_BREAK_TRANSIENT);
}

void av_link_said_too_long(struct av_link *link, uint32_t frame_bytes)
{
    if (!link->hub->key)
        av_link_shrink_frames(link, frame_bytes);
    else if (frame_bytes >= AV_SMALLEST_FRAME_BYTES)
        link->rumoured_frame_bytes = frame_bytes;
}

static bool is_current(const struct av_link *link, const uint8_t *quote)
{
    if (link->hub->key)
        return av_link_has_sealed(link, quote);
    const struct av_frame sent = av_frame_decode(quote);
    if (sent.kind == AV_FRAME_HELLO)
        return sent.sequence == (link->is_established ? link->own_token : link->offered_token);
    return link->is_established && sent.session == link->session;
}

void av_link_refused(struct av_link *link, const uint8_t *quote, size_t length)
{
    if (length >= AV_FRAME_HEADER_BYTES ? !is_current(link, quote) : link->unanswered <= 1)
        return;
    if (!link->hub->key || !link->is_established) {
        av_link_break_soon(link, AV_BREAK_PEER_GONE);
    } else if (!link->is_said_to_be_gone) {
        link->is_said_to_be_gone = true;
        link->unanswered = 0; /* the silence counts from now */
        av_link_arm(link, 0);
    }
}

struct av_frame av_link_header(struct av_link *link, uint8_t kind, uint8_t flags)
{
    struct av_frame frame = {.kind = kind, .flags = flags, .session = link->session};
    av_link_receiver_report(link, &frame);
    return frame;
}

/* `bytes` has room for the header, and then holds the body. */
void av_link_send_control(struct av_link *link, struct av_frame *frame, uint8_t *bytes, av_time now)
{
    struct av_batch batch;
    av_frame_encode(frame, bytes);
    batch.count = 2;
    batch.length = batch.segment_bytes = AV_FRAME_HEADER_BYTES + (uint32_t)frame->length;
    batch.has_payload = false;
    batch.parts[1] = (struct iovec){bytes, batch.length};
    (void)av_link_send(link, &batch, now);
}

static void send_hello(struct av_link *link, uint32_t token, uint32_t echo, av_time now)
{
    uint8_t bytes[AV_FRAME_HEADER_BYTES + HELLO_BODY_BYTES];
    struct av_frame hello = {
        .kind = AV_FRAME_HELLO,
        .flags = token == link->offered_token ? AV_FRAME_ANSWER : 0,
        .window = av_intake_window(&link->hub->intake),
        .length = HELLO_BODY_BYTES,
        .sequence = token,
        .ack = echo,
    };
    av_greeting_encode(link->hub->config, &bytes[AV_FRAME_HEADER_BYTES]);
    av_put32(&bytes[AV_FRAME_HEADER_BYTES + AV_GREETING_BYTES], link->own_frame_bytes);
    link->hello_at = now;
    av_link_send_control(link, &hello, bytes, now);
}

static void introduce(struct av_link *link, av_time now)
{
    if (link->is_established)
        send_hello(link, link->own_token, link->peer_token, now);
    else
        send_hello(link, link->offered_token, 0, now);
}

/* Only the echo of a token that we offered starts a session, so a late HELLO can't end one. */
static void take_hello(struct av_link *link, const struct av_frame *hello, const uint8_t *body,
                       av_time now)
{
    struct av_greeting greeting;
    if (hello->length < HELLO_BODY_BYTES || hello->sequence == 0 ||
        !av_greeting_decode(body, &link->path.location.address, &greeting))
        return;
    const uint8_t *at = body + AV_GREETING_BYTES;
    const uint32_t frame_bytes = av_take32(&at);
    if (frame_bytes < AV_SMALLEST_FRAME_BYTES)
        return;

    if (hello->ack == link->offered_token) {
        const bool had_session = link->is_established;
        const bool is_in_vain =
            link->peer_id != greeting.identity.id && !av_link_is_confirmed(&link->path);
        link->peer_id = greeting.identity.id;
        end_session(link);
        link->is_established = true;
        link->own_token = link->offered_token;
        link->peer_token = hello->sequence;
        link->session = link->own_token + link->peer_token;
        link->hub->token_secret = link->hub->carrier->random();
        link->sender.peer_window = av_window_frames(hello->window);
        offer_new_token(link);
        agree_on_frames(link, AV_MIN(frame_bytes, link->own_frame_bytes));
        if (had_session)
            av_path_broke(&link->path, is_in_vain ? AV_BREAK_PEER_REPLACED : AV_BREAK_TRANSIENT);
        av_path_opened(&link->path);
    }
    if (!(hello->flags & AV_FRAME_ANSWER))
        return;
    if (link->is_established && hello->sequence == link->peer_token) {
        introduce(link, now);
    } else if (hello->ack == 0) {
        link->hub->carrier->greeted(link);
        send_hello(link, link->offered_token, hello->sequence, now);
    }
}

static av_time backed_off(av_time first, unsigned unanswered)
{
    return AV_MAX(first, AV_MIN(first << AV_MIN(unanswered, 12U), LONGEST_WAIT));
}

/* When we next ask a silent peer. */
static av_time asking_time(const struct av_link *link)
{
    if (link->wants_session)
        return link->hello_at + backed_off(FIRST_HELLO_WAIT, link->unanswered);
    if (!av_link_sender_awaits_ack(&link->sender) && !link->is_said_to_be_gone)
        return AV_NEVER;
    return link->sender.quiet_since +
           backed_off(av_link_sender_probe_wait(&link->sender), link->unanswered);
}

void av_link_ask(struct av_link *link, av_time now)
{
    /* A peer that missed our last HELLO may still be in an earlier session. */
    if (link->is_established ? !link->is_confirmed : link->wants_session)
        introduce(link, now);
    if (link->is_established)
        av_link_sender_probe(link, now);
}

static void ask_again(struct av_link *link, av_time now)
{
    if (link->unanswered++ == 0)
        link->silent_since = now;
    link->hub->carrier->unanswered(link, link->unanswered);
    if (link->must_break)
        return;
    if (now - link->silent_since > LONGEST_SILENCE) {
        av_link_break_soon(link, AV_BREAK_TRANSIENT);
        return;
    }
    if (link->is_said_to_be_gone && now - link->silent_since >= SILENCE_OF_THE_GONE) {
        av_link_break_soon(link, AV_BREAK_PEER_GONE);
        return;
    }
    av_link_ask(link, now);
    if (link->seal.session.id != 0 && link->unanswered >= UNANSWERED_BEFORE_CALL)
        av_link_call(link, now);
}

static void expire(struct av_timer *timer, av_time now)
{
    struct av_link *link = AV_CONTAINER(timer, struct av_link, timer);
    if (link->must_break) {
        break_now(link, link->break_cause);
        return;
    }
    av_link_receiver_expire(link, now);
    av_link_sender_expire(link, now);
    if (now >= asking_time(link))
        ask_again(link, now);
    av_link_arm(link, asking_time(link));
}

void *av_link_allocate(size_t bytes, size_t link_offset)
{
    const size_t sender = link_offset + offsetof(struct av_link, sender);
    return av_allocate_with_buffer(bytes, sender + offsetof(struct av_link_sender, slots),
                                   sender + sizeof(struct av_link_sender));
}

void av_link_open(struct av_link *link, struct av_link_hub *hub, const struct av_path *base)
{
    link->path = *base;
    link->hub = hub;
    link->own_frame_bytes = hub->frame_bytes;
    const struct av_host *host = hub->config->host;
    link->may_invite_trains =
        !hub->key &&
        (!host->may_join_frames || av_address_equal(&base->location.address, &host->address));
    av_timer_init(&link->timer, expire);
    agree_on_frames(link, hub->frame_bytes);
    offer_first_token(link);
    end_session(link);
}

void av_link_close(struct av_link *link)
{
    av_link_end_faults(link);
    av_link_drop_keys(link);
    av_link_receiver_reset(link);
    av_timer_cancel(link->hub->config->timers, &link->timer);
}

void av_link_connect(struct av_path *path, av_time now)
{
    struct av_link *link = av_link_of(path);
    if (link->wants_session)
        return;
    link->wants_session = true;
    introduce(link, now);
    av_link_arm(link, asking_time(link));
}

void av_link_flush(struct av_path *path, av_time now)
{
    struct av_link *link = av_link_of(path);
    av_link_sender_flush(link, now);
    av_link_receiver_flush(link, now);
    av_link_arm(link, asking_time(link));
}

bool av_link_is_confirmed(struct av_path *path)
{
    const struct av_link_sender *sender = &av_link_of(path)->sender;
    return sender->oldest == sender->end;
}

bool av_link_settle(struct av_path *path, av_time now)
{
    struct av_link *link = av_link_of(path);

    link->receiver.owes_status |= link->receiver.unreported > 0;
    av_link_flush(path, now);
    return link->sender.oldest == link->sender.end;
}

bool av_link_take_header(struct av_link *link, const struct av_frame *frame, av_time now)
{
    if (!link->is_established || frame->session != link->session) {
        /* One of us has lost the session, or its last HELLO. */
        if (now - link->hello_at >= FIRST_HELLO_WAIT)
            introduce(link, now);
        return false;
    }
    if (link->must_break)
        return false;
    link->is_confirmed = true;
    av_link_sender_take_report(link, frame, now);
    return true;
}

static void take_frame(struct av_link *link, const struct av_frame *frame, const uint8_t *body,
                       av_time now)
{
    if (frame->kind == AV_FRAME_DATA) {
        av_link_receiver_take_data(link, frame, body, now);
    } else if (frame->kind == AV_FRAME_STATUS) {
        av_link_sender_take_status(link, frame, body, now);
    } else if (frame->kind == AV_FRAME_PROBE) {
        av_peer_heard(link->path.peer);
        link->receiver.probe = frame->sequence;
        av_link_receiver_owe_status(link);
    }
}

struct av_link *av_link_from(struct av_transport *transport, const struct av_location *from,
                             const uint8_t *datagram, size_t length)
{
    struct av_path *path = av_transport_find(transport, from);
    if (!path && av_frame_is_plausible(datagram, length))
        path = av_transport_admit(transport, from);
    return path ? av_link_of(path) : NULL;
}

/* The bytes may be the call or the refusal of a peer that has one. */
AV_COLD static void notice_key(const struct av_link *link, const uint8_t *bytes, size_t length)
{
    (void)av_report_foreign_prefix(link->hub->key, &link->path.location.address, bytes, length);
}

void av_link_input(struct av_link *link, const uint8_t *datagram, size_t length, av_time now)
{
    for (unsigned frames = 1; length >= AV_FRAME_HEADER_BYTES; frames++) {
        const struct av_frame frame = av_frame_decode(datagram);
        const uint8_t *body = datagram + AV_FRAME_HEADER_BYTES;
        length -= AV_FRAME_HEADER_BYTES;
        if (frame.kind == AV_FRAME_HELLO && frame.length <= length) {
            take_hello(link, &frame, body, now);
        } else if (!av_link_take_header(link, &frame, now)) {
            if (frame.kind == AV_FRAME_PROBE)
                notice_key(link, body, length);
            return;
        } else if (frame.length > length) {
            av_link_receiver_note_batch(link, false); /* the start of a train that was cut */
            return;
        } else {
            take_frame(link, &frame, body, now);
            if (frame.length == length && (frames > 1 || (frame.flags & AV_FRAME_MORE)))
                av_link_receiver_note_batch(link, !(frame.flags & AV_FRAME_MORE));
        }
        datagram = body + frame.length;
        length -= frame.length;
    }
    if (length > 0)
        notice_key(link, datagram, length);
}
