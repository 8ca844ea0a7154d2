/* Turning a backtrace into functions, files and lines, with elfutils' libdw if it is installed. */
#ifndef AV_CHECK_PLACES_H
#define AV_CHECK_PLACES_H

#include "check/trace.h"

#include <stdio.h>

/* What is known of the modules that are loaded now. NULL without libdw, which the others accept. */
struct av_places *av_places_open(void);
void av_places_close(struct av_places *places);

/* A line for each frame, and for each inlined call, down to main. */
void av_places_print(struct av_places *places, const struct av_trace *trace, FILE *out);

#endif
