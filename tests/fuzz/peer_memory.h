/* The address space of shm's peer. The library's copies between processes go here, and never to the
 * kernel, since an input can name any address. */
#ifndef TESTS_FUZZ_PEER_MEMORY_H
#define TESTS_FUZZ_PEER_MEMORY_H

#include "backend_shm/layout.h"

/* Fills it with true records, and says in `side` where they are. */
void peer_memory_open(uint64_t cookie, struct av_shm_side *side);
/* Brings the PSNs in the records up to date. */
void peer_memory_follow(void);
void peer_memory_spoil(void);

#endif
