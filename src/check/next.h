/* Calling the function that a wrapper of ours has taken the name of. */
#ifndef AV_CHECK_NEXT_H
#define AV_CHECK_NEXT_H

/* Looks in the objects that were loaded after this one. Works before any constructor. */
void *av_next_function(const char *name, void **cache);

#define AV_NEXT(name)                                             \
    ({                                                            \
        static void *next_cache;                                  \
        (__typeof__(name) *)av_next_function(#name, &next_cache); \
    })

#endif
