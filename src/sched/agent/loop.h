/* `anyverbs agent`. */
#ifndef AV_SCHED_AGENT_LOOP_H
#define AV_SCHED_AGENT_LOOP_H

#include <stdnoreturn.h>

/* NULL ends the words. */
noreturn void run_agent(char **words);

#endif
