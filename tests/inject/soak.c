/* Connections come and go beside one that stays, for TEST_SOAK_SECONDS. One side injects the faults
 * that QPs survive, and the other keeps to the fast paths. Neither may grow. */
#include "episode.h"
#include "support/process.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    USUAL_SECONDS = 20 * 60,
    REQUESTS = 5000,
    PAUSE_MS = 400,
    PERIODS = 4,
};

static const struct gauge {
    const char *name;
    size_t slack;
} gauges[] = {{"descriptors", 0},
              {"threads", 0},
              {"mappings", 4},
              {"KiB of heap", 64},
              {"KiB resident", 2048}};

enum {
    GAUGES = TEST_COUNT(gauges)
};

static size_t count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK_MADE(maps);
    size_t lines = 0;
    for (int letter; (letter = getc(maps)) != EOF;)
        lines += letter == '\n';
    fclose(maps);
    return lines;
}

static size_t resident_kib(void)
{
    char line[128];
    size_t kib = 0;
    FILE *status = fopen("/proc/self/status", "re");
    CHECK_MADE(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmRSS:", strlen("VmRSS:")) == 0)
            kib = strtoul(line + strlen("VmRSS:"), NULL, 10);
    fclose(status);
    CHECK_GE(kib, 1);
    return kib;
}

/* A leak raises the least of a period, and a peer that is not yet forgotten doesn't. */
static void note_least(size_t least[GAUGES])
{
    const struct mallinfo2 heap = mallinfo2();
    const size_t now[GAUGES] = {test_count_descriptors(), test_count_threads(), count_mappings(),
                                (heap.uordblks + heap.hblkhd) / TEST_KIB, resident_kib()};
    for (size_t i = 0; i < GAUGES; i++)
        if (least[i] == 0 || now[i] < least[i])
            least[i] = now[i];
}

static void expect_flat(const struct test_side *side, size_t least[PERIODS][GAUGES])
{
    for (size_t i = 0; i < GAUGES; i++)
        printf("%s, %s: %zu %zu %zu %zu\n", side->is_requester ? "plain side" : "faulty side",
               gauges[i].name, least[0][i], least[1][i], least[2][i], least[3][i]);
    fflush(stdout);
    for (size_t i = 0; i < GAUGES; i++) {
        test_note("%s", gauges[i].name);
        CHECK_LE(least[PERIODS - 1][i], least[1][i] + gauges[i].slack);
    }
}

/* The first period warms up. */
static void nothing_grows(struct test_side *side)
{
    static struct flow resident;
    struct test_side residents_side = *side;
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "1h", 1));
    CHECK_SYS(setenv("ANYVERBS_LOG", "off", 0));
    flow_open(&resident, &residents_side, IBV_QPT_RC, NULL, TEST_TIMEOUT_HOURS, 0);

    const int64_t period_ns =
        (int64_t)setting("TEST_SOAK_SECONDS", USUAL_SECONDS) * 1000000000 / PERIODS;
    size_t least[PERIODS][GAUGES] = {{0}};
    struct episode episode = {
        .requests = REQUESTS, .spares_this_side = side->is_requester, .resident = &resident};
    uint64_t completed = 0;
    for (size_t period = 0; period < PERIODS; period++) {
        const int64_t end = test_now_ns() + period_ns;
        for (bool goes_on[2] = {true, true}; goes_on[0] && goes_on[1];) {
            episode.mishap = ++episode.seed % SURVIVABLE_MISHAPS;
            completed += play_episode(side, &episode);
            test_sleep_ms(PAUSE_MS);
            note_least(least[period]);
            goes_on[0] = test_now_ns() < end;
            test_exchange(side, &goes_on[0], &goes_on[1], sizeof goes_on[0]);
        }
    }
    flow_close(&resident);
    test_close_all(&residents_side);
    if (side->is_requester)
        printf("%" PRIu64 " episodes, %" PRIu64 " requests\n", episode.seed,
               completed + 2 * resident.completed);
    expect_flat(side, least);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(nothing_grows, TEST_APART | TEST_AUTO),
};

TEST_MAIN(scenarios)
