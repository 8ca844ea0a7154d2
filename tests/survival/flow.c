#include "flow.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    OPEN_ROUNDS = 3,
    LONGEST = 160 * TEST_KIB,
    WORD = 8,
    MOST_DESCRIPTORS = 128,
};

/* The memory has a slot of each area for each open round. */
enum area {
    SOURCE,
    WRITTEN,
    READ_BACK,
    RECEIVED,
    WORDS,
    AREAS
};

enum step {
    WRITE,
    READ,
    ADD,
    SEND,
    STEPS
};

static size_t offset_of(enum area area, uint64_t round)
{
    return (area * OPEN_ROUNDS + round % OPEN_ROUNDS) * LONGEST;
}

static size_t counter_offset(void)
{
    return offset_of(WORDS, 0) + WORD;
}

static uint8_t *place_of(const struct flow *flow, enum area area, uint64_t round)
{
    return flow->end->memory.bytes + offset_of(area, round);
}

static unsigned pattern_of(const struct flow *flow, uint64_t round, bool is_mine)
{
    return flow->seed * 100003 + (unsigned)round * 2 + (flow->end->side->is_requester == is_mine);
}

static size_t length_of(uint64_t round)
{
    static const size_t longest[] = {LONGEST, 200, LONGEST, 20000};
    uint64_t dice = round;
    const size_t limit = longest[round % TEST_COUNT(longest)];
    return limit - test_random(&dice) % (limit / 2);
}

struct test_options flow_options(const char *patience)
{
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", patience, 1));
    struct test_options options = test_defaults();
    options.memory_bytes = AREAS * OPEN_ROUNDS * LONGEST;
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    return options;
}

struct flow flow_start(struct test_end *end, unsigned seed)
{
    test_store_word(end->memory.bytes + counter_offset(), 0);
    for (uint64_t round = 0; round < OPEN_ROUNDS; round++)
        test_post_receive(end, round, offset_of(RECEIVED, round), LONGEST);
    test_barrier(end->side);
    return (struct flow){.end = end, .seed = seed};
}

static void post(struct flow *flow, enum step step, enum ibv_wr_opcode opcode, enum area local,
                 size_t remote_offset)
{
    struct test_end *end = flow->end;
    const uint64_t round = flow->rounds_posted;
    struct test_request request;
    test_prepare(&request, end, opcode, round * STEPS + step, offset_of(local, round),
                 step == ADD ? WORD : length_of(round));
    test_set_target(&request, end->peer.address + remote_offset, end->peer.rkey);
    test_submit(end, &request);
}

static void post_round(struct flow *flow)
{
    const uint64_t round = flow->rounds_posted;
    test_fill(place_of(flow, SOURCE, round), length_of(round), pattern_of(flow, round, true));
    post(flow, WRITE, IBV_WR_RDMA_WRITE, SOURCE, offset_of(WRITTEN, round));
    post(flow, READ, IBV_WR_RDMA_READ, READ_BACK, offset_of(WRITTEN, round));
    post(flow, ADD, IBV_WR_ATOMIC_FETCH_AND_ADD, WORDS, counter_offset());
    post(flow, SEND, IBV_WR_SEND, SOURCE, 0);
    flow->rounds_posted++;
}

static void take_request(struct flow *flow, const struct ibv_wc *wc)
{
    const uint64_t round = wc->wr_id / STEPS;
    CHECK_EQ(wc->wr_id, flow->requests_done++);
    if (flow->failure)
        CHECK_EQ(wc->status, IBV_WC_WR_FLUSH_ERR);
    else if (wc->status)
        flow->failure = wc->status;
    else if (wc->wr_id % STEPS == READ)
        test_verify(place_of(flow, READ_BACK, round), length_of(round),
                    pattern_of(flow, round, true));
    else if (wc->wr_id % STEPS == ADD)
        CHECK_EQ(test_load_word(place_of(flow, WORDS, round)), round);
}

static void take_receive(struct flow *flow, const struct ibv_wc *wc)
{
    const uint64_t round = flow->rounds_received++;
    CHECK_EQ(wc->wr_id, round);
    if (wc->status || flow->has_flushed_receive) {
        CHECK_EQ(wc->status, IBV_WC_WR_FLUSH_ERR);
        flow->has_flushed_receive = true;
        return;
    }
    CHECK_EQ(wc->byte_len, length_of(round));
    test_verify(place_of(flow, RECEIVED, round), wc->byte_len, pattern_of(flow, round, false));
    test_post_receive(flow->end, round + OPEN_ROUNDS, offset_of(RECEIVED, round), LONGEST);
}

bool flow_pump(struct flow *flow)
{
    struct ibv_wc wc;
    while (CHECK_SYS(ibv_poll_cq(flow->end->send_cq, 1, &wc)))
        take_request(flow, &wc);
    for (unsigned i = 0; i < OPEN_ROUNDS && CHECK_SYS(ibv_poll_cq(flow->end->recv_cq, 1, &wc)); i++)
        take_receive(flow, &wc);
    while (!flow->is_ending && !flow->failure &&
           flow->rounds_posted < flow->requests_done / STEPS + OPEN_ROUNDS)
        post_round(flow);
    return !flow->failure;
}

static void go_on(struct flow *flow)
{
    if (!flow_pump(flow))
        FAIL("a request of the %s ended with \"%s\"",
             flow->end->side->is_requester ? "requester" : "responder",
             ibv_wc_status_str(flow->failure));
}

void flow_run(struct flow *flow, unsigned rounds)
{
    const uint64_t goal = flow->requests_done + rounds * STEPS;
    WAIT_WHILE(flow->requests_done < goal)
    {
        go_on(flow);
    }
}

void flow_run_for(struct flow *flow, unsigned milliseconds)
{
    for (unsigned i = 0; i < milliseconds; i++) {
        go_on(flow);
        test_sleep_ms(1);
    }
}

/* A poll could be interrupted. */
static bool has_word(const struct test_side *side)
{
    return recv(side->channel, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) >= 0;
}

static uint64_t exchange(struct flow *flow, uint64_t number)
{
    struct test_side *side = flow->end->side;
    test_tell(side, &number, sizeof number);
    WAIT_WHILE(!has_word(side))
    {
        go_on(flow);
    }
    test_hear(side, &number, sizeof number);
    return number;
}

void flow_meet(struct flow *flow)
{
    exchange(flow, 0);
}

void flow_finish(struct flow *flow)
{
    flow_meet(flow);
    flow->is_ending = true;
    const uint64_t others_rounds = exchange(flow, flow->rounds_posted);
    WAIT_WHILE(flow->requests_done < flow->rounds_posted * STEPS ||
               flow->rounds_received < others_rounds)
    {
        go_on(flow);
    }
    flow_meet(flow);
    CHECK_EQ(flow->rounds_received, others_rounds);
    CHECK_EQ(test_load_word(flow->end->memory.bytes + counter_offset()), others_rounds);
    test_expect_no_completion(flow->end);
}

enum ibv_wc_status flow_await_failure(struct flow *flow)
{
    WAIT_WHILE(flow_pump(flow) || flow->requests_done < flow->rounds_posted * STEPS)
    {
    }
    CHECK_EQ(test_state_of(flow->end), IBV_QPS_ERR);
    flow_pump(flow);
    CHECK(flow->has_flushed_receive);
    return flow->failure;
}

/* By system calls: ThreadSanitizer would object to the use of another thread's descriptor. */
static bool break_connection(int fd)
{
    struct sockaddr_un peer = {0};
    int protocol = 0;
    if (syscall(SYS_getpeername, fd, &peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    if (peer.sun_family == AF_UNIX)
        return strstr(peer.sun_path + 1, "anyverbs/") && syscall(SYS_shutdown, fd, SHUT_RDWR) == 0;
    (void)syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol,
                  &(socklen_t){sizeof protocol});
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    return protocol == IPPROTO_TCP && syscall(SYS_connect, fd, &nowhere, sizeof nowhere) == 0;
}

unsigned break_connections(void)
{
    unsigned count = 0;
    for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++)
        count += break_connection(fd);
    return count;
}
