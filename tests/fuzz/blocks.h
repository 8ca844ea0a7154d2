/* A reader that dies frees nothing, so the blocks that it takes are listed. */
#ifndef TESTS_FUZZ_BLOCKS_H
#define TESTS_FUZZ_BLOCKS_H

#include <stddef.h>

void blocks_begin(void);
/* Frees those that are left, and returns how many they were. */
size_t blocks_end(void);

#endif
