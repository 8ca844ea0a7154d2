/* What a job's keeper and its processes say to each other, on a Unix stream socket. The keeper
 * links this too. Both ends are on one host, so numbers are in its order. */
#ifndef AV_CONTROL_MESSAGE_H
#define AV_CONTROL_MESSAGE_H

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define AV_CONTROL_VARIABLE "ANYVERBS_CONTROL"
#define AV_CONTROL_THREAD "anyverbs-ctl"

enum {
    AV_CONTROL_VERSION = 1,
    AV_CONTROL_LONGEST_NAME = 63,
    AV_CONTROL_LONGEST_TEXT = 1 << 24,
};

/* Each is answered by a message of the same kind, whose `number` is 0, or an errno with the reason
 * as text. */
enum av_control_kind {
    AV_CONTROL_PAUSE = 1,   /* `number` is the seconds */
    AV_CONTROL_RESUME,      /* the text is the interface, and then a line break and the backend */
    AV_CONTROL_WHEREABOUTS, /* the answer has the text */
    AV_CONTROL_EXPECT,
};

enum av_control_flag {
    AV_CONTROL_WITH_PEERS = 1 << 0,
    AV_CONTROL_STAYS = 1 << 1, /* no image is planned */
    AV_CONTROL_HAS_INTERFACE = 1 << 2,
    AV_CONTROL_HAS_BACKEND = 1 << 3,
};

struct av_control_head {
    uint32_t kind, number, flags;
};

/* The address has the inode of a PID namespace in it, so that a clone which is restored beside its
 * original finds a keeper of its own. `process` is "self" or a pid. Returns the size. */
socklen_t av_control_address(struct sockaddr_un *address, const char *name, const char *process);

/* These block for as long as the socket does, and return 0 or a negative errno: -EPIPE if the other
 * end has gone, -EPROTO for another version or a bad length. The text may be NULL in the first;
 * free that of the second. */
int av_control_send(int fd, struct av_control_head head, const char *text);
int av_control_receive(int fd, struct av_control_head *head, char **text);

#endif
