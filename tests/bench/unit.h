/* What the cmocka tests of the benchmark share. */
#ifndef TESTS_BENCH_UNIT_H
#define TESTS_BENCH_UNIT_H

#include "plan/experiment.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* A stream whose text can be read after `finish_capture`. One at a time. */
static char captured[16 * KIB];

static inline FILE *start_capture(void)
{
    memset(captured, 0, sizeof captured);
    return fmemopen(captured, sizeof captured - 1, "w");
}

static inline const char *finish_capture(FILE *file)
{
    assert_int_equal(fclose(file), 0);
    return captured;
}

static inline void assert_captured(const char *part)
{
    if (!strstr(captured, part))
        fail_msg("no \"%s\" in:\n%s", part, captured);
}

/* A case that measured these median latencies in three rounds. */
static inline struct bench_case *add_measured(struct experiment *experiment, const char *name,
                                              double first, double second, double third)
{
    struct bench_case *added = add_case(experiment, name, "", &(struct job){.size = 8});
    added->status = STATUS_OK;
    added->values[0][LATENCY_MEDIAN] = first;
    added->values[1][LATENCY_MEDIAN] = second;
    added->values[2][LATENCY_MEDIAN] = third;
    return added;
}

#endif
