/* Network namespaces, made without root. They last only while we hold them. */
#ifndef BENCH_HOSTS_NAMESPACES_H
#define BENCH_HOSTS_NAMESPACES_H

#include "base/basics.h"

/* Leaves the machine's network for good, for one that has only loopback. */
bool isolate_network(struct reason *why);

/* Moves into a new namespace, and returns a descriptor of it that commands inherit, or -1. */
int enter_new_network(struct reason *why);

/* Makes /sys, for this process alone, describe the namespace that it is in. */
void remount_sysfs(void);

/* For the files of /proc. */
bool write_setting(const char *path, const char *text);

#endif
