/* Pausing the whole process's connections, and resuming them, perhaps elsewhere. */
#ifndef AV_CORE_MOVING_H
#define AV_CORE_MOVING_H

#include "core/list.h"
#include "core/node.h"

/* How long peers get to answer. */
#define AV_LONGEST_LEAVING (3 * AV_SECOND)

/* For whatever else holds sockets. Each call may be NULL, and is made under the process lock. */
struct av_move_hook {
    struct av_list in_process;
    /* Returns a negative errno if the process can't pause. */
    int (*check)(struct av_move_hook *hook, struct av_reason *why);
    /* After the endpoints have closed, and after they have opened again. `node` is NULL where the
     * device is not open. */
    void (*pause)(struct av_move_hook *hook);
    void (*resume)(struct av_move_hook *hook, const struct av_node *node);
};

/* These need the process lock. A hook that is added during a pause gets `resume` alone. */
void av_move_hook_add(struct av_move_hook *hook);
void av_move_hook_remove(struct av_move_hook *hook);
/* Drops the lock meanwhile. Returns at once in the thread that paused, and when the time is up. */
void av_moving_await_return(void);

/* From the start of a pause on. Sure only under the process lock. */
bool av_moving_is_paused(void);
/* During a pause: whether this thread began it. */
bool av_moving_is_pauser(void);

/* The core's part of a move. The caller makes the two take turns. */
int av_moving_pause(uint32_t seconds, bool is_with_peers, struct av_reason *why);
int av_moving_resume(av_backend_chooser *choose, const char *interface, const char *backend,
                     struct av_reason *why);

#endif
