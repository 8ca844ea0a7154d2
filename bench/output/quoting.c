#include "output/quoting.h"

#include "../../src/util/utf8.h"

#include <stdbool.h>
#include <string.h>

/* The length of the printable UTF-8 character at the start, or 0. */
static size_t printable_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    const bool is_control =
        bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
    return is_control ? 0 : av_utf8_length(text);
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
