/* Whether CRIU works on this host. The calls for the agent are in keeper.h. */
#ifndef SCHED_KEEPER_PROBE_H
#define SCHED_KEEPER_PROBE_H

/* A process of its own, so that it cleans up whatever becomes of the agent. It gets the file for
 * its answer, locked, as descriptor 3, and the line that says what the answer holds for. */
int probe_main(const char *circumstances);

#endif
