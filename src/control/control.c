#include "control/control.h"

#include "capture/file.h"
#include "cm/moving.h"
#include "control/message.h"
#include "core/counter_store.h"
#include "core/numbers.h"
#include "core/process.h"
#include "core/system.h"
#include "core/text.h"
#include "core/whereabouts.h"
#include "monitor/monitor.h"
#include "monitor/setting.h"
#include "verbs/backends.h"

#include <stdio.h>
#include <stdlib.h>

/* Between tries to connect. After a restore, the longest is part of the pause. */
#define LONGEST_NAP_IF_PAUSED (10 * AV_MILLISECOND)
#define LONGEST_NAP AV_SECOND

static struct {
    _Atomic bool has_looked;
    char name[AV_CONTROL_LONGEST_NAME + 1];
    int fd; /* changes under the process lock, so that a fork finds it */
    struct av_fork_hook fork_hook;
    bool is_paused; /* by us */
} control = {.fd = -1};

static int check_for_image(struct av_reason *why)
{
    av_process_lock();
    const bool captures = av_capture_file_exists();
    av_process_unlock();
    if (captures)
        return av_fail(why, EOPNOTSUPP, "a process with --capture can't be moved");
    if (av_cosched_setting())
        return av_fail(why, EOPNOTSUPP, "a process with --cosched can't be moved");
    return 0;
}

static int pause_process(uint32_t seconds, uint32_t flags, struct av_reason *why)
{
    const bool is_with_peers = flags & AV_CONTROL_WITH_PEERS;
    if (control.is_paused)
        return 0;
    int error = flags & AV_CONTROL_STAYS ? 0 : check_for_image(why);
    if (!error)
        error = av_cm_pause_process(seconds, is_with_peers, why);
    if (error)
        return error;
    av_monitor_withdraw();
    av_counters_withdraw();
    control.is_paused = true;
    return 0;
}

static int resume_process(uint32_t flags, char *text, struct av_reason *why)
{
    if (!control.is_paused)
        return 0;
    const char *interface = strsep(&text, "\n");
    const int error = av_cm_resume_process(av_choose_backends,
                                           flags & AV_CONTROL_HAS_INTERFACE ? interface : NULL,
                                           flags & AV_CONTROL_HAS_BACKEND ? text : NULL, why);
    if (error) {
        av_counters_withdraw();
        return error;
    }
    av_monitor_return();
    control.is_paused = false;
    return 0;
}

static int obey(struct av_control_head head, char *text, char **answer, struct av_reason *why)
{
    switch (head.kind) {
    case AV_CONTROL_PAUSE:
        return pause_process(head.number, head.flags, why);
    case AV_CONTROL_RESUME:
        return resume_process(head.flags, text, why);
    case AV_CONTROL_WHEREABOUTS:
        return av_whereabouts_own(answer) == 0 ? 0 : av_fail(why, ENOMEM, "out of memory");
    case AV_CONTROL_EXPECT:
        return av_whereabouts_expect(text, why);
    default:
        return av_fail(why, ENOSYS, "the job's anyverbs has no command %u", head.kind);
    }
}

/* A keeper that has stopped waiting may have sent a last command, so a failed answer ends nothing.
 */
static void serve(void)
{
    struct av_control_head head;
    for (char *text; av_control_receive(control.fd, &head, &text) == 0; free(text)) {
        struct av_reason why;
        char *answer = NULL;
        head.number = (uint32_t)-obey(head, text, &answer, &why);
        (void)av_control_send(control.fd, head, head.number ? why.text : answer);
        free(answer);
    }
}

/* Anybody can take an abstract name. */
static bool reach_keeper(void)
{
    struct sockaddr_un address;
    struct ucred keeper;
    const socklen_t bytes = av_control_address(&address, control.name, "thread-self");
    av_process_lock();
    control.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    av_process_unlock();
    return control.fd >= 0 && connect(control.fd, (const struct sockaddr *)&address, bytes) == 0 &&
           getsockopt(control.fd, SOL_SOCKET, SO_PEERCRED, &keeper, &(socklen_t){sizeof keeper}) ==
               0 &&
           (keeper.uid == geteuid() || keeper.uid == 0);
}

static void *run(void *unused)
{
    for (av_time nap = AV_MILLISECOND;; nap *= 2) {
        if (reach_keeper()) {
            serve();
            nap = AV_MILLISECOND;
        }
        av_process_lock();
        av_close(&control.fd);
        av_process_unlock();
        nap = AV_MIN(nap, control.is_paused ? LONGEST_NAP_IF_PAUSED : LONGEST_NAP);
        const struct timespec time = av_timespec(nap);
        (void)nanosleep(&time, NULL);
    }
    return unused;
}

/* It gets a thread when it first uses the device. Until then it must hold nothing that CRIU can't
 * dump. */
static void forget_in_child(struct av_fork_hook *hook)
{
    (void)hook;
    av_close(&control.fd);
    av_counters_withdraw();
    control.has_looked = control.is_paused = false;
}

static void start(const char *name)
{
    pthread_t thread;
    (void)snprintf(control.name, sizeof control.name, "%s", name);
    if (!control.fork_hook.in_child) {
        control.fork_hook.in_child = forget_in_child;
        av_fork_hook_add(&control.fork_hook);
    }
    av_monitor_note_clock();
    const int error = av_thread_start(&thread, AV_CONTROL_THREAD, run, NULL);
    if (error)
        av_warn("can't start a thread, so this process can't be moved: %s",
                av_error_format(-error).text);
    else
        pthread_detach(thread);
}

void av_control_start(void)
{
    if (control.has_looked || atomic_exchange(&control.has_looked, true))
        return;
    const char *name = av_setting_text(AV_CONTROL_VARIABLE);
    if (!name)
        return;
    av_process_lock();
    start(name);
    av_process_unlock();
}
