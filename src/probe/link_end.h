/* One end of a link: the device, and one RC QP at a time. Every call dies on an error. */
#ifndef AV_PROBE_LINK_END_H
#define AV_PROBE_LINK_END_H

#include "probe/messages.h"

#include <infiniband/verbs.h>

enum {
    LONGEST_WRITE = 1 << 20,
    QUEUE_DEPTH = 64,
};

struct link_end {
    const char *host;
    char peer_host[NAME_SIZE];
    av_time deadline; /* of the work in hand */
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_mr *region;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct qp_address own;
    struct qp_address peer;
    uint32_t short_sends;
};

/* Makes the QP, and the first time opens the device. */
void link_end_open(struct link_end *end);
void link_end_connect(struct link_end *end, const struct qp_address *peer);
void link_end_close(struct link_end *end);
/* Closes the device too. */
void link_end_free(struct link_end *end);

void link_end_send_word(struct link_end *end, uint64_t word);
/* Polls, as a rank does. */
uint64_t link_end_receive_word(struct link_end *end);

struct finished_writes {
    uint32_t count;
    uint64_t bytes;
};

void link_end_write(struct link_end *end, uint32_t length);
/* Sleeps until there are some, which leaves a CPU quota to the transport. */
struct finished_writes link_end_await_writes(struct link_end *end);

#endif
