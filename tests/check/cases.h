/* Programs that make one mistake each, and near twins that don't. */
#ifndef TEST_CHECK_CASES_H
#define TEST_CHECK_CASES_H

#include "pair.h"

struct test_case {
    const char *name;
    void (*run)(struct pair *pair, bool is_guilty);
};

#define CASE(function)      \
    {                       \
#function, function \
    }

/* Each ends with an empty entry. */
extern const struct test_case buffer_cases[];
extern const struct test_case queue_cases[];
extern const struct test_case life_cases[];
extern const struct test_case process_cases[];

/* Prints the first line of a report that the guilty twin must get, after "anyverbs: check: ". */
__attribute__((format(printf, 1, 2))) void expect_report(const char *format, ...);

#endif
