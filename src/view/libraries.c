#include "view/libraries.h"

#include "check/setting.h"
#include "view/contents.h"
#include "view/next.h"
#include "view/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/* A copy that is bundled with a Python wheel has a digest after the stem. */
static bool has_stem_among(const struct link_map *object, const char *const *stems)
{
    const char *names = av_object_table(object, DT_STRTAB);
    if (!names)
        return false;
    const char *soname = names + av_object_number(object, DT_SONAME);
    const size_t length = strcspn(soname, ".-");
    for (; *stems; stems++)
        if (strlen(*stems) == length && strncmp(soname, *stems, length) == 0)
            return true;
    return false;
}

bool av_is_verbs_library(const struct link_map *object)
{
    static const char *const stems[] = {"libibverbs", "libmana", "libmlx4", "libmlx5", NULL};
    return has_stem_among(object, stems);
}

bool av_is_c_library(const struct link_map *object)
{
    static const char *const stems[] = {"libc", "libdl", "libpthread", NULL};
    return has_stem_among(object, stems);
}

/* Loads nothing: a library that is found, but not yet loaded, gives NULL with no error. */
static bool is_installed(const char *file)
{
    const int saved_errno = errno;
    void *handle = av_next()->dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    const bool is_found = handle ? dlclose(handle) == 0 : dlerror() == NULL;
    errno = saved_errno;
    return is_found;
}

static bool is_as_named(const char *file)
{
    return av_view_is_off() || is_installed(file);
}

const char *av_library_to_open(const char *file)
{
    if (strcmp(file, "libibverbs.so.1") == 0 || strcmp(file, "libibverbs.so") == 0)
        return is_as_named(file) ? file : av_own_object()->l_name;
    if (strcmp(file, "librdmacm.so") == 0)
        return is_as_named(file) ? file : "librdmacm.so.1";
    return file;
}

static void *checkers_function(const char *name)
{
    return anyverbs_checker_function ? anyverbs_checker_function(name) : NULL;
}

void *av_front_function(const char *name)
{
    void *ours = av_object_function(av_own_object(), name);
    void *checkers = ours ? checkers_function(name) : NULL;
    return checkers ? checkers : ours;
}

bool av_is_checker(const struct link_map *object)
{
    return av_object_function(object, "anyverbs_checker_function");
}

void *av_replacement_in(void *handle, const char *name, const char *version)
{
    void *ours = av_front_function(name);
    if (!ours || (av_view_is_off() && !checkers_function(name)))
        return NULL;
    const void *theirs =
        version ? av_next()->dlvsym(handle, name, version) : av_next()->dlsym(handle, name);
    const struct link_map *object = theirs ? av_object_at(theirs) : NULL;
    if (object == av_own_object())
        return checkers_function(name);
    /* A superseded version takes structs of its own, and calls the current one. */
    return object && av_is_verbs_library(object) && theirs == av_object_function(object, name)
               ? ours
               : NULL;
}
