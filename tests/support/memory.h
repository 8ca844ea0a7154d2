/* Guarded buffers, and patterns that show a byte that is wrong, missing or misplaced.
 *
 * The device writes these buffers as an adapter would, ordered by what happens in other processes.
 * ThreadSanitizer can't see that order, so it isn't shown the accesses made through these calls. */
#ifndef TEST_SUPPORT_MEMORY_H
#define TEST_SUPPORT_MEMORY_H

#include <stddef.h>
#include <stdint.h>

/* No pattern contains the blank byte. */
enum {
    TEST_BLANK = 0x5a,
    TEST_GUARD_BYTES = 4096,
    TEST_KIB = 1 << 10,
    TEST_MIB = 1 << 20
};

/* Blank, with blank guards before and after it. */
struct test_memory {
    uint8_t *bytes;
    size_t size;
};

struct test_memory test_memory_map(size_t size);
/* Fails if a guard has changed. */
void test_memory_unmap(struct test_memory memory);
/* Whole pages, untouched and unguarded, for munmap to free. */
uint8_t *test_map_pages(size_t size, int protection);

void test_fill(uint8_t *bytes, size_t length, unsigned seed);
void test_verify(const uint8_t *bytes, size_t length, unsigned seed);
/* The same for a piece of a message, which begins `position` bytes into it. */
void test_fill_piece(uint8_t *bytes, size_t length, unsigned seed, size_t position);
void test_verify_piece(const uint8_t *bytes, size_t length, unsigned seed, size_t position);

void test_blank(uint8_t *bytes, size_t length);
void test_verify_blank(const uint8_t *bytes, size_t length);
/* Verifies a message, and blanks it. */
void test_consume(uint8_t *bytes, size_t length, unsigned seed);
/* Fails unless all of the memory, and its guards, are blank. */
void test_verify_untouched(struct test_memory memory);

/* Later loads see all that was stored before this byte. */
uint8_t test_load_byte(const uint8_t *place);
uint64_t test_load_word(const uint8_t *place);
void test_store_word(uint8_t *place, uint64_t value);

#endif
