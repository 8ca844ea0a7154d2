#include "view/rebind.h"

#include "view/bindings.h"
#include "view/libraries.h"
#include "view/symbols.h"

#include <string.h>

/* A lazy binding that is still to be made is taken only if it can go nowhere but to the system or
 * to us. */
static bool leads_to_system(const char *name, const void *bound, bool is_lazy)
{
    const struct link_map *own = av_own_object();
    const struct link_map *object = own;
    while (object->l_prev)
        object = object->l_prev;
    for (; object; object = object->l_next) {
        const void *defined = object == own ? NULL : av_object_function(object, name);
        if (!defined || av_is_checker(object))
            continue;
        if (!av_is_verbs_library(object) && !av_is_c_library(object))
            is_lazy = false;
        else if (defined == bound)
            return true;
    }
    /* The versions of glob differ in what they read, and we don't know which is wanted. */
    return is_lazy && strncmp(name, "glob", strlen("glob")) != 0;
}

static bool is_ours(const char *name)
{
    return av_front_function(name) != NULL;
}

static void *choose_ours(const struct av_binding *binding)
{
    void *ours = av_front_function(binding->name);
    return binding->bound != ours &&
                   leads_to_system(binding->name, binding->bound, binding->is_lazy)
               ? ours
               : NULL;
}

void av_rebind_new_objects(void)
{
    static struct av_rebinder rebinder = {.is_of_interest = is_ours, .choose = choose_ours};
    av_rebind(&rebinder);
}
