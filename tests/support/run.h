/* One run of a scenario: its network, its processes and their verdict. */
#ifndef TEST_SUPPORT_RUN_H
#define TEST_SUPPORT_RUN_H

#include "support/scenario.h"

struct test_run {
    char name[160];
    const struct test_scenario *scenario;
    enum test_flags topology;
    const char *progress;
    bool on_loopback;
};

enum test_verdict {
    TEST_PASSED,
    TEST_FAILED,
    TEST_SKIPPED
};

/* Call before cmocka catches crashes: its handlers make no sense in a child. */
void test_run_save_crash_handlers(void);
enum test_verdict test_run_perform(const struct test_run *run);

#endif
