/* What the link puts on the wire: no more than it must, and no faster than it can be taken. All
 * times are simulated. */
#include "sim.h"

enum {
    MESSAGE_BYTES = 1 << 20
};

static struct sim_qp pair[2];
static struct sim_memory source, target;

static void start(struct sim_wire wire)
{
    sim_open(7, &wire);
    sim_pair(pair, sim_usual_attributes());
    source = sim_register(0, MESSAGE_BYTES);
    target = sim_register(1, MESSAGE_BYTES);
}

static int finish(void **state)
{
    (void)state;
    sim_close();
    return 0;
}

/* Returns the time that it took. */
static av_time stream(unsigned messages)
{
    const av_time began = sim.now;
    for (unsigned i = 0; i < messages; i++)
        sim_post_simple(&pair[0], IBV_WR_RDMA_WRITE, &source, &target, MESSAGE_BYTES);
    for (unsigned i = 0; i < messages; i++)
        assert_int_equal(sim_await(pair[0].sends).status, IBV_WC_SUCCESS);
    assert_true(memcmp(source.bytes, target.bytes, MESSAGE_BYTES) == 0);
    return sim.now - began;
}

static void only_what_was_lost_is_sent_again(void **state)
{
    (void)state;
    start((struct sim_wire){.loss = 50, .corruption = 10});
    stream(8);
    const struct sim_counts *sent = &sim.hosts[0].sent;
    assert_true(sent->data_frames_dropped > 200);
    assert_int_equal(sent->data_frames_resent, sent->data_frames_dropped);
}

static void reordering_is_soon_told_from_loss(void **state)
{
    (void)state;
    start((struct sim_wire){.reordering = 100});
    stream(8);
    assert_true(sim.hosts[0].sent.data_frames_resent < sim.hosts[0].sent.data_frames / 50);
}

static void a_stopped_receiver_gets_nothing_twice(void **state)
{
    (void)state;
    start((struct sim_wire){0});
    stream(2);
    sim.hosts[1].is_stopped = true;
    sim_post_simple(&pair[0], IBV_WR_RDMA_WRITE, &source, &target, MESSAGE_BYTES);
    sim_run_for(2 * AV_SECOND);
    sim.hosts[1].is_stopped = false;
    assert_int_equal(sim_await(pair[0].sends).status, IBV_WC_SUCCESS);
    assert_int_equal(sim.hosts[0].sent.overruns, 0);
    assert_int_equal(sim.hosts[0].sent.data_frames_resent, 0);
}

static void a_slow_receiver_is_not_overrun(void **state)
{
    (void)state;
    start((struct sim_wire){0});
    sim.hosts[1].read_time = 30 * AV_MICROSECOND;
    stream(4);
    assert_int_equal(sim.hosts[0].sent.overruns, 0);
}

static void a_slow_link_is_filled_and_not_overrun(void **state)
{
    (void)state;
    const av_time frame_time = 120 * AV_MICROSECOND; /* 100 Mbit/s */
    start((struct sim_wire){.frame_time = frame_time, .queue_frames = 30});
    const av_time took = stream(8);
    const struct sim_counts *sent = &sim.hosts[0].sent;
    assert_true(sent->overruns < sent->data_frames / 50);
    assert_true(took < (sent->data_frames - sent->data_frames_resent) * frame_time * 11 / 10);
}

/* The mean, once the first doubling is over, and the frames that were lost meanwhile. */
static uint32_t usual_window(struct sim_wire wire, uint64_t *lost)
{
    enum {
        MESSAGES = 8
    };
    start(wire);
    stream(2);
    const uint64_t resent = sim.hosts[0].sent.data_frames_resent;
    for (unsigned i = 0; i < MESSAGES; i++)
        sim_post_simple(&pair[0], IBV_WR_RDMA_WRITE, &source, &target, MESSAGE_BYTES);
    uint64_t sum = 0;
    uint64_t samples = 0;
    for (; pair[0].sends->count < MESSAGES; samples++) {
        assert_true(sim.now < 3600 * AV_SECOND);
        sim_run_for(100 * AV_MICROSECOND);
        sum += sim_link(0)->sender.congestion.window;
    }
    assert_true(memcmp(source.bytes, target.bytes, MESSAGE_BYTES) == 0);
    *lost = sim.hosts[0].sent.data_frames_resent - resent;
    sim_close();
    return (uint32_t)(sum / AV_MAX(samples, 1));
}

/* A rule that took every loss alike would give the smaller window to the wire that loses more. */
static void stray_loss_keeps_a_larger_window_than_a_full_queue(void **state)
{
    (void)state;
    uint64_t strays;
    uint64_t overflows;
    const uint32_t noisy =
        usual_window((struct sim_wire){.loss = 10, .delay = 200 * AV_MICROSECOND}, &strays);
    const uint32_t congested = usual_window(
        (struct sim_wire){.frame_time = 120 * AV_MICROSECOND, .queue_frames = 30}, &overflows);
    assert_true(overflows > 0 && strays > overflows);
    assert_true(noisy > congested);
}

static void whole_batches_become_trains_and_land_in_place(void **state)
{
    (void)state;
    start((struct sim_wire){.keeps_batches = true});
    stream(4);
    assert_true(sim.hosts[0].sent.trains > 32);
    assert_true(sim.hosts[0].sent.landed_bytes > 4 * MESSAGE_BYTES / 10 * 9);
}

static void a_wire_that_cuts_batches_never_sees_a_train(void **state)
{
    (void)state;
    start((struct sim_wire){0});
    stream(4);
    assert_int_equal(sim.hosts[0].sent.trains, 0);
}

static void frames_that_a_card_joined_invite_no_trains(void **state)
{
    (void)state;
    start((struct sim_wire){.joins_frames = true});
    stream(4);
    assert_int_equal(sim.hosts[0].sent.trains, 0);
    assert_true(sim.hosts[0].sent.landed_bytes > 4 * MESSAGE_BYTES / 10 * 9);
}

static void frames_joined_across_a_gap_are_kept(void **state)
{
    (void)state;
    start((struct sim_wire){.joins_frames = true, .loss = 10});
    stream(8);
    const struct sim_counts *sent = &sim.hosts[0].sent;
    assert_true(sent->data_frames_dropped > 20);
    assert_int_equal(sent->data_frames_resent, sent->data_frames_dropped);
}

static void frames_shrink_until_they_pass_a_narrow_switch(void **state)
{
    (void)state;
    start((struct sim_wire){.largest_frame = 1000});
    assert_true(stream(1) < 3 * AV_SECOND);
    assert_int_equal(AV_FRAME_HEADER_BYTES + sim_link(0)->body_bytes, 548);
}

static void heavy_loss_does_not_shrink_frames(void **state)
{
    (void)state;
    start((struct sim_wire){.loss = 300});
    stream(1);
    assert_int_equal(AV_FRAME_HEADER_BYTES + sim_link(0)->body_bytes, SIM_FRAME_BYTES);
}

static void frame_numbers_wrap(void **state)
{
    (void)state;
    start((struct sim_wire){0});
    stream(1);
    sim_run_for(AV_SECOND);
    const uint32_t jump = UINT32_MAX - 1000;
    struct av_link_sender *sender = &sim_link(0)->sender;
    struct av_link_receiver *receiver = &sim_link(1)->receiver;
    sender->oldest = sender->unsent = sender->end = receiver->expected = receiver->held_end = jump;
    sender->latest_arrived = jump;
    sender->next_sending = jump + 1;
    sim.wire = (struct sim_wire){.loss = 50, .reordering = 50};
    draw_bytes(&sim.seed, source.bytes, MESSAGE_BYTES);
    stream(3);
    assert_true(sender->oldest < 10000);
}

static void a_ping_pong_takes_one_frame_each_way(void **state)
{
    (void)state;
    enum {
        WARM_UP = 4,
        ROUNDS = 100
    };
    start((struct sim_wire){0});
    const struct sim_memory *memory[] = {&source, &target};
    uint64_t before = 0;
    for (unsigned turn = 0; turn < 2 * (WARM_UP + ROUNDS); turn++) {
        const unsigned from = turn % 2;
        if (turn == 2 * WARM_UP)
            before = sim.hosts[0].sent.datagrams + sim.hosts[1].sent.datagrams;
        sim_post_receive(&pair[!from], memory[!from], 8);
        sim_post_simple(&pair[from], IBV_WR_SEND, memory[from], NULL, 8);
        assert_int_equal(sim_await(pair[!from].receives).status, IBV_WC_SUCCESS);
        if (turn > 0)
            assert_int_equal(sim_await(pair[!from].sends).status, IBV_WC_SUCCESS);
    }
    assert_int_equal(sim.hosts[0].sent.datagrams + sim.hosts[1].sent.datagrams - before,
                     2 * ROUNDS);
    /* The last one has no reply to ride on. */
    assert_int_equal(sim_await(pair[1].sends).status, IBV_WC_SUCCESS);
}

static void an_idle_pair_sets_no_timer(void **state)
{
    (void)state;
    start((struct sim_wire){.loss = 20});
    stream(1);
    sim_run_for(2 * AV_SECOND);
    assert_true(av_timers_next(&sim.hosts[0].endpoint.timers) == AV_NEVER);
    assert_true(av_timers_next(&sim.hosts[1].endpoint.timers) == AV_NEVER);
}

static void a_short_message_does_not_wait_behind_another_qps_long_ones(void **state)
{
    (void)state;
    struct sim_qp other[2];
    start((struct sim_wire){.frame_time = 10 * AV_MICROSECOND});
    sim_pair(other, sim_usual_attributes());
    for (unsigned i = 0; i < 16; i++)
        sim_post_simple(&pair[0], IBV_WR_RDMA_WRITE, &source, &target, MESSAGE_BYTES);
    sim_run_for(AV_MILLISECOND);
    sim_post_simple(&other[0], IBV_WR_RDMA_WRITE, &source, &target, 8);
    assert_int_equal(sim_await(other[0].sends).status, IBV_WC_SUCCESS);
    assert_true(pair[0].sends->count <= 1);
}

static void a_qp_that_serves_reads_holds_up_nobody(void **state)
{
    (void)state;
    struct sim_qp other[2];
    start((struct sim_wire){.frame_time = 10 * AV_MICROSECOND});
    sim_pair(other, sim_usual_attributes());
    for (unsigned i = 0; i < 16; i++)
        sim_post_simple(&pair[1], IBV_WR_RDMA_READ, &target, &source, MESSAGE_BYTES);
    sim_run_for(AV_MILLISECOND);
    const struct sim_memory sinks[] = {sim_register(1, MESSAGE_BYTES),
                                       sim_register(1, MESSAGE_BYTES)};
    sim_post_simple(&pair[0], IBV_WR_RDMA_WRITE, &source, &sinks[0], MESSAGE_BYTES);
    sim_post_simple(&other[0], IBV_WR_RDMA_WRITE, &source, &sinks[1], MESSAGE_BYTES);
    assert_int_equal(sim_await(other[0].sends).status, IBV_WC_SUCCESS);
    assert_true(pair[1].sends->count <= 2);
    while (pair[0].qp->requester.sending == 0)
        sim_step(sim.now + AV_SECOND);
    assert_true(pair[1].sends->count <= 3);
}

/* Deregistering is final, and takes only its own request down. */
static void run_revocation(enum ibv_wr_opcode opcode, unsigned host, enum ibv_wc_status status)
{
    struct sim_qp other[2];
    start((struct sim_wire){.loss = 50});
    sim_pair(other, sim_usual_attributes());
    const struct sim_memory gone[] = {sim_register(0, MESSAGE_BYTES),
                                      sim_register(1, MESSAGE_BYTES)};
    memset(gone[0].bytes, 1, MESSAGE_BYTES);
    memset(gone[1].bytes, 1, MESSAGE_BYTES);
    sim_post_simple(&other[0], opcode, &gone[0], &gone[1], MESSAGE_BYTES);
    while (sim.hosts[0].sent.data_frames + sim.hosts[1].sent.data_frames < 200)
        sim_step(sim.now + AV_SECOND);
    sim_deregister(host, &gone[host]);
    memset(gone[host].bytes, 2, MESSAGE_BYTES);

    stream(1);
    assert_int_equal(sim_await(other[0].sends).status, status);
    assert_null(memchr(gone[host].bytes, 1, MESSAGE_BYTES));
    assert_null(memchr(gone[!host].bytes, 2, MESSAGE_BYTES));
    assert_null(memchr(gone[!host].bytes, 0, MESSAGE_BYTES));
    sim_close();
}

static void memory_deregistered_under_a_transfer_is_left_alone(void **state)
{
    (void)state;
    run_revocation(IBV_WR_RDMA_WRITE, 0, IBV_WC_LOC_PROT_ERR);
    run_revocation(IBV_WR_RDMA_WRITE, 1, IBV_WC_REM_ACCESS_ERR);
    run_revocation(IBV_WR_RDMA_READ, 0, IBV_WC_LOC_PROT_ERR);
    run_revocation(IBV_WR_RDMA_READ, 1, IBV_WC_REM_ACCESS_ERR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(only_what_was_lost_is_sent_again, finish),
        cmocka_unit_test_teardown(reordering_is_soon_told_from_loss, finish),
        cmocka_unit_test_teardown(a_stopped_receiver_gets_nothing_twice, finish),
        cmocka_unit_test_teardown(a_slow_receiver_is_not_overrun, finish),
        cmocka_unit_test_teardown(a_slow_link_is_filled_and_not_overrun, finish),
        cmocka_unit_test(stray_loss_keeps_a_larger_window_than_a_full_queue),
        cmocka_unit_test_teardown(whole_batches_become_trains_and_land_in_place, finish),
        cmocka_unit_test_teardown(a_wire_that_cuts_batches_never_sees_a_train, finish),
        cmocka_unit_test_teardown(frames_that_a_card_joined_invite_no_trains, finish),
        cmocka_unit_test_teardown(frames_joined_across_a_gap_are_kept, finish),
        cmocka_unit_test_teardown(frames_shrink_until_they_pass_a_narrow_switch, finish),
        cmocka_unit_test_teardown(heavy_loss_does_not_shrink_frames, finish),
        cmocka_unit_test_teardown(frame_numbers_wrap, finish),
        cmocka_unit_test_teardown(a_ping_pong_takes_one_frame_each_way, finish),
        cmocka_unit_test_teardown(an_idle_pair_sets_no_timer, finish),
        cmocka_unit_test_teardown(a_short_message_does_not_wait_behind_another_qps_long_ones,
                                  finish),
        cmocka_unit_test_teardown(a_qp_that_serves_reads_holds_up_nobody, finish),
        cmocka_unit_test(memory_deregistered_under_a_transfer_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
