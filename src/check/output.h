/* Where reports go: to the file of --log, or to stderr. */
#ifndef AV_CHECK_OUTPUT_H
#define AV_CHECK_OUTPUT_H

#include <stddef.h>

void av_output_choose(void);
/* In one piece, so that threads and processes don't mix their reports. */
void av_output_write(const char *text, size_t length);

#endif
