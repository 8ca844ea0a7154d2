#include "input.h"

#include "core/numbers.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NUMBERS_FROM = 0xe0,
    REPEATS_FROM = 0xfc,
};

static const uint8_t *next;
static size_t left;

void input_start(const uint8_t *bytes, size_t length)
{
    next = bytes;
    left = length;
}

bool input_has_more(void)
{
    return left > 0;
}

uint8_t input_byte(void)
{
    if (left == 0)
        return 0;
    left--;
    return *next++;
}

void input_bytes(void *to, size_t length)
{
    for (uint8_t *at = to; length > 0; length--)
        *at++ = input_byte();
}

uint64_t input_number(unsigned bytes)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < bytes; i++)
        number |= (uint64_t)input_byte() << 8 * i;
    return number;
}

uint32_t input_below(size_t limit)
{
    const unsigned bytes = limit <= 1 << 8 ? 1 : limit <= 1 << 16 ? 2 : 4;
    return limit > 1 ? (uint32_t)(input_number(bytes) % limit) : 0;
}

bool input_either(void)
{
    return input_byte() & 1;
}

bool input_rarely(void)
{
    return input_byte() >= INPUT_RARE_FROM;
}

uint64_t input_instead_of(uint64_t usual)
{
    const uint8_t choice = input_byte();
    const uint64_t power = UINT64_C(1) << input_below(64);
    const uint64_t values[] = {
        usual + 1, usual - 1, usual + power, usual - power, power, power - 1, 0, UINT64_MAX,
    };
    if (choice < 0xc0)
        return values[choice % COUNT_OF(values)];
    return choice < 0xe0 ? usual + (uint64_t)(int8_t)input_byte() : input_number(1U << choice % 4);
}

uint64_t input_near(uint64_t usual)
{
    return input_rarely() ? input_instead_of(usual) : usual;
}

void input_spoil(void *bytes, size_t length)
{
    for (unsigned count = 1 + input_below(3); length > 0 && count > 0; count--) {
        const size_t wanted = (size_t)1 << input_below(4);
        const size_t width = wanted <= length ? wanted : 1;
        uint8_t *at = (uint8_t *)bytes + input_below(length / width) * width;
        uint64_t number = 0;
        memcpy(&number, at, width);
        number = width == 1 ? input_byte() : input_instead_of(number);
        memcpy(at, &number, width);
    }
}

size_t input_garble(void *bytes, size_t length)
{
    const uint8_t choice = input_byte();
    if (choice >= REPEATS_FROM)
        return input_below(length);
    if (choice >= INPUT_RARE_FROM)
        input_spoil(bytes, length);
    return length;
}

static size_t append(char *text, size_t length, size_t size, const char *part, size_t part_length)
{
    const size_t used = AV_MIN(part_length, size - 1 - length);
    memmove(text + length, part, used);
    return length + used;
}

static size_t append_token(char *text, size_t length, size_t size, const char *const *words)
{
    size_t word_count = 1;
    while (words[word_count])
        word_count++;
    char part[32];
    const uint8_t choice = input_byte();
    if (choice < NUMBERS_FROM) {
        const char *word = words[choice % word_count];
        return append(text, length, size, word, strlen(word));
    }
    if (choice < INPUT_RARE_FROM) {
        const int digits = snprintf(part, sizeof part, "%" PRIu64, input_instead_of(1000));
        return append(text, length, size, part, (size_t)digits);
    }
    if (choice < REPEATS_FROM) {
        const size_t count = 1U + choice - INPUT_RARE_FROM;
        input_bytes(part, count);
        return append(text, length, size, part, count);
    }
    const size_t tail = AV_MIN(length, (size_t)1 << 2 * (choice - REPEATS_FROM));
    for (uint64_t times = input_instead_of(255); tail > 0 && times > 0 && length < size - 1;
         times--)
        length = append(text, length, size, text + length - tail, tail);
    return length;
}

size_t input_text(char *text, size_t length, size_t size, const char *const *words)
{
    static const uint8_t counts[] = {1, 1, 1, 1, 2, 3, 5, 9};
    for (unsigned count = ONE_OF(counts); count > 0; count--)
        length = append_token(text, length, size, words);
    text[length] = '\0';
    return length;
}
