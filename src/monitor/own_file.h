/* Where a process leaves its file, for --report and --trace. */
#ifndef AV_MONITOR_OWN_FILE_H
#define AV_MONITOR_OWN_FILE_H

#include "monitor/figures.h"

#include <limits.h>

struct av_own_file {
    char folder[PATH_MAX]; /* absolute; empty if there is none */
    char name[NAME_MAX];   /* HOST.PID.STARTED and a suffix */
};

/* Makes the folder, but not the file. If it can't, it warns that there is no `what`. */
bool av_own_file_place(struct av_own_file *file, const char *folder,
                       const struct av_identity_figures *identity, const char *suffix,
                       const char *what);

#endif
