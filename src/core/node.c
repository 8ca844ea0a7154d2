#include "core/node.h"

#include "capture/capture.h"
#include "core/endpoint.h"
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
    const int error = users ? 0 : set_up(choose, why);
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
        av_host_close(&the_node.host);
        av_dozers_close_bells();
    }
    av_process_unlock();
}
