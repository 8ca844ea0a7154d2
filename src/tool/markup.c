#include "tool/markup.h"

#include "tool/ending.h"
#include "tool/words.h"

#include <stdlib.h>
#include <string.h>

void print_escaped(FILE *stream, const char *text)
{
    char *printable = format_text("%s", text);
    make_printable(printable);
    /* XML has no way to write U+FFFE and U+FFFF, so they become U+FFFD. */
    for (char *next = printable; (next = strstr(next, "\xef\xbf")); next++)
        if (next[2] == '\xbe' || next[2] == '\xbf')
            next[2] = '\xbd';
    for (const char *next = printable; *next != '\0'; next++) {
        if (strchr("&<>\"'", *next))
            fprintf(stream, "&#%d;", *next);
        else
            fputc(*next, stream);
    }
    free(printable);
}
