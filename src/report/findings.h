/* What limits a job, and what else its reader should know, in plain words. */
#ifndef AV_REPORT_FINDINGS_H
#define AV_REPORT_FINDINGS_H

#include "report/snapshot.h"

struct finding {
    const char *kind;
    char *text;    /* printable */
    double weight; /* roughly, the share of the job's time that it costs */
};

struct findings {
    struct finding *items;
    size_t count;
};

__attribute__((format(printf, 4, 5))) void add_finding(struct findings *findings, const char *kind,
                                                       double weight, const char *format, ...);
void findings_free(struct findings *findings);

/* At least one, and the weightiest first. */
struct findings find_limits(const struct job *job);

#endif
