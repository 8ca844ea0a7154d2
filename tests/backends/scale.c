/* What many QPs and many peers cost. */
#include "support/host.h"
#include "support/partner.h"
#include "support/process.h"
#include "support/traffic.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    QPS = 10000,
    SLOT = 16,
    IDLE_MS = 300,
    PEERS = 12,
    PROCESSES = 64,
    /* More than a small ring holds. */
    LONG = 70000,
};

static size_t resident_bytes(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "re");
    CHECK(file && fgets(line, sizeof line, file));
    (void)fclose(file);
    char *rest;
    (void)strtoul(line, &rest, 10);
    return strtoul(rest, NULL, 10) * (size_t)getpagesize();
}

static uint64_t switches_of_other_threads(void)
{
    struct test_threads threads;
    test_list_threads(&threads);
    uint64_t sum = 0;
    for (size_t i = 0; i < threads.count; i++)
        if (threads.ids[i] != gettid())
            sum += test_context_switches(threads.ids[i]);
    return sum;
}

static bool others_sleep(void)
{
    struct test_threads threads;
    test_list_threads(&threads);
    for (size_t i = 0; i < threads.count; i++)
        if (threads.ids[i] != gettid() && !test_thread_sleeps(threads.ids[i]))
            return false;
    return true;
}

static bool stays_asleep(void)
{
    const uint64_t before = switches_of_other_threads();
    test_sleep_ms(IDLE_MS);
    return others_sleep() && switches_of_other_threads() == before;
}

/* Bare QPs on one end's CQs and memory, so that all that grows is the device's. */
static void ten_thousand_qps_are_small_and_idle(struct test_side *side)
{
    static struct ibv_qp *qps[QPS];
    static uint32_t numbers[QPS];
    if (TEST_UNDER_TSAN || TEST_UNDER_ASAN)
        test_skip("a sanitizer has memory and threads of its own");
    struct test_options options = test_defaults();
    options.cq_entries = QPS;
    options.memory_bytes = 2 * QPS * SLOT;
    options.attr.timeout = TEST_TIMEOUT_HOURS;
    const size_t descriptors = test_count_descriptors();
    struct test_end *first = test_connect(side, &options);
    const size_t bytes = resident_bytes();
    for (size_t i = 0; i < QPS; i++) {
        struct ibv_qp_init_attr wishes = {.send_cq = first->send_cq,
                                          .recv_cq = first->recv_cq,
                                          .cap = {1, 1, 1, 1, 0},
                                          .qp_type = IBV_QPT_RC};
        CHECK(qps[i] = ibv_create_qp(first->pd, &wishes));
        numbers[i] = qps[i]->qp_num;
    }
    test_exchange(side, numbers, numbers, sizeof numbers);
    struct test_end each = *first;
    test_fill(each.memory.bytes, QPS * SLOT, side->is_requester);
    for (size_t i = 0; i < QPS; i++) {
        each.qp = qps[i];
        each.options.attr.dest_qp_num = numbers[i];
        test_advance(&each, IBV_QPS_RTS);
        test_post_receive(&each, i, (QPS + i) * SLOT, SLOT);
    }
    test_barrier(side);
    for (size_t i = 0; i < QPS; i++) {
        each.qp = qps[i];
        test_post(&each, IBV_WR_SEND, i, i * SLOT, SLOT);
    }
    for (size_t i = 0; i < 2 * QPS; i++)
        CHECK_EQ(test_next_completion(i % 2 ? each.send_cq : each.recv_cq).status, IBV_WC_SUCCESS);
    test_verify(each.memory.bytes + QPS * SLOT, QPS * SLOT, side->is_responder);

    CHECK_LE(resident_bytes(), bytes + QPS * 16 * TEST_KIB);
    CHECK_LE(test_count_descriptors(), descriptors + 16 * ((size_t)get_nprocs() + 1));
    test_barrier(side);
    WAIT_WHILE(!stays_asleep())
    {
    }
    test_barrier(side);
    for (size_t i = 0; i < QPS; i++)
        CHECK_EQ(ibv_destroy_qp(qps[i]), 0);
}

static void talk(struct test_end *end)
{
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++)
        test_transfer(end, test_data_opcodes[i], 1, TEST_MIB / 4);
    test_mixed_traffic(&end, 1, 2);
}

/* The hub dials, since the dialler sizes the rings. */
static void be_spoke(struct test_side *side)
{
    struct test_options options = test_traffic_options();
    struct test_end *end = test_open(side, &options);
    test_meet(end);
    test_barrier(side);
    test_advance(end, IBV_QPS_RTS);
    talk(end);
}

static void be_spoke_that_copies_twice(struct test_side *side)
{
    test_need_the_responder();
    be_spoke(side);
}

static void further_peers_get_small_rings(struct test_side *side)
{
    struct test_partner peers[PEERS];
    struct test_end *ends[PEERS];
    for (size_t i = 0; i < PEERS; i++)
        test_start_partner(&peers[i], side, i % 2 ? be_spoke : be_spoke_that_copies_twice);
    struct test_options options = test_traffic_options();
    size_t large = 0;
    for (size_t i = 0; i < PEERS; i++) {
        ends[i] = test_open(&peers[i].side, &options);
        test_meet(ends[i]);
        test_advance(ends[i], IBV_QPS_RTS);
        test_barrier(&peers[i].side);
        talk(ends[i]);
        large = i == 0 ? test_smallest_shared_segment() : large;
    }
    test_expect_ways(PEERS, 0);
    CHECK_LE(test_smallest_shared_segment(), large / 4);
    for (size_t i = 0; i < PEERS; i++)
        test_finish_partner(&peers[i]);
}

struct meeting {
    pthread_barrier_t barrier;
    struct test_card cards[PROCESSES][PROCESSES];
};

static struct ibv_wc sleep_for_completion(struct test_end *end, struct ibv_cq *cq)
{
    struct ibv_wc completion;
    for (bool is_armed = false; ibv_poll_cq(cq, 1, &completion) == 0; is_armed = !is_armed) {
        struct ibv_cq *woken;
        void *context;
        if (!is_armed) {
            CHECK_EQ(ibv_req_notify_cq(cq, 0), 0);
        } else {
            CHECK_SYS(ibv_get_cq_event(end->channel, &woken, &context));
            ibv_ack_cq_events(woken, 1);
        }
    }
    return completion;
}

static size_t length_between(size_t from, size_t to)
{
    return (from + to) % 8 == 0 ? LONG : from + to;
}

/* Each, itself included, gets a SEND and then has it read back. */
static _Noreturn void be_one_of_all(struct test_side *side, struct meeting *meeting, size_t self)
{
    struct test_options options = test_defaults();
    options.cq_entries = 2 * PROCESSES;
    options.cap = (struct ibv_qp_cap){2, 1, 1, 1, 0};
    options.attr.timeout = TEST_TIMEOUT_HOURS;
    options.with_channel = options.share_cqs = true;
    struct test_end *ends[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++) {
        options.memory_bytes = 3 * length_between(self, i) + 1;
        ends[i] = test_open(side, &options);
        options.sibling = ends[0];
        options.with_channel = false;
        meeting->cards[self][i] = test_card_of(ends[i]);
    }
    pthread_barrier_wait(&meeting->barrier);
    for (size_t i = 0; i < PROCESSES; i++) {
        const size_t length = length_between(self, i);
        test_aim(ends[i], meeting->cards[i][self]);
        test_advance(ends[i], IBV_QPS_RTS);
        test_post_receive(ends[i], i, length, length);
        test_fill(ends[i]->memory.bytes, length, self * PROCESSES + i);
    }
    pthread_barrier_wait(&meeting->barrier);
    for (size_t i = 0; i < PROCESSES; i++) {
        const size_t length = length_between(self, i);
        struct test_request back;
        test_prepare(&back, ends[i], IBV_WR_RDMA_READ, i, 2 * length, length);
        back.wr.wr.rdma.remote_addr -= length;
        test_post(ends[i], IBV_WR_SEND, i, 0, length);
        test_submit(ends[i], &back);
    }
    for (size_t i = 0; i < 3 * PROCESSES; i++) {
        struct ibv_cq *cq = i < PROCESSES ? ends[0]->recv_cq : ends[0]->send_cq;
        CHECK_EQ(sleep_for_completion(ends[0], cq).status, IBV_WC_SUCCESS);
    }
    for (size_t i = 0; i < PROCESSES; i++) {
        const size_t length = length_between(self, i);
        test_verify(ends[i]->memory.bytes + length, length, i * PROCESSES + self);
        test_verify(ends[i]->memory.bytes + 2 * length, length, self * PROCESSES + i);
    }
    pthread_barrier_wait(&meeting->barrier);
    test_close_all(side);
    _exit(EXIT_SUCCESS);
}

static void all_to_all_among_64_processes(struct test_side *side)
{
    if (TEST_UNDER_TSAN)
        test_skip("it takes too long under ThreadSanitizer");
    struct meeting *meeting =
        mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(meeting != MAP_FAILED);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    CHECK_EQ(pthread_barrier_init(&meeting->barrier, &shared, PROCESSES), 0);
    for (size_t i = 0; i < PROCESSES; i++)
        if (test_fork() == 0)
            be_one_of_all(side, meeting, i);
    for (size_t i = 0; i < PROCESSES; i++)
        test_expect_success(-1);
}

static void ten_thousand_qps_on_one_host(struct test_side *side)
{
    ten_thousand_qps_are_small_and_idle(side);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(ten_thousand_qps_are_small_and_idle,
                  TEST_TWO_HOSTS | TEST_AUTO | TEST_ON_NETWORK | TEST_ON_AUTO),
    TEST_SCENARIO(ten_thousand_qps_on_one_host, TEST_ONE_HOST | TEST_AUTO | TEST_ON_SHM),
    TEST_SCENARIO(further_peers_get_small_rings, TEST_ALONE | TEST_SHARED | TEST_ON_SHM),
    TEST_SCENARIO(all_to_all_among_64_processes,
                  TEST_ALONE | TEST_AUTO | TEST_ON_SHM | TEST_ON_AUTO | TEST_ON_UDP),
};

TEST_MAIN(scenarios)
