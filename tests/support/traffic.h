/* Seeded traffic of every kind and size, in both directions at once, with every byte verified. */
#ifndef TEST_SUPPORT_TRAFFIC_H
#define TEST_SUPPORT_TRAFFIC_H

#include "support/work.h"

/* The defaults, with the memory that the traffic needs. */
struct test_options test_traffic_options(void);
/* Both sides call it. A round is 16 requests from each side on each end. */
void test_mixed_traffic(struct test_end **ends, size_t count, unsigned rounds);

#endif
