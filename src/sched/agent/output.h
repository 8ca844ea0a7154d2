/* Pieces of a job's output, for `sched wait`. A request for which there is nothing yet waits a
 * while. */
#ifndef AV_SCHED_AGENT_OUTPUT_H
#define AV_SCHED_AGENT_OUTPUT_H

#include "sched/agent/state.h"

void serve_output(struct client *client, struct field_reader *request);
void wake_readers(struct agent *agent, const char *id);
void output_tick(struct agent *agent, av_time now);

#endif
