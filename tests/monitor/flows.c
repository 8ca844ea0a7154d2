/* What each QP publishes. */
#include "reading.h"
#include "support/process.h"
#include "support/work.h"

#include <anyverbs/anyverbs.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SHORT = 100,
    LONG = 70001,
};

static struct av_flow_figures flow_of(const struct test_end *end)
{
    return own_flow(end->qp->qp_num, end->peer.qp_number);
}

static void expect_volume(struct av_volume own, struct av_volume unseen, uint64_t messages,
                          uint64_t bytes)
{
    CHECK_EQ(own.messages + unseen.messages, messages);
    CHECK_EQ(own.bytes + unseen.bytes, bytes);
}

static void every_operation_counts_once_on_both_sides(struct test_side *side)
{
    const struct av_volume none = {0};
    struct test_end *end = test_connect(side, NULL);
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++) {
        test_transfer(end, test_data_opcodes[i], 0, SHORT);
        test_transfer(end, test_data_opcodes[i], 0, LONG);
    }
    test_barrier(side);
    if (side->is_requester) {
        test_post_flagged(end, IBV_WR_RDMA_WRITE, 1, 0, 1, 0);
        test_post(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 8, 8);
        test_expect_send(end, 2, IBV_WC_SUCCESS);
    }
    test_barrier(side);
    const struct av_flow_figures flow = flow_of(end);
    struct av_flow_counts peers;
    test_exchange(side, &flow.counts, &peers, sizeof peers);

    const uint64_t pushes = 2 * TEST_PUSH_OPCODES + 2;
    const uint64_t pushed = TEST_PUSH_OPCODES * (SHORT + LONG) + 1 + 8;
    if (side->is_requester) {
        expect_volume(flow.counts.sent, none, pushes, pushed);
        expect_volume(flow.counts.received, none, 2, SHORT + LONG);
    } else {
        expect_volume(flow.counts.received, peers.sent_unseen, pushes, pushed);
        expect_volume(flow.counts.sent, peers.received_unseen, 2, SHORT + LONG);
    }
    CHECK_EQ(flow.counts.errors, 0);
    CHECK_EQ(flow.label.state, IBV_QPS_RTS);
    CHECK_EQ(flow.label.type, IBV_QPT_RC);
    CHECK(!memcmp(&flow.label.peer_port.gid, &end->peer.gid, sizeof end->peer.gid));

    struct anyverbs_figures *own;
    CHECK_EQ(anyverbs_read_figures(ANYVERBS_WHOLE_RUN, &own), 0);
    expect_volume(flow.counts.sent, none, own->sent_messages, own->sent_bytes);
    expect_volume(flow.counts.received, none, own->received_messages, own->received_bytes);
    anyverbs_free_figures(own);
}

static void other_services_count_too(struct test_side *side)
{
    static const enum ibv_qp_type types[] = {IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND};
    for (size_t i = 0; i < TEST_COUNT(types); i++) {
        test_note("type %d", types[i]);
        struct test_end *end = test_connect_as(side, types[i]);
        if (side->is_responder)
            test_post_receive(end, 1, 0, SHORT + sizeof(struct ibv_grh));
        test_barrier(side);
        if (side->is_requester) {
            test_post(end, IBV_WR_SEND, 1, 0, SHORT);
            test_expect_send(end, 1, IBV_WC_SUCCESS);
        } else {
            test_expect_receive(end, 1, IBV_WC_SUCCESS);
        }
        const struct av_flow_figures flow = flow_of(end);
        expect_volume(side->is_requester ? flow.counts.sent : flow.counts.received,
                      (struct av_volume){0}, 1, SHORT);
        CHECK_EQ(flow.label.kind, types[i] == IBV_QPT_UD ? AV_FLOW_OF_PEER : AV_FLOW_OF_QP);
        test_barrier(side);
    }
}

static void datagrams_are_counted_for_each_peer(struct test_side *side)
{
    enum {
        PEERS = 40
    };
    struct test_end *end = test_connect_as(side, IBV_QPT_UD);
    const uint32_t first = (end->qp->qp_num & ~0xffU) ^ 0x100;
    for (uint32_t i = 0; i < 2 * PEERS; i++) {
        end->peer.qp_number = first + i % PEERS;
        test_post(end, IBV_WR_SEND, i, 0, i % PEERS);
        test_expect_send(end, i, IBV_WC_SUCCESS);
    }
    const uint32_t number = end->qp->qp_num;
    test_destroy_qp(end);
    for (uint32_t i = 0; i < PEERS; i++) {
        const struct av_flow_figures flow = own_flow(number, first + i);
        expect_volume(flow.counts.sent, (struct av_volume){0}, 2, (uint64_t)2 * i);
        CHECK(flow.label.is_closed);
    }
}

static void retries_errors_and_states_show(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_requester) {
        test_post(end, IBV_WR_SEND, 1, 0, SHORT);
        WAIT_WHILE(flow_of(end).counts.retries == 0);
    }
    test_barrier(side);
    if (side->is_requester) {
        test_expect_send(end, 1, IBV_WC_SUCCESS);
        test_post_receive(end, 3, 0, SHORT);
        end->peer.rkey++;
        test_post(end, IBV_WR_RDMA_WRITE, 2, 0, SHORT);
        test_expect_failure(end, 2, IBV_WC_REM_ACCESS_ERR);
        test_expect_receive(end, 3, IBV_WC_WR_FLUSH_ERR);
    } else {
        test_post_receive(end, 1, 0, SHORT);
        test_expect_receive(end, 1, IBV_WC_SUCCESS);
        test_expect_event(end, IBV_EVENT_QP_ACCESS_ERR);
        CHECK_EQ(test_state_of(end), IBV_QPS_ERR);
    }
    const struct av_flow_figures flow = flow_of(end);
    CHECK_EQ(flow.counts.errors, 1);
    CHECK_EQ(flow.counts.sent.messages + flow.counts.received.messages, 1);
    CHECK_EQ(flow.label.state, IBV_QPS_ERR);
}

static void lost_frames_are_retries_and_no_more_messages(struct test_side *side)
{
    enum {
        MESSAGES = 30
    };
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    if (side->is_requester)
        CHECK_EQ(anyverbs_inject("drop=20%,seed=1", NULL, 0), 0);
    for (int i = 0; i < MESSAGES; i++)
        test_transfer(end, IBV_WR_SEND, 0, SHORT);
    const struct av_flow_counts counts = flow_of(end).counts;
    CHECK_EQ((side->is_requester ? counts.sent : counts.received).messages, 1 + MESSAGES);
    CHECK(side->is_responder || counts.retries > 0);
}

static void old_flows_make_way_and_their_sum_stays(struct test_side *side)
{
    enum {
        CONNECTIONS = 1200,
        KEPT = 1024
    };
    struct test_end *ends[] = {test_open(side, NULL), NULL, NULL};
    struct test_options options = test_defaults();
    options.sibling = ends[0];
    ends[1] = test_open(side, &options);
    ends[2] = test_open(side, &options);
    for (int i = 0; i < CONNECTIONS; i++) {
        struct test_end *peer = ends[1 + i % 2];
        test_join(ends[0], peer);
        test_post(ends[0], IBV_WR_RDMA_WRITE, 1, 0, 1);
        test_expect_send(ends[0], 1, IBV_WC_SUCCESS);
        test_set_state(ends[0], IBV_QPS_RESET);
        test_set_state(peer, IBV_QPS_RESET);
    }
    const struct av_figures *figures = own_figures();
    uint64_t sent = 0;
    for (size_t i = 0; i < figures->flow_count; i++)
        sent += figures->flows[i].counts.sent.messages;
    CHECK_EQ(sent, CONNECTIONS);
    CHECK_LE(figures->flow_count, KEPT + 1 + TEST_COUNT(ends));
    CHECK_EQ(figures->flows[0].label.kind, AV_FLOW_OF_OTHERS);
}

static void child_has_figures_of_its_own(struct test_side *side)
{
    if (TEST_UNDER_TSAN)
        test_skip("ThreadSanitizer lets no child of a process with threads start any");
    struct test_end *end = test_connect(side, NULL);
    test_ping_locally(end, end);
    const pid_t child = test_fork();
    if (child == 0) {
        CHECK(!av_survey_attach(getpid()));
        struct test_options options = test_defaults();
        options.sibling = end;
        struct test_end *own = test_connect(side, &options);
        test_destroy_qp(end);
        test_ping_locally(own, own);
        test_ping_locally(own, own);
        CHECK_EQ(own_figures()->flow_count, 1);
        CHECK_EQ(flow_of(own).counts.sent.messages, 2);
        _exit(0);
    }
    test_expect_success(child);
    CHECK(!av_survey_attach(child));
    CHECK_EQ(own_figures()->flow_count, 1);
    CHECK_EQ(flow_of(end).counts.sent.messages, 1);
    CHECK(!flow_of(end).label.is_closed);
}

static void nothing_is_published_when_it_is_off(struct test_side *side)
{
    struct anyverbs_figures *figures;
    setenv("ANYVERBS_MONITOR", "off", 1);
    struct test_end *end = test_connect(side, NULL);
    test_ping_locally(end, end);
    CHECK(!av_survey_attach(getpid()));
    CHECK_EQ(anyverbs_read_figures(ANYVERBS_WHOLE_RUN, &figures), -ENODATA);
    CHECK_EQ(anyverbs_region_begin(anyverbs_region("solve")), 0);
    CHECK_EQ(anyverbs_region_end(anyverbs_region("solve")), 0);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(every_operation_counts_once_on_both_sides, TEST_APART),
    TEST_SCENARIO(other_services_count_too, TEST_APART),
    TEST_SCENARIO(datagrams_are_counted_for_each_peer, TEST_ONCE),
    TEST_SCENARIO(retries_errors_and_states_show, TEST_APART),
    TEST_SCENARIO(lost_frames_are_retries_and_no_more_messages,
                  TEST_APART | TEST_ON_FRAMES | TEST_ON_ROCE),
    TEST_SCENARIO(old_flows_make_way_and_their_sum_stays, TEST_ALONE | TEST_ON_SHM),
    TEST_SCENARIO(child_has_figures_of_its_own, TEST_ONCE),
    TEST_SCENARIO(nothing_is_published_when_it_is_off, TEST_ONCE),
};

TEST_MAIN(scenarios)
