/* A trace's events for verbs, on any device. Call these only if av_trace_takes_verbs. */
#ifndef AV_TRACE_VERBS_H
#define AV_TRACE_VERBS_H

#include "trace/recorder.h"

#include <infiniband/verbs.h>

/* Under the recorder's lock. Zeroed, nothing of it is recorded. */
struct av_traced_qp {
    uint32_t mark; /* a digest of its declaration; 0 until it can carry messages */
    uint32_t number, peer_number, aim_number;
    struct av_port_name port, peer_port, aim_port;
    uint8_t service; /* enum av_trace_service */
    bool has_aim;
};

struct av_traced_request {
    enum av_trace_operation operation;
    bool is_signalled;
    uint64_t bytes;
    uint32_t aim_number;          /* UD's QP, or XRC's SRQ */
    struct av_port_name aim_port; /* UD's */
};

/* These take the recorder's lock. A UD QP is declared at its first message. */
void av_trace_connect(struct av_traced_qp *qp, enum ibv_qp_type type, uint32_t number,
                      const struct av_port_name *port, const struct av_port_name *peer_port,
                      uint32_t peer_number);
void av_trace_open_for_datagrams(struct av_traced_qp *qp, uint32_t number,
                                 const struct av_port_name *port);
/* Before a completion of a receive can be polled. */
void av_trace_expect_arrival(struct av_traced_qp *qp);

/* Takes the lock, which the caller keeps while the device accepts the requests: so nothing that
 * they cause can be recorded before them. */
void av_trace_lock_for_posts(av_time began);
/* These need the lock. */
void av_trace_request(struct av_traced_qp *qp, const struct av_traced_request *request);
void av_trace_learn_gid(struct av_traced_qp *qp, const struct av_address *gid);
void av_trace_declare_srq(uint32_t number, const struct av_port_name *port);

/* The thread's clock, for a post that begins. */
av_time av_trace_now(void);
/* The program has polled these. `has_waited` says that the poll's end was timed. */
void av_trace_polled(const struct ibv_wc *wcs, size_t count, bool has_waited);
/* The same where numbers may repeat, as on two devices. `qp` may be NULL. */
void av_trace_polled_on(struct av_traced_qp *qp, const struct ibv_wc *wc, bool is_timed);

/* In the child of a fork. */
void av_trace_forget_qps(void);

#endif
