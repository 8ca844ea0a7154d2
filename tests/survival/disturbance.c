/* What a program may do to itself in the middle of traffic: signals, new programs, and destroying.
 */
#include "cm/party.h"
#include "flow.h"
#include "support/process.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 4,
    STORM_INTERVAL_US = 150,
    GROUP_LID = 0xc001,
};

static const union ibv_gid group = {.raw = {0xff, 0x0e, [15] = 1}};
static atomic_uint signals_taken, signals_astray;

static void count_signal(int number)
{
    (void)number;
    signals_taken++;
    signals_astray += gettid() != getpid();
}

static void set_storm(long interval_us, int flags)
{
    const struct sigaction action = {.sa_handler = count_signal, .sa_flags = flags};
    const struct itimerval timer = {{0, interval_us}, {0, interval_us}};
    CHECK_SYS(sigaction(SIGALRM, &action, NULL));
    CHECK_SYS(setitimer(ITIMER_REAL, &timer, NULL));
}

/* As the kernel's read of the channel would. */
static void check_interruption(int flags)
{
    CHECK_EQ(errno, EINTR);
    CHECK(!(flags & SA_RESTART));
}

static void wait_for_completion_event(struct test_end *end, int flags)
{
    test_post_receive(end, 1, 0, 8);
    CHECK_EQ(ibv_req_notify_cq(end->recv_cq, 0), 0);
    test_barrier(end->side);
    if (end->side->is_requester) {
        test_sleep_ms(5);
        test_post(end, IBV_WR_SEND, 1, 0, 8);
        test_expect_done(end, IBV_WR_SEND, 1, 8);
        return;
    }
    struct ibv_cq *cq;
    while (ibv_get_cq_event(end->channel, &cq, &(void *){NULL}) != 0)
        check_interruption(flags);
    ibv_ack_cq_events(cq, 1);
    test_expect_arrival(end, IBV_WR_SEND, 1, 8);
}

static struct rdma_cm_id *wait_for(struct party *party, enum rdma_cm_event_type kind, int flags)
{
    struct rdma_cm_event *event;
    while (rdma_get_cm_event(party->channel, &event) != 0)
        check_interruption(flags);
    CHECK_EQ(event->event, kind);
    struct rdma_cm_id *id = event->id;
    CHECK_SYS(rdma_ack_cm_event(event));
    return id;
}

static struct party connect_by_rdma_cm(struct test_side *side, int flags)
{
    struct party party = {.channel = open_channel()};
    if (side->is_responder)
        party.listener = listen_at(party.channel, RDMA_PS_TCP, side->address, 0);
    party.name = share_name(side, party.listener ? local_port(party.listener) : 0);
    if (side->is_requester) {
        party.id = make_id(party.channel, RDMA_PS_TCP);
        CHECK_SYS(rdma_resolve_addr(party.id, NULL, &party.name.any, RESOLVE_MS));
        wait_for(&party, RDMA_CM_EVENT_ADDR_RESOLVED, flags);
        CHECK_SYS(rdma_resolve_route(party.id, RESOLVE_MS));
        wait_for(&party, RDMA_CM_EVENT_ROUTE_RESOLVED, flags);
    } else {
        party.id = wait_for(&party, RDMA_CM_EVENT_CONNECT_REQUEST, flags);
    }
    give_qp(party.id);
    CHECK_SYS((side->is_responder ? rdma_accept : rdma_connect)(party.id, NULL));
    wait_for(&party, RDMA_CM_EVENT_ESTABLISHED, flags);
    converse(side, party.id, party.id->qp);
    return party;
}

/* While the program's one thread blocks the signal, any other that didn't would get it. */
static void run_with_signal_blocked(struct flow *flow)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &alarm, NULL), 0);
    flow_run_for(flow, 2);
    CHECK_EQ(pthread_sigmask(SIG_UNBLOCK, &alarm, NULL), 0);
}

static void live_in_storm(struct test_side *side, int flags)
{
    if (TEST_UNDER_TSAN)
        test_skip("ThreadSanitizer holds signals back, and delivers them in its own way");
    set_storm(STORM_INTERVAL_US, flags);
    struct test_options options = flow_options("1h");
    options.with_channel = true;
    wait_for_completion_event(test_connect(side, &options), flags);
    struct test_end *member = test_connect_as(side, IBV_QPT_UD);
    CHECK_EQ(ibv_attach_mcast(member->qp, &group, GROUP_LID), 0);
    struct party party = connect_by_rdma_cm(side, flags);
    struct flow flow = flow_start(test_connect(side, &options), 1);
    flow_run(&flow, ROUNDS);
    run_with_signal_blocked(&flow);
    flow_finish(&flow);
    CHECK_EQ(ibv_detach_mcast(member->qp, &group, GROUP_LID), 0);
    disperse(&party);
    test_close_all(side);
    set_storm(0, flags);
    CHECK_GE(signals_taken, 1);
    CHECK_EQ(signals_astray, 0);
}

static void signals_that_interrupt_are_harmless(struct test_side *side)
{
    live_in_storm(side, 0);
}

static void slow_signals_that_restart_are_harmless(struct test_side *side)
{
    live_in_storm(side, SA_RESTART);
}

/* Each starts a shell that exits with the number of its descriptors. */
static char script[] = "set -- /proc/$$/fd/*; exit $#";
static char *const words[] = {"sh", "-c", script, NULL};

static int count_of(pid_t child)
{
    int status;
    CHECK_SYS(waitpid(child, &status, 0));
    CHECK(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int count_by_fork(void)
{
    const pid_t child = CHECK_SYS(fork());
    if (child == 0) {
        execv("/bin/sh", words);
        _exit(0);
    }
    return count_of(child);
}

static int count_by_spawn(void)
{
    pid_t child;
    CHECK_EQ(posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ), 0);
    return count_of(child);
}

static int count_by_system(void)
{
    return WEXITSTATUS(system(script)); /* NOLINT(cert-env33-c): it is what is tested */
}

struct launcher {
    unsigned launches;
    int usual_count;
    atomic_bool is_done;
};

static void *launch_programs(void *argument)
{
    static int (*const ways[])(void) = {count_by_fork, count_by_spawn, count_by_system};
    struct launcher *launcher = argument;
    for (unsigned i = 0; i < launcher->launches; i++)
        CHECK_EQ(ways[i % TEST_COUNT(ways)](), launcher->usual_count);
    launcher->is_done = true;
    return NULL;
}

/* Connections are broken meanwhile, so that descriptors come and go. */
static void launch_under_traffic(struct test_side *side, unsigned launches)
{
    struct launcher launcher = {.launches = launches, .usual_count = count_by_spawn()};
    CHECK_GE(launcher.usual_count, 3);
    const struct test_options options = flow_options("1h");
    struct test_end *end = test_connect(side, &options);
    struct flow flow = flow_start(end, 1);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, launch_programs, &launcher), 0);
    while (!launcher.is_done) {
        flow_run(&flow, 2);
        break_connections();
    }
    CHECK_EQ(pthread_join(thread, NULL), 0);
    flow_finish(&flow);

    test_note("with rdma_cm's descriptors");
    struct party party = connect_by_rdma_cm(side, 0);
    CHECK_EQ(count_by_spawn(), launcher.usual_count);
    test_barrier(side);
    disperse(&party);
}

static void new_programs_inherit_and_harm_nothing(struct test_side *side)
{
    launch_under_traffic(side, 3);
}

static void slow_new_programs_inherit_and_harm_nothing(struct test_side *side)
{
    launch_under_traffic(side, 300);
}

static void fail_qp(struct test_end *end)
{
    test_set_state(end, IBV_QPS_ERR);
}

static void reset_qp(struct test_end *end)
{
    test_set_state(end, IBV_QPS_RESET);
}

/* Without one more receive, the peer's next SEND might wait for ever. */
static void deregister(struct test_end *end)
{
    struct ibv_sge stale = test_entry(end->mr, 0, end->memory.size);
    CHECK_EQ(ibv_dereg_mr(end->mr), 0);
    end->mr = NULL;
    test_post_scatter(end, 0, &stale, 1);
}

/* The memory is unmapped at once, so a late access would crash. A neighbour on the same path must
 * not notice. */
static void destroy_under_traffic(struct test_side *side, unsigned times)
{
    static void (*const deeds[])(struct test_end *) = {test_destroy_qp, deregister, reset_qp,
                                                       fail_qp};
    /* RoCE says nothing for a QP that is gone, so there the patience has to run out. */
    struct test_options options = flow_options(test_is_on_roce() ? "2s" : "1h");
    options.attr.timeout = TEST_TIMEOUT_HOURS;
    struct flow neighbour = flow_start(test_connect(side, &options), 1);
    options.sibling = neighbour.end;
    options.attr.timeout = 8;
    for (unsigned i = 0; i < times; i++) {
        struct test_end *end = test_connect(side, &options);
        struct flow flow = flow_start(end, 2 + i);
        flow_pump(&neighbour);
        if (side->is_responder) {
            flow_run(&flow, 1 + i % 3);
            deeds[i % TEST_COUNT(deeds)](end);
            CHECK_SYS(mprotect(end->memory.bytes, end->memory.size, PROT_NONE));
        } else {
            const enum ibv_wc_status status = flow_await_failure(&flow);
            if (deeds[i % TEST_COUNT(deeds)] != deregister)
                CHECK_EQ(status, IBV_WC_RETRY_EXC_ERR);
        }
        flow_run(&neighbour, 1);
        flow_meet(&neighbour);
        if (end->qp)
            test_destroy_qp(end);
    }
    flow_finish(&neighbour);
}

static void destroying_spares_the_neighbour(struct test_side *side)
{
    destroy_under_traffic(side, 2);
}

static void slow_destroying_spares_the_neighbour(struct test_side *side)
{
    destroy_under_traffic(side, 12);
}

static void peer_that_sent_and_was_reset_gets_no_patience(struct test_side *side)
{
    const struct test_options options = flow_options("1h");
    struct test_end *end = test_connect(side, &options);
    if (side->is_requester)
        test_post_receive(end, 1, 0, 8);
    test_barrier(side);
    if (side->is_responder) {
        test_post(end, IBV_WR_SEND, 1, 0, 8);
        test_expect_send(end, 1, IBV_WC_SUCCESS);
        reset_qp(end);
    }
    test_barrier(side);
    if (side->is_requester) {
        test_expect_receive(end, 1, IBV_WC_SUCCESS);
        test_post(end, IBV_WR_SEND, 2, 0, 8);
        test_expect_failure(end, 2, IBV_WC_RETRY_EXC_ERR);
    }
}

static void slow_closing_the_device_fails_the_peer(struct test_side *side)
{
    const struct test_options options = flow_options(test_is_on_roce() ? "5s" : "1h");
    struct test_end *end = test_connect(side, &options);
    struct flow flow = flow_start(end, 1);
    if (side->is_requester) {
        CHECK_EQ(flow_await_failure(&flow), IBV_WC_RETRY_EXC_ERR);
        return;
    }
    flow_run(&flow, ROUNDS);
    side->clean_up = NULL;
    CHECK_EQ(ibv_close_device(end->context), 0);
    test_memory_unmap(end->memory);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(signals_that_interrupt_are_harmless, TEST_APART),
    TEST_SCENARIO(new_programs_inherit_and_harm_nothing, TEST_APART | TEST_ON_TCP | TEST_ON_SHM),
    TEST_SCENARIO(peer_that_sent_and_was_reset_gets_no_patience, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(destroying_spares_the_neighbour, TEST_APART | TEST_SHARED | TEST_ON_STREAMS),
    TEST_SCENARIO(slow_signals_that_restart_are_harmless, TEST_APART | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(slow_new_programs_inherit_and_harm_nothing, TEST_APART),
    TEST_SCENARIO(slow_destroying_spares_the_neighbour, TEST_APART | TEST_SHARED | TEST_PER_QP),
    TEST_SCENARIO(slow_closing_the_device_fails_the_peer, TEST_APART | TEST_EVERY_PROGRESS),
};

TEST_MAIN(scenarios)
