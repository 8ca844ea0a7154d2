#include "core/node.h"

#include "capture/capture.h"
#include "core/endpoint.h"
#include "core/lanes.h"
#include "core/moving.h"
#include "core/process.h"
#include "seal/group.h"
#include "seal/key_file.h"
#include "wait/doze.h"

static struct av_node the_node;
static uint32_t users;

const struct av_key *av_key_of(const struct av_transport_config *config)
{
    return config->endpoint->node->key;
}

/* Or the child would seal multicast under its parent's nonces. */
static void become_another_sender(struct av_fork_hook *hook)
{
    (void)hook;
    av_group_sender_start(the_node.group_sender);
}

static int take_key(struct av_reason *why)
{
    static struct av_group_sender sender;
    static struct av_fork_hook fork_hook = {.in_child = become_another_sender};
    the_node.key = NULL;
    if (the_node.settings.key_file[0] == '\0')
        return 0;
    if (!the_node.group_sender) {
        the_node.group_sender = &sender;
        av_group_sender_start(&sender);
        av_fork_hook_add(&fork_hook);
    }
    return av_key_file_open(the_node.settings.key_file, &the_node.key, why);
}

static int set_up(av_backend_chooser *choose, struct av_reason *why)
{
    the_node.has_moved = false;
    int error = av_settings_read(&the_node.settings, why);
    if (!error && av_settings_capture(&the_node.settings))
        error = av_capture_prepare(why);
    if (!error)
        error = take_key(why);
    if (!error)
        error = av_host_open(&the_node.host, &the_node.settings, why);
    if (error)
        return error;
    error = choose(the_node.settings.backend, &the_node.host, &the_node.backends, why);
    if (error)
        av_host_close(&the_node.host);
    return error;
}

int av_node_acquire(av_backend_chooser *choose, const struct av_node **node, struct av_reason *why)
{
    av_process_lock();
    av_moving_await_return();
    const int error = users ? 0
                      : av_moving_is_paused()
                          ? av_fail(why, EBUSY, "this thread has paused the process")
                          : set_up(choose, why);
    if (!error) {
        users++;
        *node = &the_node;
    }
    av_process_unlock();
    return error;
}

void av_node_release(void)
{
    av_process_lock();
    if (--users == 0) {
        av_lanes_close_all_idle();
        av_host_close(&the_node.host);
        av_dozers_close_bells();
    }
    av_process_unlock();
}

struct av_node *av_node_in_use(void)
{
    return users > 0 ? &the_node : NULL;
}

bool av_node_link_is_up(const struct av_node *node)
{
    av_process_lock();
    const struct av_host host = *av_node_host_now(node);
    av_process_unlock();
    return av_moving_is_paused() || av_host_link_is_up(&host);
}
