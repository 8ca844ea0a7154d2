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

static void calls_wait_or_are_refused(struct test_side *side)
{
    (void)side;
    struct rdma_event_channel *channel = open_channel();
    struct rdma_cm_id *id;
    pthread_t caller;
    pthread_t resumer;
    tour_pause(0);
    CHECK_FAILS(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), EBUSY);
    const pid_t child = test_fork();
    if (child == 0)
        _exit(0);
    test_expect_success(child);

    CHECK_EQ(pthread_create(&caller, NULL, make_an_id, channel), 0);
    test_let_settle();
    CHECK_EQ(pthread_tryjoin_np(caller, NULL), EBUSY);
    CHECK_EQ(pthread_create(&resumer, NULL, resume, NULL), 0);
    CHECK_EQ(pthread_join(resumer, NULL), 0);
    CHECK_EQ(pthread_join(caller, (void **)&id), 0);
    destroy_id(id);
    rdma_destroy_event_channel(channel);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(a_connection_moves_with_all_its_sockets, TEST_APART),
    TEST_SCENARIO(the_listener_is_found_where_it_has_gone, TEST_TWO_HOSTS),
    TEST_SCENARIO(calls_wait_or_are_refused, TEST_ONCE),
};

TEST_MAIN(scenarios)
