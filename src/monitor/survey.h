/* Reading the figures of this user's running processes from outside. */
#ifndef AV_MONITOR_SURVEY_H
#define AV_MONITOR_SURVEY_H

#include "monitor/figures.h"

#include <sys/types.h>

/* Gives an array from malloc, in no set order. Returns 0 or a negative errno. */
int av_survey_all(struct av_figures **figures, size_t *count);

/* For looking at one process again and again. */
struct av_sheet;

/* NULL if the process publishes nothing. */
const struct av_sheet *av_survey_attach(pid_t pid);
void av_survey_detach(const struct av_sheet *sheet);
/* Returns 0 or -ENOMEM. */
int av_survey_read(const struct av_sheet *sheet, pid_t pid, struct av_figures *figures);

#endif
