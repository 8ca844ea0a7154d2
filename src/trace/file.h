/* This process's trace file. It is opened anew for each write, so the program may do as it likes
 * with descriptors. One caller at a time. Nothing here changes errno or is a cancellation point,
 * and what returns false has warned. */
#ifndef AV_TRACE_FILE_H
#define AV_TRACE_FILE_H

#include "trace/format.h"

bool av_trace_file_create(const char *folder, const struct av_trace_header *header);
bool av_trace_file_append(const uint8_t *bytes, size_t length);
/* Takes bytes off its end. */
bool av_trace_file_shorten(size_t length);
void av_trace_file_remove(void);

#endif
