/* The lives of objects. A destroyed one stays in a quarantine for a while, with its memory, so that
 * its handle is still safe to read and names nothing else.
 *
 * Objects of a context that we did not see opened have no records, and their calls pass unchecked.
 */
#ifndef AV_CHECK_OBJECTS_H
#define AV_CHECK_OBJECTS_H

#include "check/records.h"

struct av_name {
    char text[64];
};

/* These need the lock. */

/* As in "QP 0x4d2". */
struct av_name av_name_of(const struct av_object *object);
/* The record, unless there is none, or it is dead or of another kind. */
void *av_object_find(const void *handle, enum av_object_kind kind);
/* Reports it if so. */
bool av_is_stale(const void *handle);
/* Keeps the block if it holds the handle of an object that is being destroyed. */
bool av_objects_hold(void *block, size_t bytes);
void av_objects_report_leaks(void);
void av_objects_inherit(void);

/* These take it. */

/* Reports the first that is stale, and sets errno. */
bool av_any_is_stale(const char *call, const void *const *handles, size_t count);
#define AV_ANY_IS_STALE(call, ...)                            \
    av_any_is_stale(call, (const void *const[]){__VA_ARGS__}, \
                    sizeof((const void *const[]){__VA_ARGS__}) / sizeof(void *))

/* The device's own calls, for a context whose tables we have changed. NULL, with a report and
 * errno, if the context or either handle is stale. */
const struct verbs_context *av_calls_for(const char *call, const struct ibv_context *context,
                                         const void *handle, const void *other_handle);

/* Around the device's call that makes an object, since that may make it by another of our calls.
 * The second returns a new record with the lock held, or else NULL. */
void av_creation_begin(void);
void *av_creation_end(const char *call, enum av_object_kind kind, const void *handle);
/* For the kinds that need nothing more. Returns the handle. */
void *av_created(const char *call, enum av_object_kind kind, void *handle);

/* Around the device's call that destroys one. The first is false, with errno set, if it is stale.
 * The second returns `result`. */
struct av_destruction {
    const char *call;
    struct av_object *object;
};
bool av_destruction_begin(struct av_destruction *destruction, const char *call, const void *handle);
int av_destruction_end(const struct av_destruction *destruction, int result);
bool av_thread_is_destroying(void);

/* The body of a wrapper, where `next` destroys `handle` and returns 0 or an errno. */
#define AV_DESTROY(call, handle, next)                         \
    ({                                                         \
        struct av_destruction destruction;                     \
        av_destruction_begin(&destruction, call, handle)       \
            ? av_destruction_end(&destruction, (next)(handle)) \
            : EINVAL;                                          \
    })

#endif
