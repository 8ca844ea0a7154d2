/* Starting the helper that sets this process's CPU weight; see docs/sharing-cores.md. */
#ifndef AV_MONITOR_GUARDIAN_H
#define AV_MONITOR_GUARDIAN_H

#include "core/log.h"

/* The helper gets the pid as its argument, and the process's folder in /proc as stdin. It answers
 * once on stdout, with this. */
struct av_guardian_answer {
    int error;            /* an errno, or 0 */
    struct av_reason why; /* empty if the helper could not even be started */
};

/* Call it once in a process, after its sheet is published. Returns when the process is in its
 * cgroup, or has warned why not. It is no cancellation point, and leaves errno alone. */
void av_guardian_start(void);

#endif
