/* Finding and loading report files. */
#ifndef AV_REPORT_FILES_H
#define AV_REPORT_FILES_H

#include "monitor/figures.h"

struct loaded {
    struct av_figures *processes;
    size_t count;
    size_t unread_count;
};

/* Each path is a file or a folder. Says on stderr why a file is left out, and dies if all are. */
struct loaded load_reports(char *const *paths, size_t path_count);

#endif
