/* Bare sockets, with no protocol on them. A worker has one. */
#ifndef BENCH_MEASURE_BARE_H
#define BENCH_MEASURE_BARE_H

#include "control/worker.h"

struct bare_socket {
    int (*open)(const struct worker *worker);
    /* Both return how many bytes they moved, which is 0 if they would have had to wait. */
    size_t (*put)(int fd, const uint8_t *bytes, size_t size);
    size_t (*get)(int fd, uint8_t *bytes, size_t room, bool may_sleep);
};

extern const struct bare_socket bare_tcp;
extern const struct bare_socket bare_udp;
extern const struct bare_socket bare_packet;

/* Of the two ends of the channel, one `listens`. */
int connect_tcp(const struct worker *worker, int channel, bool listens);

/* A socket on a free port of the worker's host. */
int open_bound_socket(const struct worker *worker, int type);

/* Turns the result of a send or a receive into that of `put` or `get`. */
size_t bytes_moved(ssize_t result, const char *action);

#endif
