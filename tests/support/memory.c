#include "support/memory.h"

#include "support/check.h"

#include <endian.h>
#include <sys/mman.h>

#define UNWATCHED __attribute__((no_sanitize("thread")))
#define EVERY_BYTE UINT64_C(0x0101010101010101)

/* Volatile, or the compiler would call memset, which the sanitizer does watch. */
typedef volatile uint64_t any_word __attribute__((aligned(1), may_alias));
typedef volatile uint8_t any_byte;

enum {
    WORD = sizeof(uint64_t)
};

struct pattern {
    bool is_blank;
    unsigned seed;
    size_t position;
};

static const struct pattern blank = {.is_blank = true};

UNWATCHED static inline uint64_t word_at(struct pattern pattern, size_t position)
{
    if (pattern.is_blank)
        return TEST_BLANK * EVERY_BYTE;
    uint64_t word =
        ((uint64_t)pattern.seed << 32 | (position / WORD + 1)) * UINT64_C(0x9e3779b97f4a7c15);
    return (word ^ word >> 32) | EVERY_BYTE;
}

UNWATCHED static inline uint8_t byte_at(struct pattern pattern, size_t position)
{
    return (uint8_t)(word_at(pattern, position) >> position % WORD * 8);
}

UNWATCHED static void fill(any_byte *bytes, size_t length, struct pattern pattern)
{
    for (size_t i = 0; i < length;) {
        size_t position = pattern.position + i;
        if (position % WORD == 0 && length - i >= WORD) {
            *(any_word *)(bytes + i) = htole64(word_at(pattern, position));
            i += WORD;
        } else {
            bytes[i++] = byte_at(pattern, position);
        }
    }
}

UNWATCHED static void verify(const any_byte *bytes, size_t length, struct pattern pattern)
{
    for (size_t i = 0; i < length;) {
        size_t position = pattern.position + i;
        if (position % WORD == 0 && length - i >= WORD &&
            le64toh(*(const any_word *)(bytes + i)) == word_at(pattern, position)) {
            i += WORD;
            continue;
        }
        uint8_t found = bytes[i];
        if (found != byte_at(pattern, position))
            FAIL("byte %zu of %zu is %#x%s, not %#x%s", i, length, found,
                 found == TEST_BLANK ? " (blank)" : "", byte_at(pattern, position),
                 pattern.is_blank ? " (blank)" : "");
        i++;
    }
}

void test_fill_piece(uint8_t *bytes, size_t length, unsigned seed, size_t position)
{
    fill(bytes, length, (struct pattern){.seed = seed, .position = position});
}

void test_verify_piece(const uint8_t *bytes, size_t length, unsigned seed, size_t position)
{
    verify(bytes, length, (struct pattern){.seed = seed, .position = position});
}

void test_fill(uint8_t *bytes, size_t length, unsigned seed)
{
    test_fill_piece(bytes, length, seed, 0);
}

void test_verify(const uint8_t *bytes, size_t length, unsigned seed)
{
    test_verify_piece(bytes, length, seed, 0);
}

void test_blank(uint8_t *bytes, size_t length)
{
    fill(bytes, length, blank);
}

void test_verify_blank(const uint8_t *bytes, size_t length)
{
    verify(bytes, length, blank);
}

void test_consume(uint8_t *bytes, size_t length, unsigned seed)
{
    test_verify(bytes, length, seed);
    test_blank(bytes, length);
}

uint8_t *test_map_pages(size_t size, int protection)
{
    void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

static size_t with_guards(size_t size)
{
    return size + 2 * TEST_GUARD_BYTES;
}

struct test_memory test_memory_map(size_t size)
{
    uint8_t *pages = test_map_pages(with_guards(size), PROT_READ | PROT_WRITE);
    test_blank(pages, with_guards(size));
    return (struct test_memory){pages + TEST_GUARD_BYTES, size};
}

void test_memory_unmap(struct test_memory memory)
{
    test_verify_blank(memory.bytes - TEST_GUARD_BYTES, TEST_GUARD_BYTES);
    test_verify_blank(memory.bytes + memory.size, TEST_GUARD_BYTES);
    CHECK_SYS(munmap(memory.bytes - TEST_GUARD_BYTES, with_guards(memory.size)));
}

void test_verify_untouched(struct test_memory memory)
{
    test_verify_blank(memory.bytes - TEST_GUARD_BYTES, with_guards(memory.size));
}

UNWATCHED uint8_t test_load_byte(const uint8_t *place)
{
    uint8_t value = *(const any_byte *)place;
    __sync_synchronize();
    return value;
}

UNWATCHED uint64_t test_load_word(const uint8_t *place)
{
    return *(const any_word *)place;
}

UNWATCHED void test_store_word(uint8_t *place, uint64_t value)
{
    *(any_word *)place = value;
}
