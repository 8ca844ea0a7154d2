/* One endpoint with a QP of every kind, all connected to a peer that the fuzzer plays. It has no
 * thread, and time is a number. */
#ifndef TESTS_FUZZ_RIG_H
#define TESTS_FUZZ_RIG_H

#include "core/xrc.h"
#include "memory.h"
#include "target.h"

enum role {
    ROLE_RC,
    ROLE_RC_WITH_SRQ,
    ROLE_UC,
    ROLE_UD,
    ROLE_XRC_SENDER,
    ROLE_XRC_SRQ,
    ROLES,
};

enum {
    RIG_QUEUE_DEPTH = 16,
    RIG_MOST_PARTS = 3,
    RIG_MOST_REQUESTS = 256,
    RIG_QKEY = 0x1234,
    RIG_MTU = IBV_MTU_1024,
    /* Of the memory that our requests name. */
    PEER_ADDRESS = 0x40000,
    PEER_KEY = 0x5100,
};

extern struct rig {
    struct av_node node;
    struct av_context context;
    struct av_endpoint endpoint;
    struct av_transport *transport;
    struct av_location self, peer;
    uint32_t first_peer_number;
    struct av_pd *pd;
    struct av_cq *cq;
    struct av_qp *qps[ROLES];
    struct av_ah *ah;
    struct av_xrcd *xrcd;
    struct av_xrc_target *xrc_target;
} rig;

struct rig_plan {
    const struct av_settings *settings; /* or NULL */
    const struct av_key *key;           /* or NULL */
    bool is_one_host;
};

/* rig.c. Both ends are on loopback. */
void rig_open(const struct av_backend *backend, struct rig_plan plan);
/* Fails unless each request has completed once, and memory is as it should be. */
void rig_close(void);
/* Lets the endpoint read its sockets, run its timers and send. */
void rig_progress(av_time elapsed);
/* Flushes the QP, resets it and connects it anew. */
void rig_reconnect(enum role role);
/* NULL if there is none. */
struct av_path *rig_path(void);
/* A socket of the peer's, at its address. Bound to its port if `is_at_port`. */
int rig_peer_socket(int type, bool is_at_port);
union av_socket_name rig_name_of(const struct av_location *location);

static inline uint32_t rig_peer_number(enum role role)
{
    return rig.first_peer_number + role;
}

/* program.c: what the program does meanwhile. */
void program_start(void);
void program_act(void);
void program_take_completions(void);
/* Of a QP that has failed. */
void program_expect_flushed(enum role role);
void program_end(void);
/* For a message. */
uint32_t program_choose_length(void);

#endif
