/* The sum of the requests of one post. It is made before the provider gets them, since another
 * thread may use a request again as soon as it has completed. */
#ifndef AV_BACKEND_RDMA_BATCH_H
#define AV_BACKEND_RDMA_BATCH_H

#include "backend_rdma/watched.h"

enum av_request_kind {
    AV_REQUEST_SEEN,   /* the peer gets a completion */
    AV_REQUEST_UNSEEN, /* a plain WRITE, or an atomic */
    AV_REQUEST_READ,
    AV_REQUEST_KINDS,
    AV_REQUEST_LOCAL = AV_REQUEST_KINDS, /* it carries nothing */
};

enum {
    AV_MOST_RUNS = 64,
    AV_ATOMIC_BYTES = 8,
};

/* Datagrams in a row to one peer. */
struct av_run {
    const struct av_real_ah *handle; /* only to compare */
    struct av_port_name port;
    uint32_t qp_number;
    struct av_volume volume;
};

struct av_batch {
    struct av_volume of_kind[AV_REQUEST_KINDS]; /* what is in no run */
    uint32_t run_count;
    struct av_address source; /* of the first run */
    struct av_run runs[AV_MOST_RUNS];
};

static inline void av_batch_clear(struct av_batch *batch)
{
    memset(batch->of_kind, 0, sizeof batch->of_kind);
    batch->run_count = 0;
}

static inline void av_batch_add(struct av_batch *batch, enum av_request_kind kind, uint64_t bytes)
{
    if (kind != AV_REQUEST_LOCAL) {
        batch->of_kind[kind].messages++;
        batch->of_kind[kind].bytes += bytes;
    }
}

/* The provider has not checked the list yet. */
static inline uint64_t av_real_length(const struct av_real_qp *qp, const struct ibv_sge *sges,
                                      size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; sges && count <= qp->most_sges && i < count; i++)
        bytes += sges[i].length;
    return bytes;
}

void av_batch_add_datagram(struct av_batch *batch, const struct ibv_ah *ah, uint32_t qp_number,
                           uint64_t bytes);

/* One request, as far as the counts and the trace need it. */
struct av_real_request {
    enum av_request_kind kind;
    bool is_signalled;
    bool is_atomic;
    uint32_t number; /* of UD's QP, or XRC's SRQ */
    const struct ibv_ah *ah;
    uint64_t bytes;
};

/* watch_trace.c. Needs the recorder's lock. */
void av_real_trace_request(struct av_real_qp *qp, const struct av_real_request *request);

/* The provider has accepted it. */
void av_batch_count(const struct av_batch *batch, struct av_real_qp *qp);

#endif
