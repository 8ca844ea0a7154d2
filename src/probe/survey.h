/* The leader's work: it has the hosts and their links measured. */
#ifndef AV_PROBE_SURVEY_H
#define AV_PROBE_SURVEY_H

#include "place/hosts.h"
#include "probe/crew.h"

/* The hosts' names are the crew's. */
struct cluster survey(struct crew *crew);
void survey_free(struct cluster *cluster);

#endif
