/* Two endpoints on a simulated network. The real core, link layer and datagram headers run over
 * it; time is a number, and all chance comes from one seed. */
#ifndef TESTS_UNIT_SIM_H
#define TESTS_UNIT_SIM_H

#include "core/qp.h"
#include "link/link.h"
#include "unit.h"

/* Chances are in thousandths, for each datagram. */
struct sim_wire {
    unsigned loss, duplication, reordering, corruption;
    unsigned lose_next;    /* datagrams, for certain */
    bool keeps_batches;    /* as veth does; a real wire cuts them */
    bool joins_frames;     /* as a network card does, with those that it got of a batch */
    size_t largest_frame;  /* longer ones vanish; unlimited if 0 */
    av_time delay;         /* one way; 10 microseconds if 0 */
    av_time frame_time;    /* how long a frame takes to send */
    unsigned queue_frames; /* that can wait for the wire; unlimited if 0 */
};

struct sim_counts {
    uint64_t datagrams, data_frames, data_frames_resent, data_frames_dropped;
    uint64_t trains, landed_bytes, overruns;
    uint8_t last_header[AV_FRAME_HEADER_BYTES];
};

struct sim_datagram;

struct sim_host {
    struct av_node node;
    struct av_context context;
    struct av_endpoint endpoint;
    struct av_pd *pd;
    bool is_stopped;
    unsigned greetings; /* requests for a new session */
    bool is_gone;       /* its port is closed */
    av_time read_time;  /* that it takes for each datagram */
    av_time reads_at;
    av_time wire_free_at;
    struct sim_datagram *arrivals; /* soonest first */
    unsigned arrival_frames;
    struct sim_counts sent;
};

enum {
    SIM_FRAME_BYTES = 1472,
    SIM_CAPACITY = 512, /* frames that a host can leave unread */
};

extern struct sim {
    uint64_t seed;
    av_time now;
    struct sim_wire wire;
    struct sim_host hosts[2];
} sim;

/* sim_network.c */
void sim_open(uint64_t seed, const struct sim_wire *wire);
void sim_close(void);
/* Moves time on to the next event, but not past `limit`, and lets both hosts work. */
void sim_step(av_time limit);
void sim_run_for(av_time length);
struct av_link *sim_link(unsigned host);
/* The steps of a move that follow av_absence_leave. */
void sim_part(unsigned host);
void sim_resume(unsigned host, uint16_t port);

/* sim_verbs.c */
struct sim_qp {
    struct av_qp *qp;
    struct av_cq *sends, *receives;
};

struct sim_memory {
    uint8_t *bytes;
    uint32_t key;
};

enum {
    SIM_QUEUE_DEPTH = 64
};

/* Timeout 14, seven retries of each kind, and a path MTU of 1,024. */
struct ibv_qp_attr sim_usual_attributes(void);
/* All these are freed by sim_close. */
struct sim_qp sim_create_qp(unsigned host);
struct sim_qp sim_create_qp_of(unsigned host, enum ibv_qp_type type);
void sim_connect(const struct sim_qp *own, const struct sim_qp *peer, struct ibv_qp_attr attr);
void sim_pair(struct sim_qp pair[2], struct ibv_qp_attr attr);
struct sim_memory sim_register(unsigned host, size_t length);
void sim_deregister(unsigned host, const struct sim_memory *memory);
void sim_free_objects(void);

void sim_post(const struct sim_qp *qp, struct ibv_send_wr *wr);
/* A signalled request on the start of `local`, and of `remote` if it is not NULL. */
void sim_post_simple(const struct sim_qp *qp, enum ibv_wr_opcode opcode,
                     const struct sim_memory *local, const struct sim_memory *remote,
                     uint32_t length);
void sim_post_receive(const struct sim_qp *qp, const struct sim_memory *memory, uint32_t length);
/* Fails the test after a simulated minute. */
struct ibv_wc sim_await(struct av_cq *cq);

#endif
