/* Two RC QPs of one process, connected to each other. */
#ifndef TEST_CHECK_PAIR_H
#define TEST_CHECK_PAIR_H

#include "support/check.h"

#include <infiniband/verbs.h>

enum {
    DEPTH = 4,
    PAGE = 4096,
    MESSAGE = 64,
    RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
};

/* Each CQ has room for both of its QP's queues. A case that destroys a member clears it. */
struct pair {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *near_cq;
    struct ibv_cq *far_cq;
    struct ibv_qp *near;
    struct ibv_qp *far;
    struct ibv_mr *mr;
    uint8_t near_bytes[PAGE];
    char far_bytes[PAGE];
};

struct ibv_context *open_context(void);
void pair_open(struct pair *pair);
void pair_close(struct pair *pair);

struct ibv_cq *make_cq(struct pair *pair, int entries);
struct ibv_mr *make_mr(struct pair *pair, void *bytes, size_t length, unsigned rights);
struct ibv_srq *make_srq(struct pair *pair, uint32_t depth);
/* In INIT, and able to post by ibv_wr_*. `srq` may be NULL. */
struct ibv_qp *make_qp(struct pair *pair, enum ibv_qp_type type, struct ibv_cq *cq,
                       struct ibv_srq *srq, uint32_t depth);
void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer);
void set_state(struct ibv_qp *qp, enum ibv_qp_state state);

struct ibv_sge entry(const struct ibv_mr *mr, const void *bytes, uint32_t length);
/* From the near QP. A WRITE goes to the far bytes. */
void post(struct pair *pair, enum ibv_wr_opcode opcode, uint64_t id, struct ibv_sge sge,
          unsigned flags);
void post_receive(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge);
void await_completion(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status);

#endif
