#include "episode.h"

#include <anyverbs/anyverbs.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC,
                                         IBV_QPT_UD};
static const char *const faults[] = {"drop",      "corrupt",       "duplicate",     "reorder",
                                     "delay",     "rate",          "lose",          "rnr",
                                     "break",     "ibv_post_send", "ibv_post_recv", "ibv_poll_cq",
                                     "port-down", "port-up",       "request",       "fatal"};

enum {
    FLOWS = TEST_COUNT(types),
    TIMEOUT_OF_A_MILLISECOND = 8,
    /* In requests: an RC flow gets this many for each one of an unreliable flow. */
    RELIABLE_SHARE = 6,
    SHARES = 3 * RELIABLE_SHARE + 2,
};

static uint64_t strikes[TEST_COUNT(faults)];

uint64_t setting(const char *variable, uint64_t usual)
{
    const char *value = getenv(variable);
    return value ? strtoull(value, NULL, 0) : usual;
}

static void describe_wire(FILE *spec, uint64_t *dice)
{
    static const char *const chances[] = {"0.1%", "0.5%", "1%", "3%"};
    for (size_t i = 0; i < 4; i++)
        if (test_random(dice) % 4)
            fprintf(spec, ",%s=%s", faults[i], chances[test_random(dice) % TEST_COUNT(chances)]);
    if (test_random(dice) % 2)
        fputs(",delay=5us-50us", spec);
    if (test_random(dice) % 2)
        fputs(",rate=1Gbit", spec);
}

/* Those that fail QPs strike one side, in the second half. */
static void describe_mishap(FILE *spec, const struct episode *episode, bool is_victim,
                            uint64_t *dice)
{
    const unsigned long long request =
        episode->requests / 2 + test_random(dice) % (episode->requests / 4);
    if (episode->mishap == MISHAP_RNR)
        fputs(",rnr=1%", spec);
    else if (episode->mishap == MISHAP_CALLS)
        fputs(",ibv_post_send=2%:EAGAIN,ibv_post_recv=2%:EAGAIN,ibv_poll_cq=2%:EAGAIN", spec);
    else if (episode->mishap == MISHAP_BREAKS)
        fprintf(spec, ",break=0.5%%,break=%llu", request);
    else if (episode->mishap == MISHAP_PORT_FLAPS)
        fprintf(spec, ",port-down=%llu,port-up=5ms", request);
    else if (episode->mishap == MISHAP_REQUEST_FAILS && is_victim)
        fprintf(spec, ",request=%llu:REM_OP_ERR,request=0.01%%:REM_OP_ERR", request);
    else if (episode->mishap == MISHAP_PORT_STAYS_DOWN && is_victim)
        fprintf(spec, ",port-down=%llu", request);
    else if (episode->mishap == MISHAP_FATAL && is_victim)
        fprintf(spec, ",fatal=%llu", request);
}

static void inject(const char *spec)
{
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_inject(spec, why, sizeof why) != 0)
        FAIL("%s", why);
}

/* One in three keeps a good wire, so that long payloads travel the usual way. */
static void begin_faults(const struct test_side *side, const struct episode *episode)
{
    char text[512] = "";
    uint64_t dice = 2 * episode->seed + side->is_responder;
    FILE *spec = fmemopen(text, sizeof text, "w");
    CHECK_MADE(spec);
    fprintf(spec, "seed=%llu,lose=1%%", (unsigned long long)dice);
    if (episode->seed % 3)
        describe_wire(spec, &dice);
    describe_mishap(spec, episode, side->is_responder == episode->seed / MISHAPS % 2, &dice);
    CHECK_EQ(fclose(spec), 0);
    test_note("episode %llu, with %s", (unsigned long long)episode->seed, text);
    inject(text);
}

static void end_faults(void)
{
    for (size_t i = 0; i < TEST_COUNT(faults); i++)
        strikes[i] += (uint64_t)anyverbs_injected(faults[i]);
    inject("port-up");
}

static uint32_t errors_of(enum mishap mishap)
{
    if (mishap < SURVIVABLE_MISHAPS)
        return 0;
    if (mishap == MISHAP_REQUEST_FAILS)
        return 1U << IBV_WC_RETRY_EXC_ERR | 1U << IBV_WC_REM_OP_ERR;
    return 1U << IBV_WC_RETRY_EXC_ERR | (mishap == MISHAP_FATAL ? 1U << IBV_WC_WR_FLUSH_ERR : 0);
}

/* roce sends again by the timeout, so there it is patience that waits out a slow peer. */
static uint8_t choose_timeout(enum mishap mishap)
{
    const bool may_fail = mishap >= SURVIVABLE_MISHAPS;
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", may_fail ? "100ms" : "1h", 1));
    return may_fail || (test_is_on_roce() && mishap != MISHAP_PORT_FLAPS) ? TIMEOUT_OF_A_MILLISECOND
                                                                          : TEST_TIMEOUT_HOURS;
}

/* A side that is done goes on posting receives until the other is too. */
static void work_until_both_are_done(struct test_side *side, struct flow **flows, size_t count)
{
    bool has_told = false;
    int64_t deadline = test_deadline();
    while (!has_told || !test_is_readable(side->channel)) {
        bool has_moved = false;
        bool is_done = true;
        for (size_t i = 0; i < count; i++) {
            has_moved |= flow_work(flows[i]);
            is_done &= flow_is_done(flows[i]);
        }
        if (is_done && !has_told)
            test_tell(side, "", 1);
        has_told = is_done;
        if (has_moved || has_told)
            deadline = test_deadline();
        if (!has_moved)
            test_keep_waiting(__FILE__, __LINE__, "no flow moves", deadline);
    }
    test_hear(side, &(char){0}, 1);
}

uint64_t play_episode(struct test_side *side, const struct episode *episode)
{
    static struct flow own_flows[FLOWS];
    struct flow *flows[FLOWS + 1] = {[FLOWS] = episode->resident};
    const uint32_t errors = errors_of(episode->mishap);
    const uint8_t timeout = choose_timeout(episode->mishap);
    const uint64_t share = episode->requests / SHARES;
    for (size_t i = 0; i < FLOWS; i++) {
        flows[i] = &own_flows[i];

        flow_open(flows[i], side, types[i], i ? flows[0]->end : NULL, timeout,
                  2 * (episode->seed * FLOWS + i));
        flows[i]->quota = types[i] == IBV_QPT_RC ? RELIABLE_SHARE * share : share;
        flows[i]->allowed_errors = errors;
    }
    if (episode->resident)
        episode->resident->quota += RELIABLE_SHARE * share;
    if (!episode->spares_this_side)
        begin_faults(side, episode);
    test_barrier(side);
    work_until_both_are_done(side, flows, FLOWS + (episode->resident != NULL));
    if (!episode->spares_this_side)
        end_faults();

    uint64_t completed[2] = {0};
    for (size_t i = 0; i < FLOWS; i++) {
        flow_close(flows[i]);
        completed[0] += flows[i]->completed;
    }
    test_exchange(side, &completed[0], &completed[1], sizeof completed[0]);
    test_close_all(side);
    return completed[0] + completed[1];
}

void expect_every_fault_struck(struct test_side *side)
{
    uint64_t others[TEST_COUNT(faults)];
    test_exchange(side, strikes, others, sizeof others);
    for (size_t i = 0; side->is_requester && i < TEST_COUNT(faults); i++) {
        printf("%s %" PRIu64 "%s", faults[i], strikes[i] + others[i],
               i + 1 < TEST_COUNT(faults) ? ", " : "\n");
        test_note("%s", faults[i]);
        CHECK_GE(strikes[i] + others[i], 1);
    }
}
