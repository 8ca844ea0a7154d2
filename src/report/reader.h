/* Reading what av_report_print has written. */
#ifndef AV_REPORT_READER_H
#define AV_REPORT_READER_H

#include "monitor/figures.h"

struct fault {
    char text[320];
};

/* Returns false, with the cause and no figures, if the bytes are no report that we can read. */
bool read_report(const char *bytes, size_t length, struct av_figures *figures, struct fault *fault);

#endif
