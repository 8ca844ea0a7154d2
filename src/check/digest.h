/* A digest of the program's memory, to tell whether it has changed. */
#ifndef AV_CHECK_DIGEST_H
#define AV_CHECK_DIGEST_H

#include <stdbool.h>
#include <stdint.h>

/* False if the memory can't be read. Needs the lock. */
bool av_digest_add(uint64_t *digest, uint64_t address, uint64_t length);

#endif
