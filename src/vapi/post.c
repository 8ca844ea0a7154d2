/* Posting to send queues. A list is checked whole before any of it reaches the device. */
#include "address.h"
#include "qp.h"
#include "result.h"

#include <endian.h>
#include <stddef.h>
#include <vapi/vapi_common.h>

enum {
    BATCH = 16,
    ATOMIC_BYTES = 8,
};

/* The program's scatter lists go to the device as they are, and so do opcodes. */
#define SAME_PLACE(ours, theirs) \
    (offsetof(VAPI_sg_lst_entry_t, ours) == offsetof(struct ibv_sge, theirs))
_Static_assert(sizeof(VAPI_sg_lst_entry_t) == sizeof(struct ibv_sge) && SAME_PLACE(len, length) &&
                   SAME_PLACE(lkey, lkey),
               "scatter entries differ");
_Static_assert((int)VAPI_ATOMIC_FETCH_AND_ADD == (int)IBV_WR_ATOMIC_FETCH_AND_ADD,
               "opcodes differ");

static bool is_atomic(VAPI_wr_opcode_t opcode)
{
    return opcode == VAPI_ATOMIC_CMP_AND_SWP || opcode == VAPI_ATOMIC_FETCH_AND_ADD;
}

static uint64_t message_bytes(const VAPI_sr_desc_t *request)
{
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < request->sg_lst_len; i++)
        bytes += request->sg_lst_p[i].len;
    return bytes;
}

static VAPI_ret_t check_send(const struct vapi_qp *qp, const VAPI_sr_desc_t *request,
                             bool is_inline)
{
    VAPI_ts_type_t service = qp->init.ts_type;
    uint32_t first_opcode = service == VAPI_TS_UD ? VAPI_SEND : VAPI_RDMA_WRITE;
    uint32_t last_opcode =
        is_inline || service != VAPI_TS_RC ? VAPI_SEND_WITH_IMM : VAPI_ATOMIC_FETCH_AND_ADD;

    if ((uint32_t)request->opcode < first_opcode || (uint32_t)request->opcode > last_opcode)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_OP, "QP %#x, of type %s, takes no %s%s", qp->number,
                               VAPI_ts_type_sym(service), is_inline ? "inline " : "",
                               VAPI_wr_opcode_sym(request->opcode));
    if (service == VAPI_TS_UD && !av_vapi_address_find(qp->pd, request->remote_ah))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_AV_HNDL,
                               "remote_ah is %#" PRIx64
                               ", which is no address handle of the QP's domain",
                               (uint64_t)request->remote_ah);

    VAPI_ret_t result = av_vapi_queue_check_list(&qp->send, request->sg_lst_p, request->sg_lst_len);
    if (result != VAPI_OK)
        return result;
    if (is_inline && message_bytes(request) > qp->init.cap.max_inline_data_sq)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_SG_NUM,
                               "it has %" PRIu64 " inline bytes, and max_inline_data_sq is %u",
                               message_bytes(request), qp->init.cap.max_inline_data_sq);
    if (is_atomic(request->opcode) && message_bytes(request) < ATOMIC_BYTES)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_SG_FMT,
                               "an atomic needs 8 bytes, and its list holds %" PRIu64,
                               message_bytes(request));
    return VAPI_OK;
}

static bool accepts_sends(struct vapi_qp *qp)
{
    /* A QP that can receive may have failed, and a failed one takes sends, to flush them. */
    if (qp->state == VAPI_RTR)
        av_vapi_qp_refresh(qp);
    return qp->state >= VAPI_RTS;
}

static unsigned signal_flag(const struct vapi_request *recorded)
{
    return recorded->report != VAPI_REPORT_FAILURE ? IBV_SEND_SIGNALED : 0;
}

/* Reads only the fields that the opcode uses: programs leave the others unset. */
static void translate_send(struct vapi_qp *qp, const VAPI_sr_desc_t *request, unsigned flags,
                           struct ibv_send_wr *wr)
{
    const struct vapi_request *recorded =
        av_vapi_queue_record(&qp->send, request->id, request->comp_type);
    VAPI_wr_opcode_t opcode = request->opcode;
    bool has_immediate = opcode == VAPI_SEND_WITH_IMM || opcode == VAPI_RDMA_WRITE_WITH_IMM;
    bool takes_receive = has_immediate || opcode == VAPI_SEND;

    flags |= signal_flag(recorded);
    flags |= qp->init.ts_type == VAPI_TS_RC && request->fence ? IBV_SEND_FENCE : 0;
    flags |= takes_receive && request->set_se ? IBV_SEND_SOLICITED : 0;
    *wr = (struct ibv_send_wr){
        .wr_id = (uintptr_t)recorded,
        .next = wr + 1,
        .sg_list = request->sg_lst_len ? (struct ibv_sge *)request->sg_lst_p : NULL,
        .num_sge = (int)request->sg_lst_len,
        .opcode = (enum ibv_wr_opcode)opcode,
        .send_flags = flags,
        .imm_data = has_immediate ? htobe32(request->imm_data) : 0,
    };
    if (qp->init.ts_type == VAPI_TS_UD) {
        wr->wr.ud.ah = av_vapi_address_find(qp->pd, request->remote_ah);
        wr->wr.ud.remote_qpn = request->remote_qp;
        wr->wr.ud.remote_qkey = request->remote_qkey;
    } else if (is_atomic(opcode)) {
        wr->wr.atomic.remote_addr = request->remote_addr;
        wr->wr.atomic.rkey = request->r_key;
        wr->wr.atomic.compare_add = request->compare_add;
        wr->wr.atomic.swap = opcode == VAPI_ATOMIC_CMP_AND_SWP ? request->swap : 0;
    } else if (opcode != VAPI_SEND && opcode != VAPI_SEND_WITH_IMM) {
        wr->wr.rdma.remote_addr = request->remote_addr;
        wr->wr.rdma.rkey = request->r_key;
    }
}

static VAPI_ret_t post_sends(struct vapi_qp *qp, const VAPI_sr_desc_t *requests, uint32_t count,
                             bool is_inline)
{
    if (!requests || !count)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "requests or count is NULL or 0");
    if (!accepts_sends(qp))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_QP_STATE, "QP %#x is in %s", qp->number,
                               VAPI_qp_state_sym(qp->state));
    for (uint32_t i = 0; i < count; i++) {
        VAPI_ret_t result = check_send(qp, &requests[i], is_inline);
        if (result != VAPI_OK)
            return result;
    }
    if (!av_vapi_queue_has_room(&qp->send, count))
        return av_vapi_queue_refuse(&qp->send, count);

    for (uint32_t done = 0; done < count; done += BATCH) {
        struct ibv_send_wr batch[BATCH];
        struct ibv_send_wr *bad = batch;
        uint32_t size = av_vapi_min(count - done, BATCH);

        for (uint32_t i = 0; i < size; i++)
            translate_send(qp, &requests[done + i], is_inline ? IBV_SEND_INLINE : 0, &batch[i]);
        batch[size - 1].next = NULL;

        int error = ibv_post_send(qp->verbs, batch, &bad);
        if (error)
            return av_vapi_queue_take_back(&qp->send, size - (uint32_t)(bad - batch), error);
    }
    return VAPI_OK;
}

VAPI_ret_t av_vapi_post_bind(struct vapi_qp *qp, struct ibv_mw *mw,
                             const struct ibv_mw_bind_info *info, VAPI_wr_id_t id,
                             VAPI_comp_type_t type)
{
    if (!accepts_sends(qp))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_QP_STATE, "QP %#x is in %s", qp->number,
                               VAPI_qp_state_sym(qp->state));
    if (!av_vapi_queue_has_room(&qp->send, 1))
        return av_vapi_queue_refuse(&qp->send, 1);

    const struct vapi_request *recorded = av_vapi_queue_record(&qp->send, id, type);
    struct ibv_mw_bind bind = {
        .wr_id = (uintptr_t)recorded, .send_flags = signal_flag(recorded), .bind_info = *info};
    int error = ibv_bind_mw(qp->verbs, mw, &bind);
    return error ? av_vapi_queue_take_back(&qp->send, 1, error) : VAPI_OK;
}

static VAPI_ret_t send_on(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t handle,
                          const VAPI_sr_desc_t *requests, uint32_t count, bool is_inline)
{
    struct vapi_qp *qp = av_vapi_enter(hca, handle, VAPI_KIND_QP);

    if (!qp)
        return av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL);

    bool names_addresses = qp->init.ts_type == VAPI_TS_UD;
    if (names_addresses)
        pthread_rwlock_rdlock(&qp->pd->addresses_lock);
    VAPI_ret_t result = post_sends(qp, requests, count, is_inline);
    if (names_addresses)
        pthread_rwlock_unlock(&qp->pd->addresses_lock);
    av_vapi_leave(&qp->object);
    return result;
}

VAPI_ret_t VAPI_post_sr(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_sr_desc_t *request)
{
    return AV_VAPI_ANSWER(send_on(hca, qp, request, 1, false));
}

VAPI_ret_t EVAPI_post_inline_sr(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_sr_desc_t *request)
{
    return AV_VAPI_ANSWER(send_on(hca, qp, request, 1, true));
}

VAPI_ret_t EVAPI_post_sr_list(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, u_int32_t count,
                              VAPI_sr_desc_t *requests)
{
    return AV_VAPI_ANSWER(av_vapi_list_result(send_on(hca, qp, requests, count, false)));
}
