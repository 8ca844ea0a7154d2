/* Multicast on the wire: IP multicast, whatever the backend. See docs/wire.md. */
#ifndef AV_CORE_GROUP_SOCKET_H
#define AV_CORE_GROUP_SOCKET_H

#include "core/limits.h"
#include "core/node.h"
#include "core/piece.h"
#include "core/work_queue.h"
#include "seal/group.h"

struct av_group_label {
    uint8_t magic[4];
    __be32 version;
    struct av_address group;
    struct av_address source;
};

enum {
    AV_LARGEST_GROUP_DATAGRAM = AV_GROUP_OVERHEAD + sizeof(struct av_group_label) +
                                AV_PIECE_MAX_HEADER_BYTES + AV_MAX_DATAGRAM_BYTES
};

/* A process's membership of a group. */
struct av_group_socket {
    int fd;
    struct av_address address;
    const struct av_key *key; /* or NULL */
    struct av_group_memory memory;
};

struct av_group_message {
    struct av_group_label label;
    uint8_t bytes[AV_LARGEST_GROUP_DATAGRAM];
    struct av_piece piece;
    const uint8_t *payload; /* NULL if it was junk, or for another group */
};

/* Opens `*fd` if that is negative. False if the piece is lost. */
bool av_group_socket_send(const struct av_node *node, int *fd, const struct av_route *route,
                          const uint8_t *piece, uint32_t length);

/* Returns a socket that gets what is sent to the group, or a negative errno. */
int av_group_socket_join(const struct av_node *node, const struct av_address *group);
/* False if nothing waits. */
bool av_group_socket_receive(struct av_group_socket *group, struct av_group_message *message);

#endif
