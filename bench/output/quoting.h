/* Each writes any text as one quoted string, which its reader takes for nothing but text. */
#ifndef BENCH_OUTPUT_QUOTING_H
#define BENCH_OUTPUT_QUOTING_H

#include <stdio.h>

/* An apostrophe goes before what a spreadsheet would take for a formula. */
void quote_for_csv(FILE *file, const char *text);
void quote_for_json(FILE *file, const char *text);
void quote_for_gnuplot(FILE *file, const char *text);

#endif
