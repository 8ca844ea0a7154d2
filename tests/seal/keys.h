/* Giving a side a key, before it opens the device. */
#ifndef TEST_SEAL_KEYS_H
#define TEST_SEAL_KEYS_H

#include "support/scenario.h"

#define RIGHT_SECRET "correct horse battery staple"
#define OTHER_SECRET "correct horse battery stable"

/* NULL is no key. */
void use_key(const char *secret);
/* Waits until the other side's address has been printed between these words, and once only. */
void expect_one_warning(struct test_side *side, int capture, const char *before, const char *after);

#endif
