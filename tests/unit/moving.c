/* Moves that meet dead peers, cut links and strangers. Host 0 stays, and host 1 moves. */
#include "core/note.h"
#include "sim.h"

enum {
    STAYER,
    MOVER,
    HOME_PORT = 21000,
    AWAY_PORT = 21007,
    SECONDS = 600,
};

static struct sim_qp pair[2];
static struct sim_memory memories[2];
static struct av_endpoint *const stayer = &sim.hosts[STAYER].endpoint;
static struct av_endpoint *const mover = &sim.hosts[MOVER].endpoint;

static void post_write(unsigned from)
{
    sim_post_simple(&pair[from], IBV_WR_RDMA_WRITE, &memories[from], &memories[!from], 8);
}

static enum ibv_wc_status write_from(unsigned from)
{
    post_write(from);
    return sim_await(pair[from].sends).status;
}

static int connect_pair(void **state)
{
    (void)state;
    sim_open(1, &(struct sim_wire){0});
    sim_pair(pair, sim_usual_attributes());
    memories[STAYER] = sim_register(STAYER, 8);
    memories[MOVER] = sim_register(MOVER, 8);
    return write_from(STAYER) != IBV_WC_SUCCESS;
}

static int close_all(void **state)
{
    (void)state;
    sim_close();
    return 0;
}

static void pause_mover(void)
{
    av_absence_leave(mover, SECONDS);
    sim_run_for(AV_SECOND);
    assert_null(av_absence_awaited(mover));
    sim_part(MOVER);
}

static void move_to(uint16_t port)
{
    pause_mover();
    sim_resume(MOVER, port);
    sim_run_for(AV_SECOND);
}

/* As if the stayer had read it from there. */
static struct av_peer *hear(const struct av_location *from, struct av_note note)
{
    uint8_t header[AV_PIECE_MAX_HEADER_BYTES];
    const struct av_piece piece = av_note_piece(&note);
    struct av_peer *peer = av_endpoint_peer_at(stayer, from);
    assert_true(av_peer_deliver(peer, header, av_piece_encode(&piece, header)));
    return peer;
}

static unsigned length_of(const struct av_list *list)
{
    unsigned length = 0;
    AV_LIST_EACH (node, list)
        length++;
    return length;
}

static struct av_location strangers_port(unsigned index)
{
    return (struct av_location){av_address_from_ipv4(htonl(0xc6120000 + index)), HOME_PORT + 9};
}

static void a_stranger_that_reads_no_answers_takes_no_memory(void **state)
{
    (void)state;
    const struct av_location from = strangers_port(0);
    for (unsigned i = 0; i < 1000; i++) {
        hear(&from, (struct av_note){AV_NOTE_LEAVE, 1, 5, from, 0});
        hear(&from, (struct av_note){AV_NOTE_RETURN, 0, 5, from, 0});
        const struct av_peer *peer = hear(&from, (struct av_note){.kind = AV_NOTE_WHERE});
        assert_in_range(length_of(&peer->last_words), 0, 1);
    }
}

static void a_stranger_causes_no_more_calls_than_descriptors_allow(void **state)
{
    (void)state;
    const struct av_location from = strangers_port(0);
    stayer->most_visitors = 20;
    for (unsigned i = 1; i < 1000; i++)
        hear(&from, (struct av_note){AV_NOTE_RETURN, 0, 5, strangers_port(i), 0});
    assert_in_range(length_of(&stayer->peers), 2, 22);
}

static void a_wrong_token_takes_nothing_over(void **state)
{
    (void)state;
    const struct av_location from = strangers_port(0);
    pause_mover();
    hear(&from, (struct av_note){AV_NOTE_RETURN, 0, 5, mover->home, 0});
    hear(&mover->home, (struct av_note){AV_NOTE_WELCOME, 0, 0, mover->home, 0});
    assert_true(pair[STAYER].qp->peer->absence.is_holder);
    sim_resume(MOVER, AWAY_PORT);
    assert_int_equal(write_from(STAYER), IBV_WC_SUCCESS);
}

static void another_that_pauses_at_its_home_does_not_cut_it_off(void **state)
{
    (void)state;
    move_to(AWAY_PORT);
    hear(&mover->home, (struct av_note){AV_NOTE_LEAVE, SECONDS, 5, mover->home, 0});
    move_to(AWAY_PORT + 1);
    assert_int_equal(write_from(MOVER), IBV_WC_SUCCESS);
}

static void requests_fail_if_the_forwarder_points_to_nobody(void **state)
{
    (void)state;
    struct ibv_wc wc;
    /* The simulation has no third host, so the forwarder's answers are played here. */
    sim.hosts[MOVER].is_stopped = true;
    post_write(STAYER);
    for (const av_time end = sim.now + 20 * AV_SECOND; sim.now < end;) {
        if (!pair[STAYER].qp->peer->absence.is_holder)
            hear(&mover->home, (struct av_note){.kind = AV_NOTE_MOVED,
                                                .location = {mover->home.address, AWAY_PORT}});
        sim_run_for(50 * AV_MILLISECOND);
    }
    assert_int_equal(av_cq_poll(pair[STAYER].sends, 1, &wc, NULL), 1);
    assert_int_equal(wc.status, IBV_WC_RETRY_EXC_ERR);
}

/* The stayer keeps its QP to the one that has ended, as a server does that has not noticed. */
static void meet_its_successor(unsigned first_to_send)
{
    struct av_reason why;
    move_to(AWAY_PORT);
    struct ibv_qp_attr reset = {.qp_state = IBV_QPS_RESET};
    assert_int_equal(av_qp_modify(pair[MOVER].qp, &reset, IBV_QP_STATE), 0);
    av_endpoint_close_transports(mover);
    assert_int_equal(av_endpoint_reopen(mover, HOME_PORT, &why), 0);
    sim_pair(pair, sim_usual_attributes());
    assert_int_equal(write_from(first_to_send), IBV_WC_SUCCESS);
}

static void a_new_process_at_the_home_of_a_dead_one_is_reached(void **state)
{
    (void)state;
    meet_its_successor(STAYER);
}

static void a_new_process_at_the_home_of_a_dead_one_is_heard(void **state)
{
    (void)state;
    meet_its_successor(MOVER);
}

static void idle_qps_outlast_a_cut_link_after_a_move(void **state)
{
    (void)state;
    pause_mover();
    sim.wire.loss = 1000;
    sim_resume(MOVER, AWAY_PORT);
    sim_run_for(100 * AV_SECOND);
    assert_false(av_peer_may_ask_again(pair[MOVER].qp->peer)); /* destroying it would not wait */
    sim.wire.loss = 0;
    sim_run_for(5 * AV_SECOND);
    assert_int_equal(write_from(MOVER), IBV_WC_SUCCESS);
    assert_int_equal(write_from(STAYER), IBV_WC_SUCCESS);
}

static void requests_fail_if_the_peer_died_during_the_pause(void **state)
{
    (void)state;
    pause_mover();
    sim.hosts[STAYER].is_gone = true;
    sim_resume(MOVER, AWAY_PORT);
    const av_time start = sim.now;
    assert_int_equal(write_from(MOVER), IBV_WC_RETRY_EXC_ERR);
    assert_true(sim.now - start < 12 * AV_SECOND);
}

static void a_late_farewell_does_not_answer_the_next_pause(void **state)
{
    (void)state;
    sim.hosts[STAYER].is_stopped = true;
    av_absence_leave(mover, SECONDS);
    sim_run_for(10 * AV_MILLISECOND);
    av_absence_return(mover, 0);
    sim_run_for(10 * AV_MILLISECOND);
    sim.wire.loss = 1000;
    av_absence_leave(mover, SECONDS);
    sim.hosts[MOVER].is_stopped = true;
    sim.hosts[STAYER].is_stopped = false;
    sim.wire.loss = 0;
    sim_run_for(AV_MILLISECOND);
    sim.hosts[MOVER].is_stopped = false;
    while (av_absence_awaited(mover))
        sim_step(sim.now + AV_MILLISECOND);
    assert_true(pair[STAYER].qp->peer->absence.is_holder);
}

/* A holder has no path on which to take that right back. */
static void held_qps_are_closed_to_direct_access(void **state)
{
    (void)state;
    pause_mover();
    assert_int_equal(pair[STAYER].qp->card.access | pair[MOVER].qp->card.access, 0);
    sim_resume(MOVER, AWAY_PORT);
    sim_run_for(AV_SECOND);
    assert_int_not_equal(pair[STAYER].qp->card.access & pair[MOVER].qp->card.access, 0);
    assert_int_equal(pair[STAYER].qp->card.peer.port, AWAY_PORT);
}

#define WITH_PAIR(test) cmocka_unit_test_setup_teardown(test, connect_pair, close_all)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PAIR(a_stranger_that_reads_no_answers_takes_no_memory),
        WITH_PAIR(a_stranger_causes_no_more_calls_than_descriptors_allow),
        WITH_PAIR(a_wrong_token_takes_nothing_over),
        WITH_PAIR(another_that_pauses_at_its_home_does_not_cut_it_off),
        WITH_PAIR(requests_fail_if_the_forwarder_points_to_nobody),
        WITH_PAIR(a_new_process_at_the_home_of_a_dead_one_is_reached),
        WITH_PAIR(a_new_process_at_the_home_of_a_dead_one_is_heard),
        WITH_PAIR(idle_qps_outlast_a_cut_link_after_a_move),
        WITH_PAIR(requests_fail_if_the_peer_died_during_the_pause),
        WITH_PAIR(a_late_farewell_does_not_answer_the_next_pause),
        WITH_PAIR(held_qps_are_closed_to_direct_access),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
