/* Changing where the calls of loaded objects lead. */
#ifndef AV_VIEW_BINDINGS_H
#define AV_VIEW_BINDINGS_H

#include <link.h>
#include <stdbool.h>

struct av_binding {
    const struct link_map *caller; /* with only its base and its dynamic section */
    const char *name;
    void *bound;
    bool is_lazy; /* still to be made, so `bound` says nothing */
};

struct av_rebinder {
    bool (*is_of_interest)(const char *name);
    /* Returns where the call is to lead, or NULL to leave it. Runs under the loader's lock. */
    void *(*choose)(const struct av_binding *binding);
    /* How many objects had ever been loaded when it last went through them. */
    unsigned long long loads;
};

/* For all objects that have come since the last time, but for this library and libc. Quick if there
 * are none. Leaves errno and dlerror alone. */
void av_rebind(struct av_rebinder *rebinder);

#endif
