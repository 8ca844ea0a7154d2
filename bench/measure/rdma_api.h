/* What the benchmark needs from verbs or from VAPI: one CQ, one region, and numbered QPs. */
#ifndef BENCH_MEASURE_RDMA_API_H
#define BENCH_MEASURE_RDMA_API_H

#include "control/worker.h"
#include "measure/payload.h"

enum {
    INLINE_SIZE = 128,
    READ_DEPTH = 16,
    POLL_BATCH = 16,
    CQ_SIZE = 128 * KIB,
    /* The values of InfiniBand's own fields, which both APIs share. */
    QP_TIMEOUT = 18,  /* a second */
    QP_RETRIES = 7,   /* for a missing receive, this means no limit */
    QP_RNR_TIMER = 1, /* 10 us */
    GRH_HOP_LIMIT = 64,
};

/* A process, as its peers need to know it. */
struct rdma_address {
    uint8_t gid[GID_SIZE];
    uint16_t lid;
    uint32_t rkey;
    uint64_t out;
    uint64_t in;
};

struct qp_shape {
    uint32_t send_depth;
    uint32_t receive_depth;
    uint32_t inline_size;
};

struct completion {
    uint32_t qp;
    bool is_receive;
};

/* QPs are numbered from 0 in the order of their creation. Every message is the whole payload. */
struct rdma_api {
    struct rdma_address (*open)(const struct payload *payload, uint32_t max_qps);
    /* Returns the number by which the peer knows it. */
    uint32_t (*create_qp)(const struct qp_shape *shape);
    void (*connect)(uint32_t qp, const struct rdma_address *peer, uint32_t peer_number);
    /* WRITE and READ go to the peer that was connected last. */
    void (*post_send)(uint32_t qp, enum operation operation, bool is_signalled);
    void (*post_receive)(uint32_t qp);
    /* Fails the case on an error completion. */
    size_t (*poll)(struct completion completions[POLL_BATCH]);
};

extern const struct rdma_api verbs_api;
extern const struct rdma_api vapi_api;

/* As `verbs_api.poll`, but sleeps for a completion until the deadline. */
size_t verbs_await(struct completion completions[POLL_BATCH], uint64_t deadline);

/* Closes the device, and with it all else. */
void verbs_close(void);

/* Returns how long ibv_reg_mr took, and deregisters again. */
uint64_t verbs_time_registration(void *memory, size_t size);

/* Both APIs carry a completion in the id of its request. */
static inline uint64_t request_id(uint32_t qp, bool is_receive)
{
    return (uint64_t)qp << 1 | is_receive;
}

static inline struct completion completion_of(uint64_t id)
{
    return (struct completion){(uint32_t)(id >> 1), id & 1};
}

#endif
