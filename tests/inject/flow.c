#include "flow.h"

#include "support/message.h"

#include <arpa/inet.h>
#include <stdlib.h>

enum {
    WORD = 8,
    INLINE_BYTES = 64,
    LONGEST = 72 * TEST_KIB, /* more than a batch of frames */
    LONGEST_DATAGRAM = 1000,
    MARGIN = 64,
    SLOT_BYTES = LONGEST + 2 * MARGIN,
    BUSY_BYTES = 512, /* most requests crowd here, so that their order shows */
    SIGNAL_EVERY = 8,
};

static bool is_reliable(const struct flow *flow)
{
    return flow->end->options.type == IBV_QPT_RC;
}

static uint32_t draw_length(uint64_t *dice)
{
    const uint64_t rank = test_random(dice) % 1000;
    const uint32_t longest = rank < 2 ? LONGEST : rank < 20 ? 9000 : rank < 200 ? 1200 : 100;
    return (uint32_t)(test_random(dice) % (longest + 1));
}

/* Both sides work out the same request from its sender and number. */
static struct operation invent(const struct flow *flow, bool is_mine, uint64_t number)
{
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND,
                                                 IBV_WR_SEND_WITH_IMM,
                                                 IBV_WR_RDMA_WRITE,
                                                 IBV_WR_RDMA_WRITE_WITH_IMM,
                                                 IBV_WR_RDMA_WRITE,
                                                 IBV_WR_RDMA_READ,
                                                 IBV_WR_ATOMIC_FETCH_AND_ADD,
                                                 IBV_WR_ATOMIC_CMP_AND_SWP};
    uint64_t dice = flow->seed + (flow->end->side->is_responder == is_mine);
    dice = test_random(&dice) ^ number;
    dice = test_random(&dice);
    struct operation op = {.opcode = opcodes[test_random(&dice) % TEST_COUNT(opcodes)]};
    op.length = draw_length(&dice);
    op.pattern = (unsigned)test_random(&dice);
    op.operand = op.swap = test_random(&dice);
    if (!is_reliable(flow))
        op.opcode = IBV_WR_SEND_WITH_IMM;
    if (flow->end->options.type == IBV_QPT_UD)
        op.length %= LONGEST_DATAGRAM;
    if (test_is_atomic(op.opcode))
        op.length = WORD;
    const uint32_t room = test_random(&dice) % 4 ? BUSY_BYTES : FLOW_ARENA_BYTES - op.length + 1;
    op.offset = (uint32_t)(test_random(&dice) % room);
    if (test_is_atomic(op.opcode))
        op.offset -= op.offset % WORD;
    if (number % SIGNAL_EVERY == 0 || test_random(&dice) % 2)
        op.flags |= IBV_SEND_SIGNALED;
    if (op.opcode < IBV_WR_RDMA_READ && op.length <= INLINE_BYTES && test_random(&dice) % 2)
        op.flags |= IBV_SEND_INLINE;
    return op;
}

static size_t send_slot(uint64_t number)
{
    return FLOW_ARENA_BYTES + MARGIN + number % FLOW_DEPTH * SLOT_BYTES;
}

static size_t receive_slot(uint64_t number)
{
    return send_slot(number) + FLOW_DEPTH * SLOT_BYTES;
}

static bool is_write(const struct operation *op)
{
    return op->opcode == IBV_WR_RDMA_WRITE || op->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static void apply(const struct operation *op, uint8_t *arena)
{
    uint8_t *place = arena + op->offset;
    if (is_write(op))
        test_fill(place, op->length, op->pattern);
    else if (op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        test_store_word(place, test_load_word(place) + op->operand);
    else if (op->opcode == IBV_WR_ATOMIC_CMP_AND_SWP && test_load_word(place) == op->operand)
        test_store_word(place, op->swap);
}

/* Without a fence, a READ may see what a later request stores. */
static bool overlaps_open_read(const struct flow *flow, const struct operation *op)
{
    for (uint64_t number = flow->completed; number < flow->posted; number++) {
        const struct operation *other = &flow->open[number % FLOW_DEPTH];
        if (other->opcode == IBV_WR_RDMA_READ && other->offset < op->offset + op->length &&
            op->offset < other->offset + other->length)
            return true;
    }
    return false;
}

/* An injected refusal of the call is all that may keep it back. */
static bool post_request(struct flow *flow)
{
    struct test_end *end = flow->end;
    struct operation op = invent(flow, true, flow->posted);
    uint8_t *slot = end->memory.bytes + send_slot(flow->posted);
    if (flow->posted + 1 == flow->quota)
        op.flags |= IBV_SEND_SIGNALED;
    if ((is_write(&op) || test_is_atomic(op.opcode)) && overlaps_open_read(flow, &op))
        op.flags |= IBV_SEND_FENCE;
    if (op.opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
        op.operand = test_load_word(flow->model + op.offset);

    struct test_request request;
    test_prepare(&request, end, op.opcode, flow->posted, send_slot(flow->posted), op.length);
    request.wr.send_flags = op.flags;
    if (is_reliable(flow))
        test_set_target(&request, end->peer.address + op.offset, end->peer.rkey);
    if (test_is_atomic(op.opcode)) {
        request.wr.wr.atomic.compare_add = op.operand;
        request.wr.wr.atomic.swap = op.swap;
    }
    if (op.opcode < IBV_WR_RDMA_READ)
        test_fill(slot, op.length, op.pattern);
    struct ibv_send_wr *refused = NULL;
    const int error = ibv_post_send(end->qp, &request.wr, &refused);
    if (error) {
        CHECK(error == EAGAIN && refused == &request.wr);
        test_blank(slot, op.length);
        return false;
    }
    flow->open[flow->posted++ % FLOW_DEPTH] = op;
    return true;
}

static void free_slot(uint8_t *slot, size_t length)
{
    test_verify_blank(slot - MARGIN, MARGIN);
    test_verify_blank(slot + length, MARGIN);
    test_blank(slot, length);
}

static void take_success(struct flow *flow)
{
    const struct operation *op = &flow->open[flow->completed % FLOW_DEPTH];
    uint8_t *slot = flow->end->memory.bytes + send_slot(flow->completed);
    if (op->opcode >= IBV_WR_RDMA_READ && memcmp(slot, flow->model + op->offset, op->length) != 0)
        FAIL("request %llu, a %s of %u bytes at %u, returned other bytes than the model",
             (unsigned long long)flow->completed, test_opcode_name(op->opcode), op->length,
             op->offset);
    apply(op, flow->model);
    free_slot(slot, op->length);
    flow->succeeded = ++flow->completed;
}

static void take_send_completion(struct flow *flow, const struct ibv_wc *wc)
{
    CHECK(wc->wr_id >= flow->completed && wc->wr_id < flow->posted);
    while (flow->completed < wc->wr_id) {
        CHECK(!flow->has_failed);
        CHECK(!(flow->open[flow->completed % FLOW_DEPTH].flags & IBV_SEND_SIGNALED));
        take_success(flow);
    }
    const struct operation *op = &flow->open[flow->completed % FLOW_DEPTH];
    if (flow->has_failed)
        CHECK_EQ(wc->status, IBV_WC_WR_FLUSH_ERR);
    if (wc->status == IBV_WC_SUCCESS) {
        CHECK(op->flags & IBV_SEND_SIGNALED);
        take_success(flow);
        return;
    }
    if (!flow->has_failed && !(flow->allowed_errors >> wc->status & 1))
        FAIL("request %llu failed: %s", (unsigned long long)wc->wr_id,
             ibv_wc_status_str(wc->status));
    flow->has_failed = true;
    free_slot(flow->end->memory.bytes + send_slot(flow->completed++), op->length);
}

static bool post_receive(struct flow *flow)
{
    struct ibv_sge entry = test_entry(flow->end->mr, receive_slot(flow->receives_posted), LONGEST);
    struct ibv_recv_wr request = {.wr_id = flow->receives_posted, .sg_list = &entry, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    const int error = ibv_post_recv(flow->end->qp, &request, &refused);
    CHECK(!error || (error == EAGAIN && refused == &request));
    flow->receives_posted += !error;
    return !error;
}

/* RC gets every message. The others may miss some, and on roce get one twice or late. */
static uint64_t number_of_arrival(struct flow *flow, const struct ibv_wc *wc)
{
    if (is_reliable(flow)) {
        while (!test_takes_receive(invent(flow, false, flow->next_arrival).opcode))
            flow->next_arrival++;
        return flow->next_arrival++;
    }
    const uint64_t number = ntohl(wc->imm_data ^ test_immediate(0));
    if (!test_is_on_roce())
        CHECK_GE(number, flow->next_arrival);
    flow->next_arrival = number + 1;
    return number;
}

static void take_receive_completion(struct flow *flow, const struct ibv_wc *wc)
{
    uint8_t *slot = flow->end->memory.bytes + receive_slot(wc->wr_id);
    CHECK_EQ(wc->wr_id, flow->receives_completed++);
    if (wc->status != IBV_WC_SUCCESS || flow->receives_have_failed) {
        CHECK_EQ(wc->status, IBV_WC_WR_FLUSH_ERR);
        CHECK(flow->is_closing || flow->allowed_errors);
        if (!flow->receives_have_failed) /* a message may have begun in it */
            free_slot(slot, LONGEST);
        flow->receives_have_failed = true;
        return;
    }
    const uint64_t number = number_of_arrival(flow, wc);
    const struct operation op = invent(flow, false, number);
    const uint32_t header = flow->end->options.type == IBV_QPT_UD ? TEST_GRH_BYTES : 0;
    CHECK_EQ(wc->opcode, is_write(&op) ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
    CHECK_EQ(wc->byte_len, header + op.length);
    if (op.opcode != IBV_WR_SEND)
        CHECK_EQ(wc->imm_data, test_immediate(number));
    if (!is_write(&op))
        test_verify(slot + header, op.length, op.pattern);
    /* A UC message that broke off leaves its start in the receive that the next one gets. */
    if (flow->end->options.type == IBV_QPT_UC)
        free_slot(slot, LONGEST);
    else
        free_slot(slot, is_write(&op) ? 0 : wc->byte_len);
}

static bool poll_all(struct flow *flow, struct ibv_cq *cq,
                     void (*take)(struct flow *flow, const struct ibv_wc *wc))
{
    struct ibv_wc completions[FLOW_DEPTH];
    const int count = ibv_poll_cq(cq, FLOW_DEPTH, completions);
    CHECK(count >= 0 || count == -EAGAIN);
    for (int i = 0; i < count; i++)
        take(flow, &completions[i]);
    return count > 0;
}

static void post_receives(struct flow *flow)
{
    while (!flow->receives_have_failed &&
           flow->receives_posted - flow->receives_completed < FLOW_DEPTH && post_receive(flow))
        continue;
}

bool flow_work(struct flow *flow)
{
    post_receives(flow);
    while (!flow->has_failed && flow->posted < flow->quota &&
           flow->posted - flow->completed < FLOW_DEPTH && post_request(flow))
        continue;
    const bool has_sent = poll_all(flow, flow->end->send_cq, take_send_completion);
    return poll_all(flow, flow->end->recv_cq, take_receive_completion) || has_sent;
}

bool flow_is_done(const struct flow *flow)
{
    return flow->completed == (flow->has_failed ? flow->posted : flow->quota);
}

void flow_open(struct flow *flow, struct test_side *side, enum ibv_qp_type type,
               struct test_end *sibling, uint8_t timeout, uint64_t seed)
{
    struct test_options options = test_defaults_for(side, type);
    options.sibling = sibling;
    options.memory_bytes = FLOW_ARENA_BYTES + 2 * FLOW_DEPTH * SLOT_BYTES;
    options.cap.max_send_wr = options.cap.max_recv_wr = FLOW_DEPTH;
    options.attr.timeout = timeout;
    options.attr.min_rnr_timer = 1;
    memset(flow, 0, sizeof *flow);
    flow->seed = seed;
    flow->end = test_connect(side, &options);
    test_blank(flow->model, sizeof flow->model);
    post_receives(flow);
}

/* The requests that failed may have been carried out, in order, and the last of those in part. */
static bool explains(struct flow *flow, const uint8_t *arena, uint64_t first_unheard)
{
    static uint8_t next[FLOW_ARENA_BYTES];
    for (uint64_t number = flow->succeeded;; number++) {
        memcpy(next, flow->model, sizeof next);
        if (number < flow->posted)
            apply(&flow->open[number % FLOW_DEPTH], next);
        size_t i = 0;
        while (i < sizeof next && (arena[i] == flow->model[i] || arena[i] == next[i]))
            i++;
        if (i == sizeof next && number >= first_unheard)
            return true;
        if (number == flow->posted ||
            (number >= first_unheard && test_takes_receive(flow->open[number % FLOW_DEPTH].opcode)))
            return false;
        memcpy(flow->model, next, sizeof next);
    }
}

void flow_close(struct flow *flow)
{
    static uint8_t arena[FLOW_ARENA_BYTES];
    struct test_end *end = flow->end;
    flow->is_closing = true;
    test_set_state(end, IBV_QPS_ERR);
    WAIT_WHILE(flow->receives_completed < flow->receives_posted)
    poll_all(flow, end->recv_cq, take_receive_completion);
    CHECK(!poll_all(flow, end->send_cq, take_send_completion));
    CHECK(!poll_all(flow, end->recv_cq, take_receive_completion));
    test_verify_blank(end->memory.bytes + FLOW_ARENA_BYTES, end->memory.size - FLOW_ARENA_BYTES);

    uint64_t first_unheard;
    test_exchange(end->side, &flow->next_arrival, &first_unheard, sizeof first_unheard);
    for (size_t done = 0; done < sizeof arena; done += 4 * TEST_KIB)
        test_exchange(end->side, end->memory.bytes + done, arena + done, 4 * TEST_KIB);
    CHECK_LE(first_unheard, flow->posted);
    for (uint64_t number = first_unheard; is_reliable(flow) && number < flow->succeeded; number++)
        CHECK(!test_takes_receive(invent(flow, true, number).opcode));
    CHECK(explains(flow, arena, is_reliable(flow) ? first_unheard : 0));
}
