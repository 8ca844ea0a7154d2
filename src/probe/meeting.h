/* How the processes come together: each connects to the leader, and says hello. */
#ifndef AV_PROBE_MEETING_H
#define AV_PROBE_MEETING_H

#include "probe/crew.h"
#include "probe/launch.h"

enum {
    PORT_CHOICES = 8
};

/* The ports that the leader tries in turn, all in the device's range. */
uint16_t meeting_port(const struct launch *launch, unsigned choice);

/* For the leader. Returns once all have come. Its own member has no connection yet. */
struct crew gather(const struct launch *launch, const struct options *options,
                   const struct hello *own);

/* For the others. Returns the connection to the leader. */
int join(struct launch *launch, const struct options *options, const struct hello *own);

#endif
