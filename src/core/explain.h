/* Putting failures into words. The checks themselves stay quick and answer only yes or no; these
 * look again, once something has failed and only if the log wants it. All need the lane's lock,
 * unless they say otherwise. */
#ifndef AV_CORE_EXPLAIN_H
#define AV_CORE_EXPLAIN_H

#include "core/because.h"
#include "core/names.h"
#include "core/qp.h"
#include "core/text.h"

struct av_datagram;

/* explain_qp.c */
/* "RC QP 0x1234", and the peer: "QP 0x5678 at 10.0.0.2". */
struct av_label {
    char text[96];
};
struct av_label av_qp_label(const struct av_qp *qp);
struct av_label av_peer_label(const struct av_qp *qp);
/* The QP, or its send queue, is about to fail. `gist` is what its flushed requests will point to,
 * such as "its CQ overflowed". Only the first since a reset is a cause. */
AV_COLD AV_PRINTF(3) void av_explain_failure(struct av_qp *qp, const char *gist, const char *format,
                                             ...);
/* The same where the program knows why: there is no line. */
AV_COLD void av_note_failure(struct av_qp *qp, const char *gist);
/* For the oldest request of one of the QP's queues. */
AV_COLD void av_explain_flush(const struct av_qp *qp, const struct av_work_queue *queue);
AV_COLD void av_explain_change(const struct av_qp *qp, enum ibv_qp_state from);

/* explain_keys.c. These add to `why` what keeps the access from working. */
void av_explain_range(const struct av_qp *qp, const struct ibv_sge *range, unsigned access,
                      struct av_reason *why);
void av_explain_scatter(const struct av_pd *pd, const struct ibv_sge *sges, uint32_t length,
                        unsigned access, struct av_reason *why);
void av_explain_bind(const struct av_qp *qp, const struct av_bind *bind, struct av_reason *why);
void av_explain_invalidation(const struct av_qp *qp, uint32_t key, struct av_reason *why);

/* explain_requester.c. For the oldest request, before it completes. */
AV_COLD void av_explain_send_failure(struct av_qp *qp, enum ibv_wc_status status);
/* A UC QP gives up its open requests. */
AV_COLD void av_explain_lost_sends(const struct av_qp *qp);
enum ibv_wr_opcode av_request_opcode(const struct av_send_request *request);

/* explain_responder.c. `status` is that of the receive, or success if the request uses up none. */
AV_COLD void av_explain_rejection(struct av_qp *qp, const struct av_piece *request,
                                  uint8_t syndrome, enum ibv_wc_status status);
AV_COLD void av_explain_no_receive(struct av_qp *qp, const struct av_piece *request,
                                   bool is_injected);
AV_COLD void av_explain_sequence(const struct av_qp *qp, const struct av_piece *request);
/* A request that no QP will look at. */
AV_COLD void av_explain_stray(const struct av_endpoint *endpoint, const struct av_piece *request,
                              const struct av_address *from);

/* explain_datagrams.c. `qp` is the destination, or NULL if there is none. */
AV_COLD void av_explain_drop(const struct av_qp *qp, const struct av_datagram *datagram);
AV_COLD void av_explain_bad_receive(struct av_qp *qp, const struct av_datagram *datagram,
                                    enum ibv_wc_status status);
AV_COLD void av_explain_unsent(const struct av_send_request *request);

/* explain_posts.c. These note the reason for a refusal; the last needs no lock. */
AV_COLD void av_explain_post_send(const struct av_qp *qp, const struct ibv_send_wr *wr, int error);
AV_COLD void av_explain_post_receive(const struct av_qp *qp, const struct ibv_recv_wr *wr,
                                     int error);
AV_COLD void av_explain_post_shared(struct av_srq *srq, const struct ibv_recv_wr *wr, int error);

/* explain_users.c. These note what keeps an object busy, and take the process lock. */
AV_COLD void av_explain_busy_pd(const struct av_pd *pd);
AV_COLD void av_explain_busy_cq(const struct av_cq *cq);
AV_COLD void av_explain_busy_srq(const struct av_srq *srq);

#endif
