/* dlopen, dlsym and dlvsym.
 *
 * glibc takes RUNPATH, $ORIGIN and the meaning of RTLD_NEXT from the object that its return address
 * lies in. So each of these ends in a jump to glibc's, which then sees our caller. */
#include "pmpi/pmpi.h"
#include "view/contents.h"
#include "view/libraries.h"
#include "view/next.h"
#include "view/rebind.h"

#include <dlfcn.h>

/* Elsewhere, a compiler can't always jump to a function of another library. */
#if defined(__x86_64__) || defined(__aarch64__)

static bool has_deep_bindings;
static bool has_opened;

static void *our_dlopen(const char *file, int flags)
{
    if ((flags & RTLD_DEEPBIND) && !av_view_was_off())
        __atomic_store_n(&has_deep_bindings, true, __ATOMIC_RELAXED);
    __atomic_store_n(&has_opened, true, __ATOMIC_RELAXED);
    if (file && !(flags & RTLD_NOLOAD))
        file = av_library_to_open(file);
    return av_next()->dlopen(file, flags);
}
AV_INTERPOSE(dlopen, our_dlopen);

/* dlopen never returns to us. But a program has to look something up before it can call into what
 * it has opened, so that is when we rebind. */
static void *our_function(void *handle, const char *name, const char *version)
{
    if (__atomic_load_n(&has_deep_bindings, __ATOMIC_RELAXED))
        av_rebind_new_objects();
    if (__atomic_load_n(&has_opened, __ATOMIC_RELAXED))
        av_pmpi_bind_new_objects();
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT)
        return NULL;
    if (!version && av_pmpi_is_timed(name))
        return av_pmpi_wrapper_of_symbol(name, av_next()->dlsym(handle, name));
    return av_replacement_in(handle, name, version);
}

static void *our_dlsym(void *handle, const char *name)
{
    void *ours = our_function(handle, name, NULL);
    if (ours)
        return ours;
    return av_next()->dlsym(handle, name);
}
AV_INTERPOSE(dlsym, our_dlsym);

static void *our_dlvsym(void *handle, const char *name, const char *version)
{
    void *ours = our_function(handle, name, version);
    if (ours)
        return ours;
    return av_next()->dlvsym(handle, name, version);
}
AV_INTERPOSE(dlvsym, our_dlvsym);

#endif
