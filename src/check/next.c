#include "check/next.h"

#include "check/setting.h"
#include "view/symbols.h"

#include <stddef.h>

void *av_next_function(const char *name, void **cache)
{
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (function)
        return function;
    for (const struct link_map *later = av_own_object()->l_next; later && !function;
         later = later->l_next)
        function = av_object_function(later, name);
    __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    return function;
}

void *anyverbs_checker_function(const char *name)
{
    const char *stem = name + (name[0] == '_');
    const bool is_verb = stem[0] == 'i' && stem[1] == 'b' && stem[2] == 'v';
    return is_verb ? av_object_function(av_own_object(), name) : NULL;
}
