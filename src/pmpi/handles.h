/* What we know of MPI's objects, by handle. The trace's lock guards every such table. */
#ifndef AV_PMPI_HANDLES_H
#define AV_PMPI_HANDLES_H

#include "pmpi/abi.h"

struct av_handle_entry {
    av_handle handle;
    struct av_handle_entry *next;
    /* A call is under way that may free the object, and MPI may then give the handle to another
     * thread before that call is back with us. */
    bool is_claimed;
};

/* Zeroed, it is empty. Several entries may have one handle. */
struct av_handles {
    struct av_handle_entry **buckets;
    size_t count;
    unsigned bits;
};

/* Returns false if there is no memory. */
bool av_handles_add(struct av_handles *table, struct av_handle_entry *entry);
void av_handles_remove(struct av_handles *table, struct av_handle_entry *entry);
/* One that is not claimed, or NULL. */
struct av_handle_entry *av_handles_find(const struct av_handles *table, av_handle handle);
/* Finds and removes. */
struct av_handle_entry *av_handles_take(struct av_handles *table, av_handle handle);

#endif
