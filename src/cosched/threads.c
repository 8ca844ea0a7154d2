#include "cosched/threads.h"

#include "cosched/files.h"
#include "cosched/weight.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <stdlib.h>
#include <string.h>

#define EXITING_FLAG 4UL /* the kernel's PF_EXITING, which a zombie keeps */

/* As proc(5) numbers them. */
enum {
    STATE_FIELD = 3,
    FLAGS_FIELD = 9,
    NICE_FIELD = 19,
    POLICY_FIELD = 41,
};

/* The second field is the thread's name in brackets, which may hold spaces and brackets. */
static const char *find_field(const char *stat, int field)
{
    const char *before = strrchr(stat, ')');
    for (int passed = STATE_FIELD; before && passed <= field; passed++)
        before = strchr(before + 1, ' ');
    return before ? before + 1 : NULL;
}

int thread_parse(const char *stat, struct thread *thread)
{
    const char *policy_text = find_field(stat, POLICY_FIELD);
    if (!policy_text)
        return -EINVAL;
    const int nice = (int)strtol(find_field(stat, NICE_FIELD), NULL, 10);
    const int policy = (int)strtol(policy_text, NULL, 10);
    *thread = (struct thread){
        .is_busy = *find_field(stat, STATE_FIELD) == 'R',
        .has_ended = strtoul(find_field(stat, FLAGS_FIELD), NULL, 10) & EXITING_FLAG,
        .is_real_time = policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE,
        .weight = weight_of_thread(policy, nice),
    };
    return 0;
}

int thread_read(pid_t id, struct thread *thread)
{
    char path[64];
    char stat[2048];
    /* /proc/TID/stat would add up all threads of its process. */
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", id, id);
    const int result = files_read(AT_FDCWD, path, stat, sizeof stat);
    return result ? result : thread_parse(stat, thread);
}
