/* The responder's one lane and its rdma_cm listener are flooded, under the usual limit of 1,024
 * descriptors. Each of the requester's QPs has a port of its own, and so is a new peer. */
#include "cm/party.h"
#include "flow.h"
#include "strangers.h"
#include "support/host.h"
#include "support/message.h"
#include "support/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    DESCRIPTOR_LIMIT = 1024,
    /* 256 each that have yet to greet the lane, that have, and that call on the listener. */
    MOST_STRANGERS_DESCRIPTORS = 3 * 256 + 128,
    MOST_GROWTH_KIB = 48 * 1024,
    MOST_STDERR_BYTES = 32 * 1024,
    RESEND_MS = 20,
};

static long peak_resident_kib(void)
{
    struct rusage usage;
    CHECK_SYS(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss;
}

static void prepare_host(const struct test_side *side)
{
    test_need_own_network(side);
    CHECK_SYS(setenv("ANYVERBS_PROGRESS", side->is_responder ? "shared" : "per-qp", 1));
    struct rlimit limit;
    CHECK_SYS(getrlimit(RLIMIT_NOFILE, &limit));
    if (limit.rlim_max < DESCRIPTOR_LIMIT)
        test_skip("it needs 1,024 descriptors");
    limit.rlim_cur = DESCRIPTOR_LIMIT;
    CHECK_SYS(setrlimit(RLIMIT_NOFILE, &limit));
}

/* Sent until one arrives, since a full socket may drop it. */
static void welcome_datagram_sender(struct test_side *side)
{
    test_note("a new UD sender");
    struct test_end *end = test_connect_as(side, IBV_QPT_UD);
    if (side->is_responder) {
        test_offer(end, 1);
        test_expect_message(end, 1, 100);
    }
    WAIT_WHILE(side->is_requester && !test_is_readable(side->channel))
    {
        test_say(end, 100);
        test_sleep_ms(RESEND_MS);
    }
    test_barrier(side);
}

static void welcome_connected_peer(struct test_side *side, const struct test_options *options)
{
    test_note("a new RC peer");
    test_ping(test_connect(side, options));
}

static void welcome_client(struct test_side *side, struct party *party)
{
    test_note("a new rdma_cm client");
    if (side->is_requester) {
        party->channel = open_channel();
        party->id = resolve(party->channel, RDMA_PS_TCP, party->name);
    }
    establish(side, party);
    converse(side, party->id, party->id->qp);
}

static void withstand(struct test_side *side, unsigned volleys)
{
    prepare_host(side);
    const struct test_options options = flow_options("1h");
    struct target target = {.cm_port = 7471};
    struct party party = {0};
    struct strangers strangers = {0};
    struct test_end *end = NULL;
    if (side->is_responder) {
        end = test_open(side, &options);
        party.channel = open_channel();
        party.listener = listen_at(party.channel, RDMA_PS_TCP, side->address, target.cm_port);
        (void)snprintf(target.address, sizeof target.address, "%s", side->address);
        target.qp_number = end->qp->qp_num;
        test_tell(side, &target, sizeof target);
    } else {
        test_hear(side, &target, sizeof target);
        party.name = name_of(target.address, target.cm_port);
        strangers = strangers_start(&target);
        end = test_open(side, &options);
    }
    const int capture = test_capture_stderr();
    const size_t descriptors = test_count_descriptors();
    const long resident_kib = peak_resident_kib();
    test_meet(end);
    test_advance(end, IBV_QPS_RTS);

    test_note("an established connection");
    struct flow flow = flow_start(end, 1);
    flow_run(&flow, 2);
    while (strangers.volleys ? *strangers.volleys < volleys : !test_is_readable(side->channel)) {
        flow_run(&flow, 1);
        flow_run_for(&flow, 5);
    }
    flow_finish(&flow);
    CHECK_LE(test_count_descriptors(), descriptors + MOST_STRANGERS_DESCRIPTORS);
    welcome_datagram_sender(side);
    welcome_connected_peer(side, &options);
    welcome_client(side, &party);
    test_barrier(side);

    test_note("what the flood has cost");
    if (side->is_requester)
        strangers_stop(strangers);
    if (!TEST_SANITIZED)
        CHECK_LE(peak_resident_kib() - resident_kib, MOST_GROWTH_KIB);
    struct stat printed;
    CHECK_SYS(fstat(capture, &printed));
    CHECK_LE(printed.st_size, MOST_STDERR_BYTES);
    test_barrier(side);
    disperse(&party);
}

static void short_flood_starves_nobody(struct test_side *side)
{
    withstand(side, 500);
}

static void slow_flood_starves_nobody(struct test_side *side)
{
    withstand(side, 10000);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(short_flood_starves_nobody, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(slow_flood_starves_nobody, TEST_APART | TEST_LONG),
};

TEST_MAIN(scenarios)
