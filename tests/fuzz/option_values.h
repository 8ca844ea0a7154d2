/* Values for the device's options. */
#ifndef TESTS_FUZZ_OPTION_VALUES_H
#define TESTS_FUZZ_OPTION_VALUES_H

#include <anyverbs/anyverbs.h>

const struct anyverbs_option *choose_option(void);
/* `start`, and then a value that is often valid. As from playpen_text. */
char *option_value(const char *start, const struct anyverbs_option *option);

#endif
