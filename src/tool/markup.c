#include "tool/markup.h"

#include "cli/report.h"
#include "tool/words.h"

#include <stdlib.h>
#include <string.h>

void print_escaped(FILE *stream, const char *text)
{
    char *printable = format_text("%s", text);
    make_printable(printable);
    for (const char *next = printable; *next != '\0'; next++) {
        if (strchr("&<>\"'", *next))
            fprintf(stream, "&#%d;", *next);
        else
            fputc(*next, stream);
    }
    free(printable);
}
