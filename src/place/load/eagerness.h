/* Learning from a trace up to which length its MPI sends without waiting for the receiver. */
#ifndef AV_PLACE_LOAD_EAGERNESS_H
#define AV_PLACE_LOAD_EAGERNESS_H

#include "place/graph.h"

/* Clears `awaits_receiver` up to the longest message that was sent before its receive was posted.
 */
void free_eager_messages(struct graph *graph);

#endif
