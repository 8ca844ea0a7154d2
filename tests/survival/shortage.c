/* Each allocation, descriptor and thread of a life is refused in turn, in a process of its own.
 * A call must fail with the right errno or succeed, a new life must work once the shortage is over,
 * and no more may be left behind than by a life in plenty. */
#include "life.h"
#include "rationing.h"
#include "support/host.h"
#include "support/process.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    HOLD_UP_NS = 10000000,
    MOST_TURNS = 2000,
    /* The descriptors below it are used up first: poll refuses more entries than the limit. */
    LEAST_LIMIT = 16,
    /* The quick slice tries every so manieth turn. */
    QUICK_STRIDE = 41,
};

enum manner {
    ONCE,
    LASTING,
    /* A real RLIMIT_NOFILE, which also meets the C library, and descriptors that a peer sends. */
    BY_LIMIT,
};

struct shortage {
    const char *name;
    enum resource resource;
    enum manner manner;
    int error;
};

static const struct shortage shortages[] = {
    {"one allocation", MEMORY, ONCE, ENOMEM},
    {"every allocation", MEMORY, LASTING, ENOMEM},
    {"one descriptor", DESCRIPTORS, ONCE, EMFILE},
    {"every descriptor", DESCRIPTORS, LASTING, EMFILE},
    {"RLIMIT_NOFILE", DESCRIPTORS, BY_LIMIT, EMFILE},
    {"one thread", THREADS, ONCE, EAGAIN},
    {"every thread", THREADS, LASTING, EAGAIN},
};

typedef bool life_function(const struct test_side *side);

struct holdings {
    size_t blocks, descriptors;
};

/* Shared with the children. */
struct findings {
    struct holdings in_plenty;
    bool was_felt;
};

static const struct shortage *current;
static struct rlimit usual_limit;
static bool is_over;
static bool is_other_host; /* which may be refused or left, and then starts again */
static bool has_met_limit;
static unsigned refusals_judged;
static int64_t felt_at;

static bool is_near_limit(void)
{
    enum {
        MOST_AT_ONCE = 4
    };
    int taken[MOST_AT_ONCE];
    size_t count = 0;
    while (count < MOST_AT_ONCE && (taken[count] = dup(STDOUT_FILENO)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(taken[i]);
    return count < MOST_AT_ONCE;
}

bool has_felt_shortage(void)
{
    if (current && current->manner == BY_LIMIT && !is_over && !has_met_limit)
        has_met_limit = is_near_limit();
    return is_other_host || has_met_limit || refusals() > 0;
}

static void end_shortage(void)
{
    end_rationing();
    CHECK_SYS(setrlimit(RLIMIT_NOFILE, &usual_limit));
    is_over = true;
}

void bear_with_shortage(void)
{
    if (is_over || !has_felt_shortage())
        return;
    if (!felt_at)
        felt_at = test_now_ns();
    else if (test_now_ns() > felt_at + HOLD_UP_NS)
        end_shortage();
}

/* The man pages name ENOMEM for any lack of resources. A call that opens several descriptors has
 * closed them again by now, so the limit need not be near. */
bool may_retry(const char *call, int error)
{
    if (is_other_host)
        return false;
    const bool is_limited = current && current->manner == BY_LIMIT && !is_over;
    has_met_limit |= is_limited;
    if (!is_limited && refusals() == refusals_judged)
        FAIL("%s failed with nothing refused: %s", call, strerror(error));
    refusals_judged = refusals();
    /* librdmacm gives ENODEV whenever it can't list or open the devices. */
    const bool is_librdmacms = error == ENODEV && strncmp(call, "rdma_", strlen("rdma_")) == 0;
    if (error != current->error && error != ENOMEM && !is_librdmacms)
        FAIL("%s failed for lack of %s with \"%s\"", call, last_refused(), strerror(error));
    return current->manner == ONCE;
}

static void begin_shortage(const struct shortage *shortage, unsigned turn)
{
    current = shortage;
    if (shortage->manner == BY_LIMIT)
        CHECK_SYS(
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){LEAST_LIMIT + turn, usual_limit.rlim_max}));
    else
        ration(shortage->resource, turn, shortage->manner == LASTING);
}

static void live_through(const struct test_side *side, life_function *life,
                         const struct shortage *shortage, unsigned turn, struct findings *findings)
{
    ration(MEMORY, UINT32_MAX, false);
    while (CHECK_SYS(dup(STDOUT_FILENO)) < LEAST_LIMIT - 1)
        continue;
    const size_t threads = test_count_threads();
    const size_t descriptors = test_count_descriptors();
    if (shortage)
        begin_shortage(shortage, turn);
    const bool is_whole = life(side);
    findings->was_felt = has_felt_shortage();
    end_shortage();
    CHECK(is_whole || findings->was_felt);
    refusals_judged = refusals();
    if (!is_whole)
        CHECK(life(side));

    /* rdma_cm's thread ends by itself. */
    WAIT_WHILE(test_count_threads() != threads)
    {
    }
    const struct holdings left = {blocks_held(), test_count_descriptors() - descriptors};
    if (!shortage)
        findings->in_plenty = left;
    CHECK_LE(left.blocks, findings->in_plenty.blocks);
    CHECK_LE(left.descriptors, findings->in_plenty.descriptors);
}

static void try_turn(const struct test_side *side, life_function *life,
                     const struct shortage *shortage, unsigned turn, struct findings *findings)
{
    test_note("refusing %s after %u", shortage ? shortage->name : "nothing", turn);
    const pid_t child = test_fork();
    if (child == 0) {
        live_through(side, life, shortage, turn, findings);
        _exit(EXIT_SUCCESS);
    }
    test_expect_success(child);
}

/* It ends with a turn that is beyond all that the life asks for. */
static void sweep(const struct test_side *side, life_function *life, unsigned stride)
{
    struct findings *findings =
        mmap(NULL, sizeof *findings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(findings != MAP_FAILED);
    CHECK_SYS(getrlimit(RLIMIT_NOFILE, &usual_limit));
    try_turn(side, life, NULL, 0, findings);
    for (size_t i = 0; i < TEST_COUNT(shortages); i++) {
        unsigned turn = shortages[i].resource == THREADS ? 0 : 5 * i % stride;
        unsigned felt = 0;
        do {
            CHECK_LE(turn, MOST_TURNS);
            try_turn(side, life, &shortages[i], turn, findings);
            felt += findings->was_felt;
            turn += stride;
        } while (findings->was_felt);
        CHECK_GE(felt, 1);
        if (stride == 1)
            printf("%s: %u turns\n", shortages[i].name, felt);
    }
    CHECK_SYS(munmap(findings, sizeof *findings));
}

static void verbs_survive_some_shortages(struct test_side *side)
{
    sweep(side, live_with_verbs, QUICK_STRIDE);
}

static void slow_verbs_survive_every_shortage(struct test_side *side)
{
    sweep(side, live_with_verbs, 1);
}

static void slow_rdma_cm_survives_every_shortage(struct test_side *side)
{
    test_need_own_network(side);
    sweep(side, live_with_rdma_cm, 1);
}

static life_function *own_half;

/* The other host plays its half in a new process for each life. */
static bool live_with_other_host(const struct test_side *side)
{
    struct test_side own = *side;
    test_tell(&own, &(bool){true}, sizeof(bool));
    if (own_half == live_as_client)
        test_hear(&own, &(char){0}, 1);
    const bool is_whole = own_half(side);
    test_barrier(&own);
    return is_whole;
}

static _Noreturn void play_until_killed(struct test_side *side, life_function *half)
{
    is_other_host = is_over = true;
    if (half == live_as_listener)
        announce_listening_to(side);
    while (!half(side))
        continue;
    for (;;)
        pause();
}

static void be_other_host(struct test_side *side, life_function *half)
{
    for (bool is_wanted; test_hear(side, &is_wanted, sizeof is_wanted), is_wanted;) {
        const pid_t child = test_fork();
        if (child == 0)
            play_until_killed(side, half);
        char token;
        int status;
        test_hear(side, &token, sizeof token);
        CHECK_SYS(kill(child, SIGKILL));
        CHECK_SYS(waitpid(child, &status, 0));
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        test_tell(side, &token, sizeof token);
    }
}

static void sweep_one_half(struct test_side *side, bool listens)
{
    test_need_own_network(side);
    static char addresses[2][INET_ADDRSTRLEN];
    (void)snprintf(addresses[0], sizeof addresses[0], "%s", side->address);
    test_exchange(side, addresses[0], addresses[1], sizeof addresses[0]);
    listens = listens == side->is_requester;
    side->address = addresses[!listens];
    own_half = listens ? live_as_listener : live_as_client;
    if (side->is_responder) {
        be_other_host(side, own_half);
        return;
    }
    sweep(side, live_with_other_host, 1);
    test_tell(side, &(bool){false}, sizeof(bool));
}

static void slow_listener_survives_every_shortage(struct test_side *side)
{
    sweep_one_half(side, true);
}

static void slow_client_survives_every_shortage(struct test_side *side)
{
    sweep_one_half(side, false);
}

static void slow_vapi_survives_every_shortage(struct test_side *side)
{
    sweep(side, live_with_vapi, 1);
}

/* librdmacm never closes its device, and only per-qp then keeps no idle lanes. */
static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(verbs_survive_some_shortages, TEST_ALONE | TEST_PER_QP | TEST_ON_AUTO),
    TEST_SCENARIO(slow_verbs_survive_every_shortage, TEST_ALONE | TEST_LONG | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(slow_rdma_cm_survives_every_shortage, TEST_ALONE | TEST_LONG | TEST_PER_QP),
    TEST_SCENARIO(slow_listener_survives_every_shortage, TEST_APART | TEST_LONG | TEST_PER_QP),
    TEST_SCENARIO(slow_client_survives_every_shortage, TEST_APART | TEST_LONG | TEST_PER_QP),
    TEST_SCENARIO(slow_vapi_survives_every_shortage, TEST_ALONE | TEST_LONG),
};

TEST_MAIN(scenarios)
