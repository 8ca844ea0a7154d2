#include "sched/mesh/fields.h"

#include "tool/ending.h"

#include <stdlib.h>
#include <string.h>

void put_raw(struct field_writer *writer, const void *bytes, size_t length)
{
    if (length == 0)
        return;
    if (length > writer->room - writer->length) {
        writer->room = 2 * writer->length + length + 64;
        uint8_t *const larger = realloc(writer->bytes, writer->room);
        if (!larger)
            die(EXIT_OWN_ERROR, "out of memory");
        writer->bytes = larger;
    }
    memcpy(writer->bytes + writer->length, bytes, length);
    writer->length += length;
}

static void put_number(struct field_writer *writer, uint64_t value, size_t size)
{
    uint8_t bytes[sizeof value];
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * (size - 1 - i));
    put_raw(writer, bytes, size);
}

void put_u8(struct field_writer *writer, uint8_t value)
{
    put_number(writer, value, sizeof value);
}

void put_u16(struct field_writer *writer, uint16_t value)
{
    put_number(writer, value, sizeof value);
}

void put_u32(struct field_writer *writer, uint32_t value)
{
    put_number(writer, value, sizeof value);
}

void put_u64(struct field_writer *writer, uint64_t value)
{
    put_number(writer, value, sizeof value);
}

void put_double(struct field_writer *writer, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    put_u64(writer, bits);
}

void put_bytes(struct field_writer *writer, const void *bytes, size_t length)
{
    put_u32(writer, (uint32_t)length);
    put_raw(writer, bytes, length);
}

/* The terminator travels too, so that a reader needs no copy. */
void put_text(struct field_writer *writer, const char *text)
{
    put_bytes(writer, text, strlen(text) + 1);
}

static const uint8_t *take_raw(struct field_reader *reader, size_t length)
{
    reader->is_bad |= length > reader->left;
    if (reader->is_bad)
        return NULL;
    const uint8_t *const bytes = reader->bytes;
    reader->bytes += length;
    reader->left -= length;
    return bytes;
}

static uint64_t take_number(struct field_reader *reader, size_t size)
{
    const uint8_t *const bytes = take_raw(reader, size);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

uint8_t take_u8(struct field_reader *reader)
{
    return (uint8_t)take_number(reader, sizeof(uint8_t));
}

uint16_t take_u16(struct field_reader *reader)
{
    return (uint16_t)take_number(reader, sizeof(uint16_t));
}

uint32_t take_u32(struct field_reader *reader)
{
    return (uint32_t)take_number(reader, sizeof(uint32_t));
}

uint64_t take_u64(struct field_reader *reader)
{
    return take_number(reader, sizeof(uint64_t));
}

double take_double(struct field_reader *reader)
{
    const uint64_t bits = take_u64(reader);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

const uint8_t *take_bytes(struct field_reader *reader, size_t *length)
{
    const size_t claimed = take_u32(reader);
    const uint8_t *const bytes = take_raw(reader, claimed);
    *length = bytes ? claimed : 0;
    return bytes ? bytes : (const uint8_t *)"";
}

const char *take_text(struct field_reader *reader, size_t size)
{
    size_t length = 0;
    const char *const text = (const char *)take_bytes(reader, &length);
    reader->is_bad |= length == 0 || length > size || strnlen(text, length) != length - 1;
    return reader->is_bad ? "" : text;
}
