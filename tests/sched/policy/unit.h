/* cmocka, and what it needs. */
#ifndef TEST_SCHED_POLICY_UNIT_H
#define TEST_SCHED_POLICY_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_between(value, least, most)                                          \
    do {                                                                            \
        const double found = (value);                                               \
        if (!(found >= (least) && found <= (most)))                                 \
            fail_msg("%s is %g, not from %g to %g", #value, found, (double)(least), \
                     (double)(most));                                               \
    } while (0)

#endif
