/* The forms of output. Errors are left in the stream. */
#ifndef AV_REPORT_FORMATS_H
#define AV_REPORT_FORMATS_H

#include "report/run.h"

#include <stdio.h>

/* For `anyverbs report`. */
void print_run_text(FILE *stream, const struct run *run);
void print_run_json(FILE *stream, const struct run *run);
void print_run_html(FILE *stream, const struct run *run);

/* For `anyverbs top`. */
void print_jobs_text(FILE *stream, const struct snapshot *snapshot);
void print_jobs_json(FILE *stream, const struct snapshot *snapshot);
void print_jobs_prometheus(FILE *stream, const struct snapshot *snapshot);

#endif
