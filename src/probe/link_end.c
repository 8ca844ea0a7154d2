#include "probe/link_end.h"

#include "core/system.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <anyverbs/anyverbs.h>
#include <endian.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    PORT = 1,
    RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
    /* The region has what we write, what the peer writes, and the word that it sends. */
    INBOX = LONGEST_WRITE,
    WORD_BOX = 2 * LONGEST_WRITE,
    REGION_SIZE = WORD_BOX + sizeof(uint64_t),
    RECEIVES = 4,
    SIGNAL_INTERVAL = 16,
    POLLS_BETWEEN_CLOCKS = 64,
    QP_TIMEOUT = 18, /* about a second */
    QP_RETRIES = 7,
    HOP_LIMIT = 64,
};

static noreturn void fail(const struct link_end *end, const char *what, const char *cause)
{
    die(EXIT_OWN_ERROR, "can't measure the link from %s to %s: %s: %s", end->host, end->peer_host,
        what, cause);
}

static void *made(const struct link_end *end, void *object, const char *call)
{
    if (!object)
        fail(end, call, strerror(errno));
    return object;
}

static void check(const struct link_end *end, int error, const char *call)
{
    if (error)
        fail(end, call, strerror(error > 0 ? error : errno));
}

/* Ours, unless the backend gives only real ones. */
static struct ibv_context *open_context(const struct link_end *end)
{
    struct ibv_device **list = made(end, ibv_get_device_list(NULL), "ibv_get_device_list");
    struct ibv_device *chosen = list[0];
    if (!chosen)
        die(EXIT_OWN_ERROR, "%s has no RDMA device", end->host);
    struct anyverbs_device *ours = NULL;
    anyverbs_describe_device(&ours, NULL, 0);
    for (size_t i = 0; ours && list[i]; i++)
        if (strcmp(ibv_get_device_name(list[i]), ours->name) == 0)
            chosen = list[i];
    anyverbs_free_device(ours);
    struct ibv_context *context = made(end, ibv_open_device(chosen), "ibv_open_device");
    ibv_free_device_list(list);
    return context;
}

static void open_device(struct link_end *end)
{
    struct ibv_context *context = open_context(end);
    end->pd = made(end, ibv_alloc_pd(context), "ibv_alloc_pd");
    end->channel = made(end, ibv_create_comp_channel(context), "ibv_create_comp_channel");
    /* Untouched pages would all be the same one, and too quick to read. */
    char *memory = memset(allocate(1, REGION_SIZE), 0x5a, REGION_SIZE);
    end->region = made(end, ibv_reg_mr(end->pd, memory, REGION_SIZE, RIGHTS), "ibv_reg_mr");

    struct ibv_port_attr port;
    union ibv_gid gid;
    check(end, ibv_query_port(context, PORT, &port), "ibv_query_port");
    check(end, ibv_query_gid(context, PORT, 0, &gid), "ibv_query_gid");
    end->own = (struct qp_address){.buffer = htobe64((uintptr_t)memory + INBOX),
                                   .key = htobe32(end->region->rkey),
                                   .lid = htobe16(port.lid),
                                   .mtu = (uint8_t)port.active_mtu};
    memcpy(end->own.gid, gid.raw, sizeof gid.raw);
}

static void post_receive(const struct link_end *end)
{
    struct ibv_sge box = {(uintptr_t)end->region->addr + WORD_BOX, sizeof(uint64_t),
                          end->region->lkey};
    struct ibv_recv_wr request = {.sg_list = &box, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    check(end, ibv_post_recv(end->qp, &request, &refused), "ibv_post_recv");
}

void link_end_open(struct link_end *end)
{
    if (!end->pd)
        open_device(end);
    end->cq = made(end, ibv_create_cq(end->pd->context, 2 * QUEUE_DEPTH, NULL, end->channel, 0),
                   "ibv_create_cq");
    struct ibv_qp_init_attr shape = {.send_cq = end->cq,
                                     .recv_cq = end->cq,
                                     .cap = {QUEUE_DEPTH, RECEIVES, 1, 1, sizeof(uint64_t)},
                                     .qp_type = IBV_QPT_RC};
    end->qp = made(end, ibv_create_qp(end->pd, &shape), "ibv_create_qp");
    struct ibv_qp_attr state = {
        .qp_state = IBV_QPS_INIT, .port_num = PORT, .qp_access_flags = RIGHTS};
    check(end,
          ibv_modify_qp(end->qp, &state,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          "ibv_modify_qp");
    for (int i = 0; i < RECEIVES; i++)
        post_receive(end);
    end->own.number = htobe32(end->qp->qp_num);
    end->short_sends = 0;
}

void link_end_connect(struct link_end *end, const struct qp_address *peer)
{
    end->peer = *peer;
    struct ibv_qp_attr state = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = (enum ibv_mtu)(peer->mtu < end->own.mtu ? peer->mtu : end->own.mtu),
        .dest_qp_num = be32toh(peer->number),
        .ah_attr = {.is_global = 1,
                    .grh.hop_limit = HOP_LIMIT,
                    .dlid = be16toh(peer->lid),
                    .port_num = PORT},
        .min_rnr_timer = 1,
        .timeout = QP_TIMEOUT,
        .retry_cnt = QP_RETRIES,
        .rnr_retry = QP_RETRIES,
    };
    memcpy(state.ah_attr.grh.dgid.raw, peer->gid, sizeof peer->gid);
    const int to_receive = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    const int to_send = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC;
    check(end, ibv_modify_qp(end->qp, &state, IBV_QP_STATE | to_receive), "ibv_modify_qp");
    state.qp_state = IBV_QPS_RTS;
    check(end, ibv_modify_qp(end->qp, &state, IBV_QP_STATE | to_send), "ibv_modify_qp");
}

void link_end_close(struct link_end *end)
{
    if (!end->qp)
        return;
    check(end, ibv_destroy_qp(end->qp), "ibv_destroy_qp");
    check(end, ibv_destroy_cq(end->cq), "ibv_destroy_cq");
    end->qp = NULL;
}

void link_end_free(struct link_end *end)
{
    if (!end->pd)
        return;
    link_end_close(end);
    struct ibv_context *context = end->pd->context;
    void *memory = end->region->addr;
    ibv_dereg_mr(end->region);
    free(memory);
    ibv_destroy_comp_channel(end->channel);
    ibv_dealloc_pd(end->pd);
    ibv_close_device(context);
    end->pd = NULL;
}

static void post(const struct link_end *end, struct ibv_send_wr *request)
{
    struct ibv_send_wr *refused = NULL;
    check(end, ibv_post_send(end->qp, request, &refused), "ibv_post_send");
}

void link_end_send_word(struct link_end *end, uint64_t word)
{
    const __be64 sent = htobe64(word);
    struct ibv_sge source = {(uintptr_t)&sent, sizeof sent, 0};
    const unsigned signalling = ++end->short_sends % SIGNAL_INTERVAL == 0 ? IBV_SEND_SIGNALED : 0;
    post(end, &(struct ibv_send_wr){.sg_list = &source,
                                    .num_sge = 1,
                                    .opcode = IBV_WR_SEND,
                                    .send_flags = IBV_SEND_INLINE | signalling});
}

void link_end_write(struct link_end *end, uint32_t length)
{
    struct ibv_sge source = {(uintptr_t)end->region->addr, length, end->region->lkey};
    post(end,
         &(struct ibv_send_wr){.wr_id = length,
                               .sg_list = &source,
                               .num_sge = 1,
                               .opcode = IBV_WR_RDMA_WRITE,
                               .send_flags = IBV_SEND_SIGNALED,
                               .wr.rdma = {be64toh(end->peer.buffer), be32toh(end->peer.key)}});
}

static int poll_completions(const struct link_end *end, struct ibv_wc *completions, int room)
{
    const int count = ibv_poll_cq(end->cq, room, completions);
    check(end, count < 0 ? EIO : 0, "ibv_poll_cq");
    for (int i = 0; i < count; i++)
        if (completions[i].status != IBV_WC_SUCCESS)
            fail(end, "a request failed", ibv_wc_status_str(completions[i].status));
    return count;
}

static void check_deadline(const struct link_end *end)
{
    if (av_clock() >= end->deadline)
        fail(end, "it takes longer than --timeout", "the peer is silent, or the link is too slow");
}

uint64_t link_end_receive_word(struct link_end *end)
{
    struct ibv_wc completion;
    for (unsigned polls = 1;
         poll_completions(end, &completion, 1) == 0 || completion.opcode != IBV_WC_RECV; polls++)
        if (polls % POLLS_BETWEEN_CLOCKS == 0)
            check_deadline(end);
    __be64 word = 0;
    memcpy(&word, (const char *)end->region->addr + WORD_BOX, sizeof word);
    post_receive(end);
    return be64toh(word);
}

static struct finished_writes collect_writes(const struct link_end *end)
{
    struct ibv_wc completions[QUEUE_DEPTH];
    struct finished_writes finished = {0};
    for (int i = 0, count = poll_completions(end, completions, QUEUE_DEPTH); i < count; i++) {
        finished.count += completions[i].opcode == IBV_WC_RDMA_WRITE;
        finished.bytes += completions[i].wr_id;
    }
    return finished;
}

struct finished_writes link_end_await_writes(struct link_end *end)
{
    struct finished_writes finished = collect_writes(end);
    while (finished.count == 0) {
        check_deadline(end);
        check(end, ibv_req_notify_cq(end->cq, 0), "ibv_req_notify_cq");
        finished = collect_writes(end);
        if (finished.count > 0 || !await_event(end->channel->fd, POLLIN, end->deadline))
            continue;
        struct ibv_cq *cq = NULL;
        void *unused = NULL;
        check(end, ibv_get_cq_event(end->channel, &cq, &unused), "ibv_get_cq_event");
        ibv_ack_cq_events(cq, 1);
    }
    return finished;
}
