#include "measure/payload.h"

#include "control/worker.h"

#include <endian.h>
#include <string.h>
#include <sys/mman.h>

/* Only the peer's word orders these accesses with those of the device's threads, and
 * ThreadSanitizer can't see into another process. */
#define ORDERED_BY_PEER __attribute__((no_sanitize("thread"), noinline))

/* No byte is zero, so that one that never arrived shows. */
static uint64_t pattern_word(size_t index, unsigned seed)
{
    const uint64_t place = index + (seed + UINT64_C(1)) * (GIB + 2);
    return (place * UINT64_C(0x9e3779b97f4a7c15)) | UINT64_C(0x0101010101010101);
}

void *map_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    must(memory == MAP_FAILED ? -1 : 0, "map memory");
    return memory;
}

struct payload payload_create(uint32_t size, unsigned seed)
{
    const size_t room = (size / MIN_PAYLOAD_ROOM + 1) * (size_t)MIN_PAYLOAD_ROOM;
    uint64_t *words = map_memory(2 * room);
    for (size_t i = 0; i * sizeof *words < size; i++)
        words[i] = htole64(pattern_word(i, seed));
    const struct payload payload = {(uint8_t *)words, (uint8_t *)words + room, size, room};
    memset(payload.in, 0, size); /* takes the page faults now */
    return payload;
}

ORDERED_BY_PEER bool payload_matches(const struct payload *payload, size_t size, unsigned seed)
{
    const uint64_t *words = (const void *)payload->in;
    for (size_t i = 0; i * sizeof *words < size; i++) {
        const size_t bytes = LESSER(size - i * sizeof *words, sizeof *words);
        if ((le64toh(words[i]) ^ pattern_word(i, seed)) << (64 - 8 * bytes))
            return false;
    }
    return true;
}

void payload_verify(const struct payload *payload, size_t size, unsigned seed)
{
    if (!payload_matches(payload, size, seed))
        fail_case("the payload that arrived is not the one that was sent");
}

ORDERED_BY_PEER void payload_set_mark(const struct payload *payload, uint8_t mark)
{
    payload->out[payload->size - 1] = mark;
}

ORDERED_BY_PEER uint8_t payload_mark(const struct payload *payload)
{
    return *(const volatile uint8_t *)&payload->in[payload->size - 1];
}
