/* The system's libraries whose functions we replace, as programs meet them through dlopen. */
#ifndef AV_VIEW_LIBRARIES_H
#define AV_VIEW_LIBRARIES_H

#include <link.h>
#include <stdbool.h>

/* libibverbs, or a vendor's library. */
bool av_is_verbs_library(const struct link_map *object);
bool av_is_c_library(const struct link_map *object);

/* `file`, unless that is an RDMA library that is not installed, and another will do. */
const char *av_library_to_open(const char *file);

/* What a program should call for a name that we define: the checker's wrapper if that is loaded and
 * has one, or else our own function. NULL for any other name. */
void *av_front_function(const char *name);
bool av_is_checker(const struct link_map *object);

/* That function, if the lookup finds one in a verbs library that we replace; else NULL. `version`
 * may be NULL. */
void *av_replacement_in(void *handle, const char *name, const char *version);

#endif
