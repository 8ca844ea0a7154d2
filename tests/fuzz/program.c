/* A correct program on the rig, which keeps a record of its requests. */
#include "rig.h"

#include "core/address_handle.h"

struct request {
    enum role role;
    bool is_receive, is_open;
    bool lends; /* its parts may change until it completes */
    int part_count;
    struct ibv_sge parts[RIG_MOST_PARTS];
};

static struct request requests[RIG_MOST_REQUESTS];
static uint32_t request_count;

uint32_t program_choose_length(void)
{
    static const uint32_t lengths[] = {
        8,    0,    1,    64,   65,    100,   256,   257,
        1024, 1025, 3000, 4096, 12000, 20000, 40000, LONGEST_MESSAGE};
    const uint8_t choice = input_byte();
    return choice < INPUT_RARE_FROM ? lengths[choice % COUNT_OF(lengths)]
                                    : input_below(LONGEST_MESSAGE);
}

/* NULL if there have been too many. */
static struct request *prepare(enum role role, uint32_t length, int part_count, bool lends)
{
    if (request_count == RIG_MOST_REQUESTS)
        return NULL;
    struct request *request = &requests[request_count++];
    *request = (struct request){.role = role, .lends = lends, .part_count = part_count};
    /* What is sent lies against the guard bytes, so that sending too much shows. */
    const uintptr_t end = (uintptr_t)zones[ZONE_OPEN].bytes + zones[ZONE_OPEN].length;
    for (int i = 0; i < part_count; i++) {
        const uint32_t part = i + 1 < part_count ? length / 3 : length;
        request->parts[i] =
            lends ? memory_lend(part) : (struct ibv_sge){end - part, part, zones[ZONE_OPEN].key};
        length -= part;
    }
    return request;
}

static void post_receive(enum role role, uint32_t length, int part_count)
{
    struct av_qp *qp = rig.qps[role];
    struct request *request = prepare(role, length, part_count, true);
    if (!request)
        return;
    struct ibv_recv_wr wr = {
        .wr_id = request_count - 1, .sg_list = request->parts, .num_sge = part_count};
    request->is_receive = request->is_open = true;
    if ((qp->srq ? av_srq_post(qp->srq, &(struct ibv_recv_wr *){&wr})
                 : av_qp_post_receive(qp, &wr)) != 0)
        request->is_open = false;
}

static void post_send(enum role role)
{
    static const enum ibv_wr_opcode opcodes[] = {
        IBV_WR_SEND,          IBV_WR_RDMA_READ,           IBV_WR_RDMA_WRITE,
        IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_ATOMIC_FETCH_AND_ADD,
        IBV_WR_SEND_WITH_INV, IBV_WR_ATOMIC_CMP_AND_SWP,
    };
    struct av_qp *qp = rig.qps[role];
    const enum ibv_wr_opcode opcode = ONE_OF(opcodes);
    const bool is_atomic =
        opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    const uint32_t length = is_atomic ? sizeof(uint64_t) : program_choose_length();
    struct request *request = prepare(role, length, is_atomic ? 1 : 1 + (int)input_below(2),
                                      is_atomic || opcode == IBV_WR_RDMA_READ);
    if (!request)
        return;
    struct ibv_send_wr wr = {
        .wr_id = request_count - 1,
        .sg_list = request->parts,
        .num_sge = request->part_count,
        .opcode = opcode,
        .send_flags = IBV_SEND_SIGNALED | (input_rarely() ? IBV_SEND_FENCE : 0U),
        .wr.rdma = {PEER_ADDRESS, PEER_KEY},
        .qp_type.xrc.remote_srqn = rig_peer_number(ROLE_XRC_SRQ) + input_rarely(),
    };
    if (is_atomic)
        wr.wr.atomic.rkey = PEER_KEY;
    if (role == ROLE_UD) {
        wr.wr.ud.ah = &rig.ah->verbs;
        wr.wr.ud.remote_qpn = rig_peer_number(role);
    }
    const bool was_idle = av_work_queue_is_idle(&qp->sends);
    request->is_open = av_qp_post_send(qp, &wr, true) == 0;
    if (request->is_open)
        av_qp_note_posts(qp, was_idle);
}

static void close_request(struct request *request)
{
    request->is_open = false;
    for (int i = 0; request->lends && i < request->part_count; i++)
        memory_take_back(request->parts[i]);
}

static void note_success(const struct request *request, const struct ibv_wc *wc)
{
    static const char *const receivers[ROLES] = {
        "RC receive", "SRQ receive", "UC receive", "UD receive", "", "XRC receive"};
    if (wc->opcode == IBV_WC_RECV)
        EXPECT(wc->byte_len <= av_sges_length(request->parts, request->part_count));
    if (request->is_receive)
        target_reached(receivers[request->role]);
    else if (request->role != ROLE_UD)
        target_reached(wc->opcode == IBV_WC_RDMA_READ ? "READ" : "request");
    if (wc->opcode == IBV_WC_RECV && wc->byte_len > AV_MAX_DATAGRAM_BYTES)
        target_reached("long receive");
}

static void complete(const struct ibv_wc *wc)
{
    EXPECT(wc->wr_id < request_count && requests[wc->wr_id].is_open);
    struct request *request = &requests[wc->wr_id];
    /* XRC's receives are shared among deputies, and so have no order. */
    for (const struct request *earlier = requests; earlier < request; earlier++)
        EXPECT(!earlier->is_open || earlier->role != request->role ||
               earlier->is_receive != request->is_receive || request->role == ROLE_XRC_SRQ);
    close_request(request);
    if (wc->status == IBV_WC_SUCCESS)
        note_success(request, wc);
}

void program_take_completions(void)
{
    struct ibv_wc wc;
    while (av_cq_poll(rig.cq, 1, &wc, NULL) == 1)
        complete(&wc);
}

void program_expect_flushed(enum role role)
{
    program_take_completions();
    for (const struct request *request = requests; request < requests + request_count; request++)
        EXPECT(!request->is_open || request->role != role ||
               (request->is_receive && rig.qps[role]->srq));
}

void program_start(void)
{
    request_count = 0;
    for (enum role role = 0; role < ROLES; role++)
        if (role != ROLE_XRC_SENDER)
            post_receive(role, role == ROLE_RC ? LONGEST_MESSAGE : 4200, 1);
}

void program_end(void)
{
    program_take_completions();
    for (struct request *request = requests; request < requests + request_count; request++)
        if (request->is_open)
            close_request(request);
}

static void act_unusually(enum role role)
{
    static const enum zone_name doomed[] = {ZONE_OPEN, ZONE_READ_ONLY, ZONE_LOCAL};
    switch (input_below(4)) {
    case 0:
        memory_deregister(ONE_OF(doomed), &rig.endpoint);
        break;
    case 1:
        memory_bind_window(rig.qps[role]);
        break;
    case 2:
        (void)av_endpoint_settle(&rig.endpoint);
        break;
    default:
        (void)av_endpoint_prepare_to_sleep(&rig.endpoint, AV_DAEMON_SLEEPS);
    }
}

void program_act(void)
{
    static const av_time waits[] = {AV_MICROSECOND,       50 * AV_MICROSECOND, AV_MILLISECOND,
                                    30 * AV_MILLISECOND,  AV_MILLISECOND,      AV_SECOND,
                                    200 * AV_MICROSECOND, 6 * AV_SECOND};
    const uint8_t choice = input_byte();
    const enum role role = input_below(ROLES);
    if (choice >= INPUT_RARE_FROM) {
        act_unusually(role);
    } else if (choice % 8 < 4) {
        post_send(role == ROLE_XRC_SRQ ? ROLE_RC : role);
    } else if (choice % 8 < 6) {
        const uint32_t length = program_choose_length();
        post_receive(role == ROLE_XRC_SENDER ? ROLE_RC : role, length,
                     1 + (int)input_below(RIG_MOST_PARTS));
    } else if (choice % 8 == 6) {
        rig_progress(ONE_OF(waits));
    } else {
        rig_reconnect(role);
    }
    rig_progress(AV_MICROSECOND);
}
