/* Stands between our libraries and the C library: refuses them a resource, and counts what they
 * hold. Calls from anywhere else pass untouched. */
#ifndef TESTS_SURVIVAL_RATIONING_H
#define TESTS_SURVIVAL_RATIONING_H

#include <stdbool.h>
#include <stddef.h>

enum resource {
    MEMORY,
    DESCRIPTORS,
    THREADS,
};

/* Grants `granted` requests, and refuses the next; if the shortage lasts, all later ones too. */
void ration(enum resource resource, unsigned granted, bool lasts);
void end_rationing(void);
unsigned refusals(void);
/* The function that was refused last. */
const char *last_refused(void);

/* Heap blocks and mappings, since `ration` was first called. */
size_t blocks_held(void);

#endif
