/* The fields of a message: big-endian numbers, and bytes or text after a 32-bit length. */
#ifndef AV_SCHED_MESH_FIELDS_H
#define AV_SCHED_MESH_FIELDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Begins as zeroes, and grows. The user frees `bytes`. */
struct field_writer {
    uint8_t *bytes;
    size_t length;
    size_t room;
};

void put_u8(struct field_writer *writer, uint8_t value);
void put_u16(struct field_writer *writer, uint16_t value);
void put_u32(struct field_writer *writer, uint32_t value);
void put_u64(struct field_writer *writer, uint64_t value);
void put_double(struct field_writer *writer, double value);
void put_bytes(struct field_writer *writer, const void *bytes, size_t length);
void put_text(struct field_writer *writer, const char *text);
/* With no length before it. */
void put_raw(struct field_writer *writer, const void *bytes, size_t length);

/* After the first field that is missing or wrong, all give 0 or "", so check `is_bad` once, at the
 * end. Bytes that are left over are no error: later versions may add fields. */
struct field_reader {
    const uint8_t *bytes;
    size_t left;
    bool is_bad;
};

uint8_t take_u8(struct field_reader *reader);
uint16_t take_u16(struct field_reader *reader);
uint32_t take_u32(struct field_reader *reader);
uint64_t take_u64(struct field_reader *reader);
/* It may be a NaN or infinite. */
double take_double(struct field_reader *reader);
/* These two point into the message. */
const uint8_t *take_bytes(struct field_reader *reader, size_t *length);
/* Text that would not fit in `size` bytes with its terminator, or has a zero inside, is wrong. */
const char *take_text(struct field_reader *reader, size_t size);

#endif
