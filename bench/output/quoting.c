#include "output/quoting.h"

#include <stdbool.h>
#include <string.h>

/* The length of the printable UTF-8 character at the start, or 0. */
static size_t printable_length(const char *text)
{
    static const unsigned least[] = {0, ' ', 0xa0, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    const size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    unsigned code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

/* Control characters and bytes that are no UTF-8 become '?'. */
static void quote(FILE *file, const char *prefix, const char *text,
                  void (*put)(FILE *file, unsigned char byte))
{
    fprintf(file, "\"%s", prefix);
    while (*text) {
        size_t length = printable_length(text);
        if (length == 0) {
            put(file, '?');
            text++;
        }
        for (; length > 0; length--)
            put(file, (unsigned char)*text++);
    }
    fputc('"', file);
}

static void put_for_csv(FILE *file, unsigned char byte)
{
    if (byte == '"')
        fputc('"', file);
    fputc(byte, file);
}

void quote_for_csv(FILE *file, const char *text)
{
    const char first = text[strspn(text, " ")];
    quote(file, first && strchr("=+-@", first) ? "'" : "", text, put_for_csv);
}

static void put_for_json(FILE *file, unsigned char byte)
{
    if (byte == '"' || byte == '\\')
        fputc('\\', file);
    fputc(byte, file);
}

void quote_for_json(FILE *file, const char *text)
{
    quote(file, "", text, put_for_json);
}

/* gnuplot looks for `commands` and @macros before it reads octal escapes. It reads the backslashes
 * of a label a second time, so none is kept. */
static void put_for_gnuplot(FILE *file, unsigned char byte)
{
    if (byte == '`' || byte == '@')
        fprintf(file, "\\%o", byte);
    else if (byte == '"')
        fputc('\'', file);
    else
        fputc(byte == '\\' ? '?' : byte, file);
}

void quote_for_gnuplot(FILE *file, const char *text)
{
    quote(file, "", text, put_for_gnuplot);
}
