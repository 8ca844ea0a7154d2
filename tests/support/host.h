/* What a side's host allows it, and which ways its traffic has taken. */
#ifndef TEST_SUPPORT_HOST_H
#define TEST_SUPPORT_HOST_H

#include "support/scenario.h"

/* Both sides call it. Skips unless each may copy from the other's memory. */
void test_need_crossing(struct test_side *side);
/* From now on such copies fail with EPERM in every thread, as under a container's filter. */
void test_forbid_crossing(void);

/* Skips unless the side's network was made for this run. */
void test_need_own_network(const struct test_side *side);
/* Runs a command such as `ip` in that network. Skips if it isn't installed. */
void test_configure(const struct test_side *side, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Of this process. */
size_t test_count_shared_segments(void);
size_t test_smallest_shared_segment(void);
/* Waits until there are so many: a way that lost the race may take a moment to close. A process
 * that has neither, and still reaches its peer, uses udp. */
void test_expect_ways(size_t shared_segments, size_t tcp_connections);

/* Returns a file that gets this process's stderr from now on. */
int test_capture_stderr(void);
bool test_has_printed(int capture, const char *words);

#endif
