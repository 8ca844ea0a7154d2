/* The hosts file: which LID belongs to which address. */
#ifndef AV_CORE_HOSTS_FILE_H
#define AV_CORE_HOSTS_FILE_H

#include "core/address.h"
#include "core/log.h"

#include <stdint.h>

enum {
    AV_MAX_HOST_LID = 0xbffe,
    /* The last unicast LID. A host whose address gives it none takes this, for use on itself. */
    AV_LOCAL_LID = 0xbfff,
    AV_MAX_HOSTS_FILE_MIB = 4,
};

struct av_hosts_table;

struct av_hosts_entry {
    struct av_address address;
    uint32_t line;
    uint16_t lid;
};

/* Returns 0, or a negative errno with the file and the line in `why`. */
int av_hosts_table_load(const char *path, struct av_hosts_table **table, struct av_reason *why);
void av_hosts_table_free(struct av_hosts_table *table);

/* Both return NULL if it is not listed, or if `table` is NULL. */
const struct av_hosts_entry *av_hosts_find_lid(const struct av_hosts_table *table, uint16_t lid);
const struct av_hosts_entry *av_hosts_find_address(const struct av_hosts_table *table,
                                                   const struct av_address *address);

#endif
