/* A program that uses rdma_cm pauses and moves itself. */
#include "cm/party.h"
#include "support/host.h"
#include "support/process.h"
#include "tour.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whether the library has a thread for rdma_cm in the caller's network. */
static bool has_manager_here(void)
{
    struct stat own;
    glob_t tasks;
    bool is_found = false;
    CHECK_SYS(stat("/proc/thread-self/ns/net", &own));
    CHECK_EQ(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
    for (size_t i = 0; i < tasks.gl_pathc && !is_found; i++) {
        char name[32] = "";
        struct stat theirs;
        const int task = open(tasks.gl_pathv[i], O_PATH);
        const int comm = openat(task, "comm", O_RDONLY);
        is_found = read(comm, name, sizeof name - 1) > 0 && strcmp(name, "anyverbs-cm\n") == 0 &&
                   fstatat(task, "ns/net", &theirs, 0) == 0 && theirs.st_ino == own.st_ino;
        close(comm);
        close(task);
    }
    globfree(&tasks);
    return is_found;
}

static void part(struct test_side *side, struct party *party)
{
    converse(side, party->id, party->id->qp);
    test_barrier(side);
    if (side->is_requester)
        CHECK_SYS(rdma_disconnect(party->id));
    expect(party->channel, RDMA_CM_EVENT_DISCONNECTED, 0);
    if (side->is_responder)
        CHECK_SYS(rdma_disconnect(party->id));
    test_barrier(side);
    disperse(party);
}

static void a_connection_moves_with_all_its_sockets(struct test_side *side)
{
    struct tour tour = tour_plan(side);
    struct party party = gather(side, RDMA_PS_TCP);
    establish(side, &party);
    converse(side, party.id, party.id->qp);
    test_barrier(side);
    if (side->is_responder) {
        tour_pause(0);
        test_expect_ways(0, 0);
        tour_resume(&tour);
        WAIT_WHILE(!has_manager_here())
        test_sleep_ms(1);
    }
    test_barrier(side);
    part(side, &party);
}

static void the_listener_is_found_where_it_has_gone(struct test_side *side)
{
    test_need_own_network(side);
    struct tour tour = tour_plan(side);
    struct party party = gather(side, RDMA_PS_TCP);
    establish(side, &party);
    test_barrier(side);
    if (side->is_responder)
        tour_move(&tour);
    test_barrier(side);
    struct party second = {.channel = party.channel, .listener = party.listener};
    if (side->is_requester)
        second.id = resolve(party.channel, RDMA_PS_TCP,
                            name_of(side->address, ntohs(party.name.ipv4.sin_port)));
    establish(side, &second);
    converse(side, second.id, second.id->qp);
    test_barrier(side);
    if (side->is_requester)
        CHECK_SYS(rdma_disconnect(second.id));
    expect(party.channel, RDMA_CM_EVENT_DISCONNECTED, 0);
    destroy_id(second.id);
    part(side, &party);
}

static void *make_an_id(void *channel)
{
    return make_id(channel, RDMA_PS_TCP);
}

static void *resume(void *unused)
{
    tour_stay();
    return unused;
}

static void run_to_its_end(void *(*body)(void *))
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, body, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void calls_wait_or_are_refused(struct test_side *side)
{
    (void)side;
    struct rdma_event_channel *channel = open_channel();
    struct rdma_cm_id *id;
    pthread_t caller;
    tour_pause(0);
    CHECK_FAILS(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), EBUSY);
    const pid_t child = test_fork();
    if (child == 0)
        _exit(0);
    test_expect_success(child);

    CHECK_EQ(pthread_create(&caller, NULL, make_an_id, channel), 0);
    test_let_settle();
    CHECK_EQ(pthread_tryjoin_np(caller, NULL), EBUSY);
    run_to_its_end(resume);
    CHECK_EQ(pthread_join(caller, (void **)&id), 0);
    destroy_id(id);
    rdma_destroy_event_channel(channel);
}

static void *pause_and_end(void *unused)
{
    tour_pause(0);
    return unused;
}

/* glibc gives the next thread the id of one that has been joined. */
static void a_new_thread_is_not_taken_for_the_pauser(struct test_side *side)
{
    (void)side;
    struct rdma_event_channel *channel = open_channel();
    struct rdma_cm_id *id;
    pthread_t caller;
    run_to_its_end(pause_and_end);
    CHECK_EQ(pthread_create(&caller, NULL, make_an_id, channel), 0);
    test_let_settle();
    tour_stay();
    CHECK_EQ(pthread_join(caller, (void **)&id), 0);
    destroy_id(id);
    rdma_destroy_event_channel(channel);
}

/* Unlike most calls, it holds no memory that a cancel would lose. */
static void *set_an_option(void *id)
{
    uint8_t type = 0;
    CHECK_SYS(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &type, sizeof type));
    return NULL;
}

static void a_call_that_waits_can_be_cancelled(struct test_side *side)
{
    (void)side;
    struct rdma_event_channel *channel = open_channel();
    struct rdma_cm_id *id = make_id(channel, RDMA_PS_TCP);
    pthread_t waiter;
    void *outcome;
    tour_pause(0);
    CHECK_EQ(pthread_create(&waiter, NULL, set_an_option, id), 0);
    test_let_settle();
    CHECK_EQ(pthread_cancel(waiter), 0);
    CHECK_EQ(pthread_join(waiter, &outcome), 0);
    CHECK(outcome == PTHREAD_CANCELED);
    tour_stay();
    destroy_id(id);
    rdma_destroy_event_channel(channel);
}

enum {
    TURNS = 50
};

static void *pause_in_turns(void *unused)
{
    for (int turn = 0; turn < TURNS; turn++) {
        const int paused = anyverbs_pause(600, 0, NULL, 0);
        const int resumed = anyverbs_resume(NULL, NULL, NULL, 0);
        CHECK(paused == 0 || paused == -EALREADY);
        CHECK(resumed == 0 || resumed == -EINVAL);
    }
    return unused;
}

/* With its last channel, rdma_cm's thread ends by itself. */
static void *open_in_turns(void *unused)
{
    for (int turn = 0; turn < TURNS; turn++) {
        struct rdma_event_channel *channel = open_channel();
        destroy_id(make_id(channel, RDMA_PS_TCP));
        rdma_destroy_event_channel(channel);
    }
    return unused;
}

static void *fork_in_turns(void *unused)
{
    for (int turn = 0; turn < TURNS / 10; turn++) {
        const pid_t child = test_fork();
        if (child == 0)
            _exit(0);
        test_expect_success(child);
    }
    return unused;
}

static void threads_pause_resume_and_call_at_once(struct test_side *side)
{
    (void)side;
    void *(*const bodies[])(void *) = {open_in_turns, pause_in_turns, pause_in_turns,
                                       fork_in_turns};
    pthread_t threads[sizeof bodies / sizeof *bodies];
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, bodies[i], NULL), 0);
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    CHECK_EQ(anyverbs_resume(NULL, NULL, NULL, 0), -EINVAL);
    WAIT_WHILE(has_manager_here())
    test_sleep_ms(1);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(a_connection_moves_with_all_its_sockets, TEST_APART),
    TEST_SCENARIO(the_listener_is_found_where_it_has_gone, TEST_TWO_HOSTS),
    TEST_SCENARIO(calls_wait_or_are_refused, TEST_ONCE),
    TEST_SCENARIO(a_new_thread_is_not_taken_for_the_pauser, TEST_ONCE),
    TEST_SCENARIO(a_call_that_waits_can_be_cancelled, TEST_ONCE),
    TEST_SCENARIO(threads_pause_resume_and_call_at_once, TEST_ONCE),
};

TEST_MAIN(scenarios)
