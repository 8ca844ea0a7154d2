/* Where a process's endpoints are, as text that can be passed on: for each a line with the address
 * and port of its home, and those of its place. */
#ifndef AV_CORE_WHEREABOUTS_H
#define AV_CORE_WHEREABOUTS_H

#include "core/node.h"

/* As the public calls of these names. */
int av_whereabouts_own(char **text);
int av_whereabouts_expect(const char *text, struct av_reason *why);
int av_whereabouts_forward(av_backend_chooser *choose, const char *text, struct av_reason *why);

#endif
