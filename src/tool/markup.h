/* Text in a page. */
#ifndef AV_TOOL_MARKUP_H
#define AV_TOOL_MARKUP_H

#include <stdio.h>

/* Safe between tags and in a quoted attribute. */
void print_escaped(FILE *stream, const char *text);

#endif
