#include "seal/key_text.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

enum {
    FIRST_NON_ASCII = 0x80
};

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool is_ascii_text(uint8_t byte)
{
    return is_space(byte) || (byte > ' ' && byte < FIRST_NON_ASCII);
}

/* It has the shape of UTF-8, as random bytes next to never do. */
static bool is_text(const uint8_t *bytes, size_t length)
{
    int owed = 0;
    for (size_t i = 0; i < length; i++) {
        const int leading_ones = __builtin_clz(~((unsigned)bytes[i] << 24));
        if ((leading_ones == 1) != (owed > 0) || leading_ones > 4 ||
            (leading_ones == 0 && !is_ascii_text(bytes[i])))
            return false;
        owed = leading_ones > 1 ? leading_ones - 1 : owed - leading_ones;
    }
    return owed == 0;
}

/* Windows PowerShell's `>` writes ASCII as UTF-16. */
static size_t narrow(uint8_t *bytes, size_t length)
{
    if (length < 2 || length % 2 != 0 ||
        (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0))
        return length;
    const size_t low = bytes[0] == 0xfe;
    for (size_t i = 2; i < length; i += 2)
        if (!is_ascii_text(bytes[i + low]) || bytes[i + 1 - low] != 0)
            return length;
    for (size_t i = 2; i < length; i += 2)
        bytes[i / 2 - 1] = bytes[i + low];
    return length / 2 - 1;
}

/* Leaves the words, with one space between each two. */
static size_t tidy(uint8_t *bytes, size_t length)
{
    static const uint8_t mark[] = {0xef, 0xbb, 0xbf};
    const bool has_mark = length >= sizeof mark && memcmp(bytes, mark, sizeof mark) == 0;
    size_t kept = 0;
    for (size_t i = has_mark ? sizeof mark : 0; i < length; i++) {
        if (!is_space(bytes[i]))
            bytes[kept++] = bytes[i];
        else if (kept > 0 && bytes[kept - 1] != ' ')
            bytes[kept++] = ' ';
    }
    return kept - (kept > 0 && bytes[kept - 1] == ' ');
}

long av_key_text_extract(uint8_t *bytes, size_t length, struct av_reason *why)
{
    if (length > AV_LARGEST_KEY_FILE)
        return av_fail(why, EINVAL,
                       "too large for a key, which has at most %d KiB; is it the right file?",
                       AV_LARGEST_KEY_FILE / 1024);
    length = narrow(bytes, length);
    if (is_text(bytes, length))
        length = tidy(bytes, length);
    if (length == 0)
        return av_fail(why, EINVAL, "it is empty; make a key with " AV_KEY_RECIPE);
    if (length < AV_SHORTEST_SECRET)
        return av_fail(why, EINVAL,
                       "too short: a key has at least %d bytes; make one with " AV_KEY_RECIPE,
                       AV_SHORTEST_SECRET);
    if (memcmp(bytes, bytes + 1, length - 1) == 0)
        return av_fail(why, EINVAL, "all its bytes are the same; make a key with " AV_KEY_RECIPE);
    return (long)length;
}
