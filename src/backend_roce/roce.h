/* RoCEv2 over ordinary UDP sockets.
 *
 * All endpoints of a host share port 4791, where a filter steers each packet to the one that its QP
 * number points to. Each also has its slot's port. It sends from there, and takes there the packets
 * of its own host, and those that were steered to another endpoint by mistake. */
#ifndef AV_BACKEND_ROCE_ROCE_H
#define AV_BACKEND_ROCE_ROCE_H

#include "core/backend.h"
#include "core/list.h"
#include "inject/wire.h"
#include "roce/envelope.h"
#include "roce/packet.h"

#include <sys/socket.h>

enum {
    AV_ROCE_BATCH_BYTES = 65000,
    AV_ROCE_BATCH_PACKETS = 64,
    AV_ROCE_DATAGRAMS_PER_CALL = 16,
    AV_ROCE_MOST_STEERED = 256,
    AV_ROCE_REFUSALS_KEPT = 8,
    AV_ROCE_NOTE_MARK = 0xff, /* no opcode of a packet that we take */
    AV_ROCE_NOTE_VERSION = 1,
};

enum av_roce_note_kind {
    AV_ROCE_FORWARDED = 1, /* the packet follows */
    AV_ROCE_ROLL_CALL,
    AV_ROCE_PRESENT,
};

/* What the endpoints of one host tell each other. */
struct av_roce_note {
    uint8_t mark, version, kind, traffic_class;
    __be16 place; /* in the kernel's list of the sockets at port 4791 */
    __be16 identification;
    __be16 source_port;
    uint8_t hop_limit, reserved;
    struct av_address from;
};

/* Packets of one size for one destination, the last perhaps shorter: the kernel cuts them apart. */
struct av_roce_batch {
    struct av_roce_envelope envelope;
    uint16_t port;
    uint16_t steered_to; /* at an anyverbs host, all of them go where the first does */
    uint32_t length, packet_bytes, packets;
    uint64_t packets_ever;
    uint8_t bytes[AV_ROCE_BATCH_BYTES];
};

struct av_roce_inbox {
    struct mmsghdr headers[AV_ROCE_DATAGRAMS_PER_CALL];
    struct iovec rooms[AV_ROCE_DATAGRAMS_PER_CALL];
    union av_socket_name senders[AV_ROCE_DATAGRAMS_PER_CALL];
    _Alignas(
        struct cmsghdr) uint8_t controls[AV_ROCE_DATAGRAMS_PER_CALL][3 * CMSG_SPACE(sizeof(int))];
    uint8_t bytes[AV_ROCE_DATAGRAMS_PER_CALL][1 << 16];
};

struct av_roce_steering {
    struct av_timer timer;
    av_time next_call;
    bool is_counting;
    bool heard_twice; /* so more places were called than there are */
    uint16_t called, count;
    struct {
        uint16_t slot, place;
    } members[AV_ROCE_MOST_STEERED];
};

struct av_roce {
    struct av_transport transport; /* its `fd` is at port 4791 */
    int own_fd;
    int management_fd;
    av_time busy_until[2]; /* each of the two sockets is read at every turn until then */
    bool cuts_batches;
    bool has_warned;
    struct av_list waiting_paths; /* for room in the socket */
    struct av_timer retry;
    struct av_roce_steering steering;
    struct av_roce_batch batch;
    struct av_roce_inbox inbox;
};

struct av_roce_path {
    struct av_path path;
    struct av_list in_waiting;
    struct av_faulty_wire faulty_wire;
    struct {
        av_time at;
        uint16_t port;
    } refusals[AV_ROCE_REFUSALS_KEPT]; /* by ICMP; a port's place is its remainder */
};

static inline struct av_roce *av_roce_of(struct av_transport *transport)
{
    return AV_CONTAINER(transport, struct av_roce, transport);
}

static inline struct av_roce_path *av_roce_path_of(struct av_path *path)
{
    return AV_CONTAINER(path, struct av_roce_path, path);
}

/* faults.c */
extern const struct av_wire_end av_roce_wire_end;
bool av_roce_queue_with_faults(struct av_path *path, const struct av_piece *piece,
                               const uint8_t *payload);

/* send.c */
bool av_roce_add_to_batch(struct av_path *path, const struct av_piece *piece,
                          const uint8_t *payload);
void av_roce_sending_open(struct av_roce *roce);
bool av_roce_queue(struct av_path *path, const struct av_piece *piece, const uint8_t *payload);
void av_roce_flush(struct av_path *path, av_time now);
bool av_roce_settle(struct av_path *path, av_time now);
/* Hands a packet to the host's connection managers, if it is for them; see core/management.h. */
void av_roce_publish(struct av_roce *roce, const struct av_location *other, bool was_refused,
                     const struct av_piece *piece, const uint8_t *payload);
/* To a port of this host. Fills in the note's mark and version. */
void av_roce_send_note(const struct av_roce *roce, uint16_t port, struct av_roce_note note,
                       const uint8_t *packet, uint32_t length);

/* receive.c */
void av_roce_inbox_open(struct av_roce_inbox *inbox);
bool av_roce_receive(struct av_transport *transport, unsigned events, av_time now);

/* refusals.c. Takes what ICMP has said of our packets. */
void av_roce_read_refusals(struct av_roce *roce, av_time now);
bool av_roce_is_gone(const struct av_path *path, uint32_t qp_number, av_time since);

/* steering.c */
void av_roce_steering_open(struct av_roce *roce);
/* The port of this host's endpoint that has this QP, or that a packet is for; else 0. */
uint16_t av_roce_port_of(const struct av_transport *transport, uint32_t qp_number);
uint16_t av_roce_port_for(const struct av_roce *roce, const struct av_piece *piece);
/* A packet of ours went elsewhere first. */
void av_roce_steering_has_failed(struct av_roce *roce, av_time now);
void av_roce_take_presence(struct av_roce *roce, uint16_t port, uint16_t place);

#endif
