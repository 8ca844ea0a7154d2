#include "tool/paths.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool has_suffix(const char *name, const char *suffix)
{
    const size_t length = strlen(name);
    return length >= strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

static void append(struct paths *paths, char *name)
{
    paths->names = grow(paths->names, paths->count, sizeof *paths->names);
    paths->names[paths->count++] = name;
}

static void add_folder(struct paths *paths, const char *folder, const char *suffix)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        die(EXIT_OWN_ERROR, "can't read the folder %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        /* A name with a dot first is that of a file still being written. */
        if (name[0] != '.' && has_suffix(name, suffix))
            append(paths, format_text("%s%s%s", folder, has_suffix(folder, "/") ? "" : "/", name));
        free(entries[i]);
    }
    free(entries);
}

bool paths_add(struct paths *paths, const char *path, const char *suffix)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    if (S_ISDIR(status.st_mode))
        add_folder(paths, path, suffix);
    else
        append(paths, format_text("%s", path));
    return true;
}

void paths_free(struct paths *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->names[i]);
    free(paths->names);
    *paths = (struct paths){0};
}
