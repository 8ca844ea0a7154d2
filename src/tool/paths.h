/* The files of one kind in a folder. */
#ifndef AV_TOOL_PATHS_H
#define AV_TOOL_PATHS_H

#include <stdbool.h>
#include <stddef.h>

/* Begins as zeroes. */
struct paths {
    char **names;
    size_t count;
};

bool has_suffix(const char *name, const char *suffix);

/* Adds a folder's files that have the suffix, in order; or the path itself, if it is no folder.
 * Returns false, with errno, if there is no such path. */
bool paths_add(struct paths *paths, const char *path, const char *suffix);
void paths_free(struct paths *paths);

#endif
