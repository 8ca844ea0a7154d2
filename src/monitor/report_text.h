/* The report file's format; see docs/report.md. */
#ifndef AV_MONITOR_REPORT_TEXT_H
#define AV_MONITOR_REPORT_TEXT_H

#include "monitor/figures.h"

#include <stdio.h>

#define AV_REPORT_FORMAT "anyverbs-report"
#define AV_REPORT_SUFFIX ".anyverbs.json"

enum {
    AV_REPORT_VERSION = 1
};

/* Errors are left in the stream. */
void av_report_print(FILE *stream, const struct av_figures *figures);

#endif
