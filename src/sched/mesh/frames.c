#include "core/system.h"
#include "sched/mesh/parts.h"
#include "tool/arrays.h"

#include <stdlib.h>
#include <string.h>

enum control_type {
    FRAME_ANSWER = 1,
    FRAME_PING,
    FRAME_GOODBYE,
};

/* A receive's wr_id is its slot. */
enum {
    SENT_DATA = QUEUE_DEPTH,
    SENT_CONTROL,
};

enum {
    LINK_BYTES = (QUEUE_DEPTH + WINDOW) * FRAME_BYTES + PROOF_BYTES,
    FRAME_ROOM = FRAME_BYTES - FRAME_HEADER_BYTES - TAG_BYTES,
    EVENTS_AT_ONCE = 64,
};

struct frame_header {
    __be16 type;
    __be16 zero;
    __be32 taken;
    __be32 message_length;
};
_Static_assert(sizeof(struct frame_header) == FRAME_HEADER_BYTES, "the header has no padding");

static uint8_t *slot_at(const struct link *link, size_t slot)
{
    return link->frames + slot * FRAME_BYTES;
}

static int post_receive(struct link *link, size_t slot)
{
    struct ibv_sge piece = {(uintptr_t)slot_at(link, slot), FRAME_BYTES, link->region->lkey};
    struct ibv_recv_wr request = {.wr_id = slot, .sg_list = &piece, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    return ibv_post_recv(link->id->qp, &request, &refused);
}

static int make_queues(struct link *link)
{
    const struct mesh *const mesh = link->peer->mesh;
    link->frames = allocate(LINK_BYTES, 1);
    link->region = ibv_reg_mr(mesh->domain, link->frames, LINK_BYTES, IBV_ACCESS_LOCAL_WRITE);
    if (!link->region)
        return errno;
    link->cq = ibv_create_cq(mesh->domain->context, 2 * QUEUE_DEPTH, link, mesh->completions, 0);
    if (!link->cq)
        return errno;
    struct ibv_qp_init_attr wishes = {
        .send_cq = link->cq,
        .recv_cq = link->cq,
        .cap = {QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, FRAME_HEADER_BYTES + TAG_BYTES},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1,
    };
    if (rdma_create_qp(link->id, mesh->domain, &wishes))
        return errno;
    int error = ibv_req_notify_cq(link->cq, 0);
    for (size_t slot = 0; !error && slot < QUEUE_DEPTH; slot++)
        error = post_receive(link, slot);
    return error;
}

bool link_make_queues(struct link *link)
{
    const int error = make_queues(link);
    if (error)
        link_fail(link, "can't make a queue pair: %s", strerror(error));
    return !error;
}

static struct frame_header make_header(const struct link *link, uint16_t type, size_t length)
{
    return (struct frame_header){.type = htons(type),
                                 .taken = htonl(link->taken),
                                 .message_length = htonl((uint32_t)length)};
}

static bool can_post(const struct link *link)
{
    return link->state == LINK_OPEN && !*link->failure && link->open_sends < QUEUE_DEPTH;
}

static bool post_send(struct link *link, uint64_t id, unsigned flags, const uint8_t *frame,
                      size_t length)
{
    struct ibv_sge piece = {(uintptr_t)frame, (uint32_t)length, link->region->lkey};
    struct ibv_send_wr request = {
        .wr_id = id, .sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = flags};
    struct ibv_send_wr *refused = NULL;
    const int error = ibv_post_send(link->id->qp, &request, &refused);
    if (error)
        link_fail(link, "can't send: %s", strerror(error));
    link->open_sends += !error;
    return !error;
}

uint8_t *link_proof_room(const struct link *link)
{
    return slot_at(link, QUEUE_DEPTH + WINDOW);
}

void link_post_proof(struct link *link, const uint8_t *frame, size_t length)
{
    post_send(link, SENT_CONTROL, 0, frame, length);
}

static bool post_frame(struct link *link, uint16_t type, uint8_t *frame, size_t length)
{
    const bool is_data = type >= MESH_FIRST_TYPE;
    if (!post_send(link, is_data ? SENT_DATA : SENT_CONTROL, is_data ? 0 : IBV_SEND_INLINE, frame,
                   seal_frame(link, frame, length)))
        return false;
    link->owes_answer = false;
    if (type != FRAME_ANSWER && link->asked == AV_NEVER)
        link->asked = av_clock();
    return true;
}

static bool post_control(struct link *link, enum control_type type)
{
    const struct frame_header header = make_header(link, (uint16_t)type, 0);
    uint8_t frame[sizeof header + TAG_BYTES];
    memcpy(frame, &header, sizeof header);
    return can_post(link) && post_frame(link, (uint16_t)type, frame, sizeof header);
}

static bool can_post_data(const struct link *link)
{
    const struct peer *const peer = link->peer;
    return can_post(link) && peer->sender == link && peer->first &&
           (!link->wants_goodbye || peer->offset > 0) && link->posted - link->confirmed < WINDOW &&
           link->posted - link->completed < WINDOW;
}

static void post_data(struct link *link)
{
    struct peer *const peer = link->peer;
    const struct parcel *const parcel = peer->first;
    const struct frame_header header = make_header(link, parcel->type, parcel->length);
    const size_t left = parcel->length - peer->offset;
    const size_t length = left < FRAME_ROOM ? left : FRAME_ROOM;
    uint8_t *const frame = slot_at(link, QUEUE_DEPTH + link->posted % WINDOW);
    memcpy(frame, &header, sizeof header);
    memcpy(frame + sizeof header, parcel->bytes + peer->offset, length);
    if (!post_frame(link, parcel->type, frame, sizeof header + length))
        return;
    link->posted++;
    link->used = av_clock();
    peer->offset += length;
    if (length == left)
        free(peer_take_parcel(peer));
}

/* A goodbye follows the confirmation of all data, so the next link can't overtake this one. */
static void say_goodbye(struct link *link)
{
    struct peer *const peer = link->peer;
    if (link->posted != link->confirmed || (peer->sender == link && peer->offset > 0) ||
        !post_control(link, FRAME_GOODBYE))
        return;
    link->said_goodbye = true;
    if (peer->sender == link)
        peer->sender = NULL;
    peer->mesh->is_due = true;
}

void link_send(struct link *link)
{
    while (can_post_data(link))
        post_data(link);
    if (link->wants_goodbye && !link->said_goodbye)
        say_goodbye(link);
    if (link->wants_ping && post_control(link, FRAME_PING))
        link->wants_ping = false;
    if (link->owes_answer)
        post_control(link, FRAME_ANSWER);
}

static void deliver(const struct link *link, uint16_t type, const uint8_t *bytes, size_t length)
{
    const struct mesh_handlers *const handlers = &link->peer->mesh->handlers;
    if (handlers->receive)
        handlers->receive(handlers->owner,
                          &(struct mesh_message){link->peer->node, type, bytes, length});
}

static bool take_data(struct link *link, uint16_t type, size_t whole, const uint8_t *bytes,
                      size_t length)
{
    struct field_writer *const arriving = &link->arriving;
    if (link->heard_goodbye || whole > MESH_LONGEST_MESSAGE ||
        (arriving->length && (type != link->arriving_type || whole != link->arriving_length)) ||
        length > whole - arriving->length)
        return false;
    link->used = link->heard;
    if (length == whole) {
        deliver(link, type, bytes, length);
        return true;
    }
    link->arriving_type = type;
    link->arriving_length = whole;
    put_raw(arriving, bytes, length);
    if (arriving->length == whole) {
        deliver(link, type, arriving->bytes, whole);
        free(arriving->bytes);
        *arriving = (struct field_writer){0};
    }
    return true;
}

static bool take_frame(struct link *link, size_t slot, size_t length)
{
    uint8_t *const frame = slot_at(link, slot);
    struct frame_header header;
    if (!seal_open_frame(link, frame, &length) || length < sizeof header)
        return false;
    memcpy(&header, frame, sizeof header);
    const uint16_t type = ntohs(header.type);
    if (ntohl(header.taken) - link->confirmed > link->posted - link->confirmed)
        return false;
    link->confirmed = ntohl(header.taken);
    link->heard = av_clock();
    link->asked = link->confirmed != link->posted || link->said_goodbye ? link->heard : AV_NEVER;

    const bool is_data = type >= MESH_FIRST_TYPE;
    if (is_data && !take_data(link, type, ntohl(header.message_length), frame + sizeof header,
                              length - sizeof header))
        return false;
    if (type == FRAME_GOODBYE)
        link->wants_goodbye = link->heard_goodbye = true;
    if (post_receive(link, slot))
        return false;
    link->taken += is_data;
    link->owes_answer |= type != FRAME_ANSWER;
    return true;
}

static void take_proof(struct link *link, size_t slot, size_t length)
{
    const bool is_proved = seal_take_proof(link, slot_at(link, slot), length);
    if (post_receive(link, slot))
        link_fail(link, "can't post a receive");
    if (is_proved && !*link->failure)
        peer_open_link(link);
}

static void take_completion(struct link *link, const struct ibv_wc *completion)
{
    if (completion->status != IBV_WC_SUCCESS) {
        link_fail(link, "the connection broke (%s)", ibv_wc_status_str(completion->status));
    } else if (completion->wr_id >= SENT_DATA) {
        link->open_sends--;
        link->completed += completion->wr_id == SENT_DATA;
    } else if (link->seal && link->state != LINK_OPEN) {
        take_proof(link, completion->wr_id, completion->byte_len);
    } else {
        /* A frame may overtake the news that the connection stands. */
        if (link->state == LINK_ACCEPTING)
            peer_open_link(link);
        if (link->state == LINK_OPEN && !take_frame(link, completion->wr_id, completion->byte_len))
            link_fail(link, "it sent a frame that makes no sense");
    }
}

void link_receive(struct link *link)
{
    struct ibv_wc completions[2 * QUEUE_DEPTH];
    if (!link->cq || link->state == LINK_ENDED)
        return;
    const int count = ibv_poll_cq(link->cq, COUNT(completions), completions);
    if (count < 0)
        link_fail(link, "can't read the completion queue");
    for (int i = 0; i < count && link->state != LINK_ENDED && !*link->failure; i++)
        take_completion(link, &completions[i]);
}

void take_completions(struct mesh *mesh)
{
    struct ibv_cq *cq = NULL;
    void *link = NULL;
    for (int i = 0; i < EVENTS_AT_ONCE && !ibv_get_cq_event(mesh->completions, &cq, &link); i++) {
        ibv_ack_cq_events(cq, 1);
        ibv_req_notify_cq(cq, 0);
        link_receive(link);
    }
}
