/* Host names, and Slurm's lists of them. */
#ifndef AV_PROBE_NAMES_H
#define AV_PROBE_NAMES_H

#include <stdbool.h>
#include <stddef.h>

struct names {
    char **at;
    size_t count;
};

/* Whether a hosts file can hold it. */
bool is_host_name(const char *name);

/* Keeps a copy, unless the name is there already. */
void names_add(struct names *names, const char *name);
void names_free(struct names *names);

/* Adds the names of a list such as "gpu7,rack[1-2]n[08-11,20]", in order, but stops once there are
 * more than `most`. False if it is no such list. */
bool expand_node_list(const char *list, size_t most, struct names *names);

#endif
