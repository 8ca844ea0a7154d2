/* On roce and on real devices the library can't use a key, so there each link proves it and is
 * sealed here, with the library's handshake and ciphers. */
#include "core/process.h"
#include "sched/mesh/parts.h"
#include "seal/handshake.h"
#include "seal/key_file.h"
#include "tool/arrays.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An end's handshake and its hello may be on their way at once. */
enum {
    HANDSHAKE_AT = 0,
    HELLO_AT = AV_HANDSHAKE_BYTES,
};
_Static_assert(HELLO_AT + sizeof(struct hello) + TAG_BYTES <= PROOF_BYTES, "both have room");
_Static_assert((int)TAG_BYTES == (int)AV_TAG_BYTES, "frames leave room for the cipher's tag");

struct link_seal {
    struct av_offer offer;
    struct av_session session;
};

bool seal_read_key(struct mesh *mesh, char *why, size_t why_size)
{
    struct av_reason reason;
    av_process_lock();
    const int error = av_key_file_open(mesh->options.key_file, &mesh->key, &reason);
    av_process_unlock();
    if (error)
        snprintf(why, why_size, "%s", reason.text);
    else
        snprintf(mesh->fingerprint, sizeof mesh->fingerprint, "%s",
                 av_fingerprint_format(mesh->key->of[AV_KEY_FINGERPRINT]).text);
    return !error;
}

void seal_begin(struct link *link)
{
    if (!link->peer->mesh->key)
        return;
    link->seal = allocate(1, sizeof *link->seal);
    if (!av_offer_open(link->peer->mesh->key, &link->seal->offer))
        link_fail(link, "this host gives no random numbers for a session's key");
}

void seal_end(struct link *link)
{
    if (link->seal)
        explicit_bzero(link->seal, sizeof *link->seal);
    free(link->seal);
}

size_t seal_frame(struct link *link, uint8_t *frame, size_t length)
{
    if (!link->seal)
        return length;
    av_cipher_seal(&link->seal->session.out, frame, 0, length);
    return length + TAG_BYTES;
}

bool seal_open_frame(struct link *link, uint8_t *frame, size_t *length)
{
    if (!link->seal)
        return true;
    struct av_cipher *const in = &link->seal->session.in;
    if (*length < TAG_BYTES ||
        !av_cipher_open(in, in->next++, frame, 0, *length - TAG_BYTES, frame)) {
        link_fail(link, "a frame was not sealed with the key, or was changed on its way");
        return false;
    }
    *length -= TAG_BYTES;
    return true;
}

static struct av_location location_of(const char *node)
{
    union node_address address = {.v6 = {0}};
    node_address_parse(node, &address);
    struct av_location location = {.port = node_address_port(&address)};
    const struct in6_addr ip = node_address_ip(&address);
    memcpy(location.address.bytes, &ip, sizeof ip);
    return location;
}

static void send_handshake(struct link *link, enum av_sealed_kind kind,
                           const struct av_handshake *heard)
{
    const struct mesh *const mesh = link->peer->mesh;
    struct av_handshake handshake = av_handshake_make(mesh->key, kind, &link->seal->offer, heard);
    handshake.from = location_of(mesh->self);
    handshake.to = location_of(link->peer->node);
    uint8_t *const frame = link_proof_room(link) + HANDSHAKE_AT;
    av_handshake_write(mesh->key, &handshake, frame);
    link_post_proof(link, frame, AV_HANDSHAKE_BYTES);
}

void seal_call(struct link *link)
{
    send_handshake(link, AV_SEALED_CALL, NULL);
}

/* Anybody could have sent or changed the first, which rdma_cm carried. */
static void repeat_hello(struct link *link)
{
    uint8_t *const frame = link_proof_room(link) + HELLO_AT;
    memcpy(frame, &link->own_hello, sizeof link->own_hello);
    link_post_proof(link, frame, seal_frame(link, frame, sizeof link->own_hello));
}

/* Our fingerprint tells the caller what is wrong, and it then hangs up. */
static void refuse(struct link *link)
{
    if (link->is_dialed || !link->seal->offer.is_open) {
        link_fail(link, "no agent with this key listens there");
        return;
    }
    av_offer_withdraw(&link->seal->offer);
    uint8_t *const frame = link_proof_room(link) + HANDSHAKE_AT;
    av_prefix_write(link->peer->mesh->key, AV_SEALED_REFUSAL, frame);
    link_post_proof(link, frame, AV_PREFIX_BYTES);
}

static void take_handshake(struct link *link, const uint8_t *frame, size_t length)
{
    const struct av_key *const key = link->peer->mesh->key;
    struct link_seal *const seal = link->seal;
    const struct av_location from = location_of(link->peer->node);
    const struct av_location to = location_of(link->peer->mesh->self);
    struct av_handshake heard;
    if (!seal->offer.is_open || av_report_foreign_prefix(key, &from.address, frame, length) ||
        !av_handshake_read(key, frame, length, &heard) ||
        !av_handshake_is_between(&heard, &from, &to) ||
        heard.kind != (link->is_dialed ? AV_SEALED_ANSWER : AV_SEALED_CALL) ||
        (link->is_dialed && !av_offer_is_echoed(&seal->offer, &heard))) {
        refuse(link);
        return;
    }
    if (!link->is_dialed)
        send_handshake(link, AV_SEALED_ANSWER, &heard);
    if (!av_session_start(&seal->session, key, &seal->offer, &heard))
        link_fail(link, "its handshake gives no session's key");
    else if (link->is_dialed)
        repeat_hello(link);
}

bool seal_take_proof(struct link *link, uint8_t *frame, size_t length)
{
    if (!link->seal->session.id) {
        take_handshake(link, frame, length);
        return false;
    }
    if (!seal_open_frame(link, frame, &length))
        return false;
    if (length != sizeof link->their_hello || memcmp(frame, &link->their_hello, length) != 0) {
        link_fail(link, "its hello was changed on its way");
        return false;
    }
    if (!link->is_dialed)
        repeat_hello(link);
    return true;
}
