#include "cm/mailbox.h"

#include "cm/agent.h"
#include "cm/qp1.h"
#include "core/limits.h"
#include "core/management.h"
#include "core/system.h"
#include "inject/inject.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/epoll.h>

enum {
    RECEIVES = 2048,
    SENDS = 2048,
    BATCH = 32,
};

struct letter {
    struct ibv_grh grh;
    uint8_t mad[AV_MAD_BYTES];
};

struct av_cm_mailbox {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_comp_channel *channel;
    struct ibv_cq *receive_cq, *send_cq;
    struct ibv_qp *qp;
    struct av_cm_file bell; /* the channel's descriptor, which the context owns */
    struct av_cm_file qp1_inbox, qp1_claim;
    /* Of the sends that have not been seen to complete. */
    struct ibv_ah *handles[SENDS];
    uint32_t posted, completed;
    struct letter letters[RECEIVES];
};

struct av_cm_place av_cm_mailbox_place(void)
{
    const struct av_cm_agent *agent = av_cm_agent();
    const struct av_host *host = &agent->node->host;
    return (struct av_cm_place){host->address, agent->mailbox->qp->qp_num, host->lid};
}

static int post_receive(struct av_cm_mailbox *box, uint64_t index)
{
    struct ibv_sge part = {(uintptr_t)&box->letters[index], sizeof(struct letter), box->mr->lkey};
    struct ibv_recv_wr request = {.wr_id = index, .sg_list = &part, .num_sge = 1};
    struct ibv_recv_wr *refused;
    return -ibv_post_recv(box->qp, &request, &refused);
}

static void deliver(struct av_cm_mailbox *box, const struct ibv_wc *wc)
{
    if (wc->status != IBV_WC_SUCCESS) {
        /* Anybody can send us a datagram that is too long. */
        if (wc->status != IBV_WC_WR_FLUSH_ERR)
            (void)post_receive(box, wc->wr_id);
        return;
    }
    const struct letter letter = box->letters[wc->wr_id];
    (void)post_receive(box, wc->wr_id);
    if (!(wc->wc_flags & IBV_WC_GRH))
        return;
    struct av_cm_place from = {.qp_number = wc->src_qp, .lid = wc->slid};
    memcpy(from.gid.bytes, letter.grh.sgid.raw, sizeof from.gid.bytes);
    av_cm_receive(&av_cm_agent()->manager, &from, letter.mad, wc->byte_len - sizeof letter.grh,
                  av_clock());
}

static void deliver_all(struct av_cm_file *file)
{
    struct av_cm_mailbox *box = AV_CONTAINER(file, struct av_cm_mailbox, bell);
    struct ibv_cq *cq;
    void *unused;
    av_inject_begin_own_calls();
    if (ibv_get_cq_event(box->channel, &cq, &unused) == 0)
        ibv_ack_cq_events(cq, 1);
    (void)ibv_req_notify_cq(box->receive_cq, 0);
    /* No more than this was there when we armed, and the rest has raised an event. */
    for (int taken = 0, count = BATCH; count == BATCH && taken < RECEIVES; taken += count) {
        struct ibv_wc wcs[BATCH];
        count = ibv_poll_cq(box->receive_cq, BATCH, wcs);
        for (int i = 0; i < count; i++)
            deliver(box, &wcs[i]);
    }
    av_inject_end_own_calls();
}

static void reap_sends(struct av_cm_mailbox *box)
{
    struct ibv_wc wcs[BATCH];
    for (int count = ibv_poll_cq(box->send_cq, BATCH, wcs); count > 0; count--)
        (void)ibv_destroy_ah(box->handles[box->completed++ % SENDS]);
}

static void post_letter(struct av_cm_mailbox *box, const struct av_cm_place *to,
                        const uint8_t bytes[AV_MAD_BYTES])
{
    if (box->posted - box->completed >= BATCH)
        reap_sends(box);
    struct ibv_ah_attr way = {.grh.hop_limit = AV_CM_HOP_LIMIT,
                              .dlid = to->lid,
                              .is_global = 1,
                              .port_num = AV_PORT_NUMBER};
    memcpy(way.grh.dgid.raw, to->gid.bytes, sizeof to->gid.bytes);
    struct ibv_ah *ah = box->posted - box->completed < SENDS ? ibv_create_ah(box->pd, &way) : NULL;
    if (!ah)
        return;
    struct ibv_sge part = {(uintptr_t)bytes, AV_MAD_BYTES, 0};
    struct ibv_send_wr request = {.sg_list = &part,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_SEND,
                                  .send_flags = IBV_SEND_INLINE | IBV_SEND_SIGNALED,
                                  .wr.ud = {ah, to->qp_number, AV_MANAGEMENT_QKEY}};
    struct ibv_send_wr *refused;
    if (ibv_post_send(box->qp, &request, &refused) == 0)
        box->handles[box->posted++ % SENDS] = ah;
    else
        (void)ibv_destroy_ah(ah);
}

void av_cm_mailbox_send(struct av_cm_manager *manager, const struct av_cm_place *to,
                        const uint8_t bytes[AV_MAD_BYTES])
{
    av_inject_begin_own_calls();
    post_letter(AV_CONTAINER(manager, struct av_cm_agent, manager)->mailbox, to, bytes);
    av_inject_end_own_calls();
}

/* False with errno set. */
static bool create_objects(struct av_cm_mailbox *box)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    if (!devices)
        return false;
    box->context = ibv_open_device(devices[0]);
    ibv_free_device_list(devices);
    box->pd = box->context ? ibv_alloc_pd(box->context) : NULL;
    if (box->pd)
        box->mr = (ibv_reg_mr)(box->pd, box->letters, sizeof box->letters, IBV_ACCESS_LOCAL_WRITE);
    box->channel = box->mr ? ibv_create_comp_channel(box->context) : NULL;
    if (box->channel)
        box->receive_cq = ibv_create_cq(box->context, RECEIVES, NULL, box->channel, 0);
    box->send_cq = box->receive_cq ? ibv_create_cq(box->context, SENDS, NULL, NULL, 0) : NULL;
    struct ibv_qp_init_attr attr = {.send_cq = box->send_cq,
                                    .recv_cq = box->receive_cq,
                                    .cap = {SENDS, RECEIVES, 1, 1, AV_MAD_BYTES},
                                    .qp_type = IBV_QPT_UD};
    box->qp = box->send_cq ? ibv_create_qp(box->pd, &attr) : NULL;
    return box->qp != NULL;
}

static int start(struct av_cm_mailbox *box)
{
    static const int masks[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN,
    };
    int error = -ibv_req_notify_cq(box->receive_cq, 0);
    struct ibv_qp_attr attr = {.qkey = AV_MANAGEMENT_QKEY, .port_num = AV_PORT_NUMBER};
    for (attr.qp_state = IBV_QPS_INIT; !error && attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
        error = -ibv_modify_qp(box->qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
    if (!error && av_cm_uses_qp1())
        return av_cm_qp1_open(&box->qp1_inbox, &box->qp1_claim);
    for (uint64_t i = 0; !error && i < RECEIVES; i++)
        error = post_receive(box, i);
    if (error)
        return error;
    box->bell.fd = box->channel->fd;
    (void)fcntl(box->bell.fd, F_SETFL, O_NONBLOCK);
    return av_cm_file_watch(&box->bell, EPOLLIN, deliver_all);
}

int av_cm_mailbox_open(void)
{
    struct av_cm_agent *agent = av_cm_agent();
    if (agent->mailbox)
        return 0;
    agent->mailbox = calloc(1, sizeof *agent->mailbox);
    if (!agent->mailbox)
        return -ENOMEM;
    agent->mailbox->qp1_inbox = agent->mailbox->qp1_claim = AV_CM_NO_FILE;
    av_inject_begin_own_calls();
    const int error = create_objects(agent->mailbox) ? start(agent->mailbox) : -errno;
    av_inject_end_own_calls();
    if (error)
        av_cm_mailbox_close();
    return error;
}

/* Closing the device destroys all that is in it. Once the bell is watched, the agent's epoll set
 * goes along with us. */
void av_cm_mailbox_close(void)
{
    struct av_cm_agent *agent = av_cm_agent();
    if (!agent->mailbox)
        return;
    av_cm_file_close(&agent->mailbox->qp1_inbox);
    av_cm_file_close(&agent->mailbox->qp1_claim);
    if (agent->mailbox->context)
        (void)ibv_close_device(agent->mailbox->context);
    free(agent->mailbox);
    agent->mailbox = NULL;
}
