/* The records of real devices' objects, and what the watch_*.c files share. */
#ifndef AV_BACKEND_RDMA_WATCHED_H
#define AV_BACKEND_RDMA_WATCHED_H

#include "backend_rdma/records.h"
#include "monitor/tally.h"
#include "trace/verbs.h"

/* Each `next` holds the provider's entries that ours have replaced. */
struct av_real_context {
    struct av_record record;
    uint32_t serial; /* from 1 on */
    struct verbs_context next;
    /* Under the recorder's lock. An XRC SRQ has no port, so it waits for a receiver to name one. */
    struct av_real_srqs {
        uint32_t *waiting;
        size_t count;
        struct av_port_name port;
        bool has_port;
    } srqs;
};

struct av_real_qp {
    struct av_record record;
    __typeof__(ibv_post_send) *post_send;
    struct av_real_builder *builder; /* NULL if it has no ibv_wr_* calls */
    uint32_t most_sges;
    bool is_datagram;
    bool signals_all;
    /* For --trace. Taken before the provider's lock on the send queue and the recorder's, which a
     * batch and a post take in opposite orders. */
    struct av_lock posting;
    struct av_traced_qp traced;

    /* Guards the rest. Only the monitor's locks are taken under it. */
    struct av_lock lock;
    uint64_t number_key; /* 0 while the record is spare */
    struct av_tally tally;
    struct av_port_name port;
    enum ibv_qp_state state;
    bool is_reliable;
    bool is_measured; /* the monitor knows of it */
    bool has_had_peer;
    bool has_carried;
};

struct av_real_ah {
    struct av_record record;
    struct av_port_name peer;
    struct av_address source; /* zero without a GRH */
};

#pragma GCC visibility push(hidden)
extern struct av_pool av_real_contexts, av_real_qps, av_real_ahs, av_real_extended_cqs;
/* The QPs again, as completions name them. */
extern struct av_index av_real_qps_by_number;
#pragma GCC visibility pop

static inline const struct av_real_context *av_real_context_of(const struct ibv_context *context)
{
    return av_record_find(&av_real_contexts, context);
}

static inline uint64_t av_real_number_key(const struct av_real_context *context, uint32_t qp_number)
{
    return (uint64_t)context->serial << 32 | qp_number;
}

/* Our entries for a context's table. */
int av_real_post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad);
int av_real_poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wcs);
int av_real_req_notify_cq(struct ibv_cq *cq, int solicited_only);
struct ibv_cq_ex *av_real_create_cq_ex(struct ibv_context *context,
                                       struct ibv_cq_init_attr_ex *attr);
struct ibv_qp *av_real_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);

/* watch_qps.c. All but the last need the QP's lock. */
void av_real_qp_set_state(struct av_real_qp *qp, enum ibv_qp_state state);
__attribute__((cold)) void av_real_qp_note_first_message(struct av_real_qp *qp);
/* The flow of a UD QP that has a tally. */
struct av_flow *av_real_qp_flow_to(struct av_real_qp *qp, struct av_port_name peer,
                                   uint32_t qp_number);
/* In the child of a fork, after the monitor's hook. */
void av_real_qps_forget(void);

/* watch_addresses.c. What can't be found out is zero. */
struct av_port_name av_real_port_name(struct ibv_context *context, uint8_t port);
struct av_address av_real_gid(struct ibv_context *context, uint8_t port, uint8_t index);
struct av_port_name av_real_destination(const struct ibv_ah_attr *address);

/* watch_trace.c, for --trace. `peer` is NULL if the change gave the QP none. */
void av_real_trace_change(struct av_real_qp *record, const struct ibv_qp *qp,
                          const struct av_port_name *port, const struct av_port_name *peer,
                          uint32_t peer_number);
struct ibv_srq *av_real_create_srq_ex(struct ibv_context *context,
                                      struct ibv_srq_init_attr_ex *attr);
void av_real_trace_polled(const struct av_real_context *context, const struct ibv_wc *wcs,
                          int count);

/* watch_builder.c. */
void av_real_builder_attach(struct av_real_qp *record, struct ibv_qp_ex *qp,
                            const struct ibv_qp_init_attr_ex *attr);
/* ibv_modify_qp for a QP that has a builder. */
int av_real_builder_modify(struct av_real_builder *builder, struct ibv_qp_attr *attr, int mask);

#endif
