/* Many threads in the device at once. */
#include "support/traffic.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 4,
    EACH = 1000,
    MESSAGES = THREADS * EACH,
    SLOT = 48
};

struct team {
    struct test_end *ends[THREADS];
    atomic_uint next_member;
    atomic_uint completed;
    atomic_bool seen[MESSAGES];
    atomic_bool stop;
    pthread_t threads[THREADS];
};

static void start(struct team *team, void *(*body)(void *))
{
    for (size_t i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&team->threads[i], NULL, body, team), 0);
}

static void join(struct team *team)
{
    for (size_t i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(team->threads[i], NULL), 0);
}

/* Takes anybody's completions. A message is known by its immediate data. */
static void reap(struct team *team)
{
    struct test_end *first = team->ends[0];
    bool receives = first->side->is_responder;
    struct ibv_wc batch[8];
    int found = CHECK_SYS(
        ibv_poll_cq(receives ? first->recv_cq : first->send_cq, TEST_COUNT(batch), batch));
    for (const struct ibv_wc *done = batch; done < batch + found; done++) {
        CHECK_EQ(done->status, IBV_WC_SUCCESS);
        uint64_t message = receives ? done->imm_data : done->wr_id;
        CHECK(message < MESSAGES && !atomic_exchange(&team->seen[message], true));
        if (receives)
            test_verify(team->ends[done->wr_id / EACH]->memory.bytes + done->wr_id * SLOT, SLOT,
                        message);
        team->completed++;
    }
}

static bool queue_is_full(struct test_end *end, uint64_t id)
{
    struct test_request request;
    struct ibv_recv_wr receive = {.wr_id = id, .sg_list = &request.sge, .num_sge = 1};
    struct ibv_send_wr *refused_send;
    struct ibv_recv_wr *refused_receive;
    test_prepare(&request, end, IBV_WR_SEND_WITH_IMM, id, id * SLOT, SLOT);
    request.wr.imm_data = (__be32)id;
    int error = end->side->is_responder ? ibv_post_recv(end->qp, &receive, &refused_receive)
                                        : ibv_post_send(end->qp, &request.wr, &refused_send);
    CHECK(error == 0 || error == ENOMEM);
    return error == ENOMEM;
}

static void *post_and_poll(void *argument)
{
    struct team *team = argument;
    size_t member = team->next_member++;
    struct test_end *end = team->ends[member];
    for (uint64_t id = member * EACH; id < (member + 1) * EACH; id++) {
        if (end->side->is_requester)
            test_fill(end->memory.bytes + id * SLOT, SLOT, id);
        WAIT_WHILE(queue_is_full(end, id))
        reap(team);
    }
    WAIT_WHILE(team->completed < MESSAGES)
    reap(team);
    return NULL;
}

static void work_as_a_team(struct test_side *side, size_t qps)
{
    struct team team = {0};
    struct test_options options = test_defaults();
    options.share_cqs = true;
    options.cq_entries = MESSAGES;
    options.attr.min_rnr_timer = 1;
    test_connect_many(side, &options, team.ends, qps);
    for (size_t i = qps; i < THREADS; i++)
        team.ends[i] = team.ends[0];
    start(&team, post_and_poll);
    join(&team);
    test_expect_no_completion(team.ends[0]);
}

static void threads_share_one_qp(struct test_side *side)
{
    work_as_a_team(side, 1);
}

static void threads_with_their_own_qps_share_one_cq(struct test_side *side)
{
    work_as_a_team(side, THREADS);
}

/* Each life makes CQs, a region and a QP beside the busy ones, uses them and destroys them. */
static void *churn(void *argument)
{
    struct team *team = argument;
    struct test_side side = {.is_requester = true, .topology = TEST_ALONE};
    struct test_options options = test_defaults();
    options.memory_bytes = 4 * TEST_KIB;
    options.sibling = team->next_member++ % 2 ? team->ends[0] : NULL;
    for (int life = 0; life < 3 || (life < 200 && !team->stop); life++) {
        test_ping(test_connect(&side, &options));
        test_close_all(&side);
    }
    return NULL;
}

static void objects_come_and_go_beside_traffic(struct test_side *side)
{
    struct test_options options = test_traffic_options();
    struct team team = {.ends[0] = test_connect(side, &options)};
    start(&team, churn);
    test_mixed_traffic(team.ends, 1, 10);
    team.stop = true;
    join(&team);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(threads_share_one_qp, TEST_GOOD_LINKS),
    TEST_SCENARIO(threads_with_their_own_qps_share_one_cq, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(objects_come_and_go_beside_traffic, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
};

TEST_MAIN(scenarios)
