/* What the leader and the other processes tell each other, over TCP. Every message has the same
 * size. The leader gives orders, and each gets one answer of its own kind. */
#ifndef AV_PROBE_MESSAGES_H
#define AV_PROBE_MESSAGES_H

#include "core/timer.h"

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PROTOCOL_VERSION = 1,
    NAME_SIZE = 256,
    BOOT_ID_SIZE = 40,
    MILLION = 1000000,
};

enum message_kind {
    MESSAGE_HELLO = 1,
    MESSAGE_WELCOME,
    MESSAGE_STILL_HERE, /* not answered */
    MESSAGE_DONE,       /* not answered */
    MESSAGE_FAILED,     /* with a reason; not answered */
    ORDER_SPEED,
    ORDER_OPEN,
    ORDER_CONNECT,
    ORDER_ECHO, /* answered before the pings come */
    ORDER_PING,
    ORDER_STREAM,
    ORDER_CLOSE,
};

struct hello {
    __be32 rank;
    __be32 size;
    __be32 allotted_cpus; /* 0 if the launcher doesn't say */
    __be32 cores;
    char boot_id[BOOT_ID_SIZE];
    char name[NAME_SIZE];
};

struct qp_address {
    uint8_t gid[16];
    __be64 buffer;
    __be32 key;
    __be32 number;
    __be16 lid;
    uint8_t mtu;
    uint8_t unused[5];
};

/* In millionths. */
struct speed_answer {
    __be64 core_speed;
    __be64 lone_share;
    __be64 cpus;
};

struct message {
    __be64 token; /* tells one probe from another; in a hello and its answer */
    uint8_t version;
    uint8_t kind;
    uint8_t is_for_twin; /* the second process of a link within a host */
    uint8_t unused[5];
    union {
        char reason[504];
        struct hello hello;
        __be32 slots;
        char peer_host[NAME_SIZE];
        struct speed_answer speed;
        struct qp_address address;
        __be64 round_trip_ns;
        __be64 bytes_per_second;
    };
};

_Static_assert(sizeof(struct message) == 520, "the layout is the protocol's");

/* These return 0 or a negative errno, which is -EPIPE at the end of the stream. */
int send_message(int fd, const struct message *message);
int receive_message(int fd, struct message *message, av_time deadline);
/* Takes what has come, after the `*filled` bytes of earlier calls. -EAGAIN: it is not yet whole. */
int receive_part(int fd, struct message *message, size_t *filled);

/* Sleeps until there is one of poll's events. False at the deadline. */
bool await_event(int fd, short events, av_time deadline);
/* As poll takes them. */
int milliseconds_until(av_time deadline);

static inline av_time earlier(av_time one, av_time other)
{
    return one < other ? one : other;
}

#endif
