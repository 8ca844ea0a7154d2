#include "tour.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static char why[ANYVERBS_REASON_SIZE];

static void expect_success(int status)
{
    if (status != 0)
        test_fail(__FILE__, __LINE__, "%d: %s", status, why);
}

struct tour tour_plan(struct test_side *side)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/net", (int)test_other_process(side));
    const struct tour tour = {.hosts = {CHECK_SYS(open("/proc/thread-self/ns/net", O_RDONLY)),
                                        CHECK_SYS(open(path, O_RDONLY))}};
    test_barrier(side);
    return tour;
}

void tour_pause(uint32_t flags)
{
    expect_success(anyverbs_pause(600, flags, why, sizeof why));
}

void tour_resume(struct tour *tour)
{
    static const char *const backends[] = {"tcp", "auto", "udp", "tcp", "auto", "udp", "auto"};
    const char *backend = getenv("ANYVERBS_BACKEND");
    const bool takes_turns = !tour->keeps_backend && backend && strcmp(backend, "auto") == 0;
    const char *interface = getenv("ANYVERBS_INTERFACE");
    if (interface && strcmp(interface, "lo") != 0)
        CHECK_SYS(setns(tour->hosts[(tour->moves + 1) % 2], CLONE_NEWNET));
    tour->moves++;
    expect_success(anyverbs_resume(
        NULL, takes_turns ? backends[tour->moves % TEST_COUNT(backends)] : NULL, why, sizeof why));
}

void tour_move(struct tour *tour)
{
    tour_pause(0);
    tour_resume(tour);
}

void tour_stay(void)
{
    expect_success(anyverbs_resume(NULL, NULL, why, sizeof why));
}

void tour_swap_whereabouts(struct test_side *side, int (*take)(const char *, char *, size_t))
{
    char own[1024] = "";
    char theirs[1024];
    char *text = NULL;
    CHECK_EQ(anyverbs_whereabouts(&text), 0);
    snprintf(own, sizeof own, "%s", text);
    free(text);
    test_exchange(side, own, theirs, sizeof own);
    if (take)
        expect_success(take(theirs, why, sizeof why));
}
