/* Random work on several QPs, both ways, against a model: each request completes once and in
 * order, atomics apply once, and no byte is wrong or out of place. The argument is the number of
 * seeds for each kind of link, and a second one picks tests. */
#include "sim.h"

#include <stdlib.h>

enum {
    PAIRS = 3,
    OPEN_REQUESTS = 12,
    REQUESTS = 120,
    LONGEST = 150000,
    TARGET_BYTES = 2 * LONGEST,
};

struct request {
    enum ibv_wr_opcode opcode;
    uint32_t length;
    uint64_t old_word;
    uint8_t expected[LONGEST]; /* what a SEND's receive or a READ must get */
};

/* One direction of one pair. Request `i` has slot `i % OPEN_REQUESTS` of each buffer. */
struct flow {
    struct sim_qp from, to;
    struct sim_memory local, inbox, target, word;
    uint8_t model[TARGET_BYTES];
    uint64_t model_word;
    struct request requests[OPEN_REQUESTS];
    unsigned posted, completed;
    unsigned receives_posted, received; /* also counted in requests */
    bool has_unfenced_read;
};

static unsigned seeds = 3;

static uint32_t draw_length(void)
{
    static const uint32_t limits[] = {1, 9, 70, 1500, 1500, 5000, 12000, 70000, LONGEST};
    return draw_below(&sim.seed, limits[draw_below(&sim.seed, COUNT_OF(limits))]);
}

/* Cuts a range into entries, some of them empty. */
static int draw_entries(const struct sim_memory *memory, unsigned index, uint32_t length,
                        struct ibv_sge sges[AV_MAX_SGE])
{
    const int count = draw_below(&sim.seed, 4) ? 1 : 1 + (int)draw_below(&sim.seed, AV_MAX_SGE);
    uintptr_t at = (uintptr_t)memory->bytes + (size_t)(index % OPEN_REQUESTS) * LONGEST;
    for (int i = 0; i < count; i++) {
        const uint32_t part = i + 1 == count ? length : draw_below(&sim.seed, length / 3 + 1);
        sges[i] = (struct ibv_sge){at, part, memory->key};
        at += part;
        length -= part;
    }
    return count;
}

static uint8_t *slot_of(const struct sim_memory *memory, unsigned index)
{
    return memory->bytes + (size_t)(index % OPEN_REQUESTS) * LONGEST;
}

static bool is_send(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

static bool uses_receive(enum ibv_wr_opcode opcode)
{
    return is_send(opcode) || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static void plan_atomic(struct flow *flow, struct request *request, struct ibv_send_wr *wr)
{
    request->length = sizeof(uint64_t);
    request->old_word = flow->model_word;
    wr->wr.atomic.remote_addr = (uintptr_t)flow->word.bytes;
    wr->wr.atomic.rkey = flow->word.key;
    wr->wr.atomic.compare_add = draw_below(&sim.seed, 2) ? flow->model_word : draw(&sim.seed);
    wr->wr.atomic.swap = draw(&sim.seed);
    if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        flow->model_word += wr->wr.atomic.compare_add;
    else if (wr->wr.atomic.compare_add == flow->model_word)
        flow->model_word = wr->wr.atomic.swap;
}

static void plan_transfer(struct flow *flow, struct request *request, struct ibv_send_wr *wr)
{
    const uint32_t offset = draw_below(&sim.seed, TARGET_BYTES - LONGEST);
    uint8_t *local = slot_of(&flow->local, flow->posted);
    request->length = draw_length();
    wr->wr.rdma.remote_addr = (uintptr_t)flow->target.bytes + offset;
    wr->wr.rdma.rkey = flow->target.key;
    draw_bytes(&sim.seed, local, request->length);
    if (wr->opcode == IBV_WR_RDMA_READ) {
        memcpy(request->expected, flow->model + offset, request->length);
        flow->has_unfenced_read = true;
        return;
    }
    memcpy(is_send(wr->opcode) ? request->expected : flow->model + offset, local, request->length);
    if (request->length <= AV_MAX_INLINE_BYTES && draw_below(&sim.seed, 2))
        wr->send_flags |= IBV_SEND_INLINE;
    /* Without a fence, a READ may see a later WRITE. */
    if (!is_send(wr->opcode) && flow->has_unfenced_read) {
        wr->send_flags |= IBV_SEND_FENCE;
        flow->has_unfenced_read = false;
    }
}

static void post_request(struct flow *flow)
{
    struct request *request = &flow->requests[flow->posted % OPEN_REQUESTS];
    struct ibv_sge sges[AV_MAX_SGE];
    struct ibv_send_wr wr = {
        .wr_id = flow->posted,
        .sg_list = sges,
        .opcode = (enum ibv_wr_opcode)draw_below(&sim.seed, IBV_WR_ATOMIC_FETCH_AND_ADD + 1),
        .imm_data = flow->posted,
    };
    request->opcode = wr.opcode;
    if (wr.opcode >= IBV_WR_ATOMIC_CMP_AND_SWP)
        plan_atomic(flow, request, &wr);
    else
        plan_transfer(flow, request, &wr);
    wr.num_sge = draw_entries(&flow->local, flow->posted, request->length, sges);
    if (++flow->posted % 4 == 0 || draw_below(&sim.seed, 2))
        wr.send_flags |= IBV_SEND_SIGNALED;
    sim_post(&flow->from, &wr);
}

/* Sometimes late, so that requests meet RNR. */
static void post_receives(struct flow *flow)
{
    for (; flow->receives_posted < flow->posted && draw_below(&sim.seed, 8);
         flow->receives_posted++) {
        const unsigned index = flow->receives_posted;
        const struct request *request = &flow->requests[index % OPEN_REQUESTS];
        struct ibv_sge sges[AV_MAX_SGE];
        struct ibv_recv_wr wr = {.wr_id = index, .sg_list = sges};
        if (!uses_receive(request->opcode))
            continue;
        memset(slot_of(&flow->inbox, index), 0xee, request->length + 1);
        wr.num_sge = draw_entries(&flow->inbox, index, request->length + 1, sges);
        assert_int_equal(av_qp_post_receive(flow->to.qp, &wr), 0);
    }
}

static void check_receives(struct flow *flow)
{
    for (; flow->received < flow->receives_posted; flow->received++) {
        const struct request *request = &flow->requests[flow->received % OPEN_REQUESTS];
        const uint8_t *inbox = slot_of(&flow->inbox, flow->received);
        struct ibv_wc wc;
        if (!uses_receive(request->opcode))
            continue;
        if (av_cq_poll(flow->to.receives, 1, &wc, NULL) == 0)
            return;
        assert_int_equal(wc.status, IBV_WC_SUCCESS);
        assert_int_equal(wc.wr_id, flow->received);
        assert_int_equal(wc.byte_len, request->length);
        assert_int_equal(wc.wc_flags, request->opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM);
        if (request->opcode != IBV_WR_SEND)
            assert_int_equal(wc.imm_data, flow->received);
        const uint32_t stored = is_send(request->opcode) ? request->length : 0;
        assert_true(memcmp(inbox, request->expected, stored) == 0);
        assert_int_equal(inbox[stored], 0xee);
    }
}

static void check_sends(struct flow *flow)
{
    struct ibv_wc wc;
    while (av_cq_poll(flow->from.sends, 1, &wc, NULL) == 1) {
        assert_int_equal(wc.status, IBV_WC_SUCCESS);
        assert_in_range(wc.wr_id, flow->completed, flow->completed + 3);
        for (; flow->completed <= wc.wr_id; flow->completed++) {
            const struct request *request = &flow->requests[flow->completed % OPEN_REQUESTS];
            const uint8_t *local = slot_of(&flow->local, flow->completed);
            if (request->opcode == IBV_WR_RDMA_READ)
                assert_true(memcmp(local, request->expected, request->length) == 0);
            else if (request->opcode >= IBV_WR_ATOMIC_CMP_AND_SWP)
                assert_memory_equal(local, &request->old_word, sizeof request->old_word);
            else if (uses_receive(request->opcode))
                assert_true(flow->received > flow->completed);
        }
    }
}

static bool advance(struct flow *flow)
{
    check_receives(flow);
    check_sends(flow);
    const unsigned oldest = AV_MIN(flow->completed, flow->received);
    while (flow->posted < REQUESTS && flow->posted - oldest < OPEN_REQUESTS &&
           draw_below(&sim.seed, 4))
        post_request(flow);
    post_receives(flow);
    return oldest == REQUESTS;
}

static void open_flow(struct flow *flow, const struct sim_qp pair[2], unsigned from)
{
    flow->from = pair[from];
    flow->to = pair[!from];
    flow->local = sim_register(from, (size_t)OPEN_REQUESTS * LONGEST);
    flow->inbox = sim_register(!from, (size_t)OPEN_REQUESTS * LONGEST);
    flow->target = sim_register(!from, TARGET_BYTES);
    flow->word = sim_register(!from, sizeof flow->model_word);
    memcpy(flow->model, flow->target.bytes, TARGET_BYTES);
    memcpy(&flow->model_word, flow->word.bytes, sizeof flow->model_word);
}

/* `upset` is called at every step. */
static void run_seed(uint64_t seed, const struct sim_wire *wire, void (*upset)(void))
{
    static const uint32_t fragment_sizes[] = {0, 0, 256, 5000, 100000};
    struct flow *flows = calloc(2 * PAIRS, sizeof *flows);
    assert_non_null(flows);
    sim_open(seed, wire);
    sim.hosts[0].node.settings.fragment_bytes = fragment_sizes[seed % COUNT_OF(fragment_sizes)];
    for (size_t i = 0; i < PAIRS; i++) {
        struct sim_qp pair[2];
        sim_pair(pair, sim_usual_attributes());
        open_flow(&flows[2 * i], pair, 0);
        open_flow(&flows[2 * i + 1], pair, 1);
    }
    for (unsigned done = 0; done < 2 * PAIRS;) {
        assert_true(sim.now < 60 * AV_SECOND);
        done = 0;
        for (unsigned i = 0; i < 2 * PAIRS; i++)
            done += advance(&flows[i]);
        if (upset)
            upset();
        sim_step(sim.now + 100 * AV_MICROSECOND);
    }
    sim_run_for(AV_SECOND);
    for (const struct flow *flow = flows; flow < flows + 2 * PAIRS; flow++) {
        assert_true(memcmp(flow->target.bytes, flow->model, TARGET_BYTES) == 0);
        assert_memory_equal(flow->word.bytes, &flow->model_word, sizeof flow->model_word);
        assert_int_equal(flow->from.sends->count + flow->to.receives->count, 0);
    }
    sim_close();
    free(flows);
}

static void run(struct sim_wire wire, void (*upset)(void))
{
    for (unsigned seed = 1; seed <= seeds; seed++) {
        wire.keeps_batches = seed % 2;
        run_seed(seed, &wire, upset);
    }
}

static const struct sim_wire all_faults = {
    .loss = 40, .duplication = 40, .reordering = 80, .corruption = 20};

static void over_a_good_link(void **state)
{
    (void)state;
    run((struct sim_wire){0}, NULL);
}

static void with_a_fifth_lost(void **state)
{
    (void)state;
    run((struct sim_wire){.loss = 200}, NULL);
}

static void with_duplicates_out_of_order(void **state)
{
    (void)state;
    run((struct sim_wire){.duplication = 200, .reordering = 300}, NULL);
}

static void with_every_fault(void **state)
{
    (void)state;
    run(all_faults, NULL);
}

static void break_now_and_then(void)
{
    if (draw_below(&sim.seed, 400) == 0)
        av_link_break_soon(sim_link(draw_below(&sim.seed, 2)), AV_BREAK_TRANSIENT);
}

static void with_streams_that_break(void **state)
{
    (void)state;
    run(all_faults, break_now_and_then);
}

static void change_the_wire_now_and_then(void)
{
    if (draw_below(&sim.seed, 300) == 0)
        sim.wire.keeps_batches = !sim.wire.keeps_batches;
}

static void on_a_wire_that_starts_to_cut_batches(void **state)
{
    (void)state;
    run((struct sim_wire){.loss = 5}, change_the_wire_now_and_then);
}

static void break_a_path(struct av_endpoint *endpoint)
{
    AV_LIST_EACH (node, &endpoint->peers) {
        struct av_peer *peer = AV_CONTAINER(node, struct av_peer, in_endpoint);
        if (peer->choice.paths[0])
            av_link_break_soon(av_link_of(peer->choice.paths[0]), AV_BREAK_TRANSIENT);
    }
}

static bool waits_for_peer(const struct av_endpoint *endpoint)
{
    AV_LIST_EACH (node, &endpoint->peers)
        if (AV_CONTAINER(node, struct av_peer, in_endpoint)->absence.away_for)
            return true;
    return false;
}

/* As anyverbs_pause does. Some pauses are called off, and paths break at any step. */
static void move_now_and_then(void)
{
    const unsigned host = draw_below(&sim.seed, 2);
    struct av_endpoint *endpoint = &sim.hosts[host].endpoint;
    if (draw_below(&sim.seed, endpoint->presence == AV_PRESENT ? 600 : 30) == 0)
        break_a_path(endpoint);
    if (endpoint->presence == AV_PAUSED) {
        if (draw_below(&sim.seed, 10) == 0)
            sim_resume(host, (uint16_t)(endpoint->home.port + draw_below(&sim.seed, 3)));
    } else if (endpoint->presence == AV_LEAVING) {
        if (waits_for_peer(endpoint) || draw_below(&sim.seed, 40) == 0)
            av_absence_return(endpoint, 0);
        else if (!av_absence_awaited(endpoint))
            sim_part(host);
    } else if (!waits_for_peer(endpoint) && draw_below(&sim.seed, 100) == 0) {
        av_absence_leave(endpoint, 600);
    }
}

static void while_the_ends_move(void **state)
{
    (void)state;
    run(all_faults, move_now_and_then);
    assert_true(sim.hosts[0].endpoint.epoch + sim.hosts[1].endpoint.epoch > 2);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        seeds = (unsigned)strtoul(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(over_a_good_link),
        cmocka_unit_test(with_a_fifth_lost),
        cmocka_unit_test(with_duplicates_out_of_order),
        cmocka_unit_test(with_every_fault),
        cmocka_unit_test(with_streams_that_break),
        cmocka_unit_test(on_a_wire_that_starts_to_cut_batches),
        cmocka_unit_test(while_the_ends_move),
    };
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
