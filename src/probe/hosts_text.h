/* The text of a hosts file. */
#ifndef AV_PROBE_HOSTS_TEXT_H
#define AV_PROBE_HOSTS_TEXT_H

#include "place/hosts.h"

#include <stdio.h>

void print_hosts(FILE *file, const struct cluster *cluster);

#endif
