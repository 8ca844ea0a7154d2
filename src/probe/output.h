/* A file that is replaced whole or not at all. Both calls return 0 or a negative errno. */
#ifndef AV_PROBE_OUTPUT_H
#define AV_PROBE_OUTPUT_H

#include "place/hosts.h"

/* Changes nothing. */
int output_check(const char *path);
int output_write(const char *path, const struct cluster *cluster);

#endif
