/* The leader's work: it has the hosts and their links measured. */
#ifndef AV_PROBE_SURVEY_H
#define AV_PROBE_SURVEY_H

#include "place/hosts.h"
#include "probe/crew.h"

/* `fills_slots`: the launcher started a process for each slot. The hosts' names are the crew's. */
struct cluster survey(struct crew *crew, bool fills_slots);
void survey_free(struct cluster *cluster);

#endif
