/* Reading what this process has logged. */
#ifndef TESTS_EXPLAIN_LOG_H
#define TESTS_EXPLAIN_LOG_H

#include "support/check.h"

#include <inttypes.h>
#include <stddef.h>

/* Before the device is opened: the log goes to a file of ours, at this level. */
void start_log(const char *level);
/* Reads this file instead. */
void watch_log(int fd);

/* Waits for a line that ends like this, with '*' for any text. Each line serves once. */
#define EXPECT_LINE(...) expect_line(__FILE__, __LINE__, __VA_ARGS__)
void expect_line(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Of all the lines so far, those that end like this. */
size_t count_lines(const char *pattern);

#endif
