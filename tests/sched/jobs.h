/* Jobs under a keeper, for the tests of the keeper itself. */
#ifndef TEST_SCHED_JOBS_H
#define TEST_SCHED_JOBS_H

#include "sched/keeper/family.h"
#include "support/check.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct keeper_why why;
static char scratch[256];

#define CHECK_DONE(call) ((call) == 0 ? (void)0 : FAIL("%s: %s", #call, why.text))
#define CHECK_SAYS(text, part) \
    (strstr(text, part) ? (void)0 : FAIL("'%s' doesn't say '%s'", text, part))

struct job {
    char folder[512];
    struct keeper *keeper;
};

static inline void open_scratch(void)
{
    (void)snprintf(scratch, sizeof scratch, "%s/keeper-XXXXXX",
                   getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    CHECK_MADE(mkdtemp(scratch));
}

static inline struct job new_job(void)
{
    static unsigned count;
    struct job job = {0};
    (void)snprintf(job.folder, sizeof job.folder, "%s/job%u", scratch, count++);
    return job;
}

/* The script runs in the scratch folder. */
static inline void start_in(struct job *job, const char *script, uint64_t output_limit)
{
    char *argv[] = {"/bin/sh", "-c", (char *)script, NULL};
    const struct keeper_job order = {argv, environ, scratch, 027, output_limit};
    CHECK_DONE(keeper_start(job->folder, &order, &job->keeper, &why));
}

static inline struct job start_script(const char *script)
{
    struct job job = new_job();
    start_in(&job, script, 0);
    return job;
}

static inline struct keeper_state state_of(const struct job *job)
{
    struct keeper_state state;
    keeper_read_state(job->keeper, &state);
    return state;
}

/* Only the descriptor wakes it. */
static inline struct keeper_state await_phase(const struct job *job, enum keeper_phase phase)
{
    struct keeper_state state;
    while ((state = state_of(job)).phase != phase) {
        struct pollfd change = {keeper_descriptor(job->keeper), POLLIN, 0};
        if (keeper_is_over(state.phase) || poll(&change, 1, (int)(30000 * test_time_scale())) == 0)
            FAIL("%s is in phase %d, not %d; status %#x", job->folder, state.phase, phase,
                 state.wait_status);
    }
    return state;
}

/* Until the next call. */
static inline const char *file_of(const struct job *job, const char *name)
{
    static char *text;
    char *path = format_text("%s/%s", job->folder, name);
    free(text);
    text = keeper_read_file(AT_FDCWD, path, NULL);
    CHECK_MADE(text);
    free(path);
    return text;
}

static inline void await_output(const struct job *job, const char *part)
{
    WAIT_WHILE(!keeper_is_over(state_of(job).phase) && !strstr(file_of(job, KEEPER_STDOUT), part))
    test_sleep_ms(2);
    CHECK_SAYS(file_of(job, KEEPER_STDOUT), part);
}

static inline pid_t command_of(const struct job *job)
{
    struct family family;
    CHECK_EQ(keeper_processes(job->folder, &family.pids, &family.count), 0);
    CHECK_GE(family.count, 1);
    const pid_t pid = family.pids[0];
    free(family.pids);
    return pid;
}

static inline void touch(const char *name)
{
    char *path = format_text("%s/%s", scratch, name);
    CHECK_SYS(close(CHECK_SYS(creat(path, 0600))));
    free(path);
}

static inline void await_success(struct job *job)
{
    if (await_phase(job, KEEPER_ENDED).wait_status != 0)
        FAIL("the job failed with %#x: %s", state_of(job).wait_status, file_of(job, KEEPER_STDERR));
}

/* A keeper that was killed may still hold its lock. */
static inline void forget(struct job *job)
{
    int error;
    keeper_detach(job->keeper);
    WAIT_WHILE((error = keeper_remove(job->folder)) == -EBUSY)
    continue;
    CHECK_EQ(error, 0);
}

static inline void kill_job(struct job *job)
{
    CHECK_EQ(keeper_signal(job->keeper, SIGKILL), 0);
    CHECK_EQ(await_phase(job, KEEPER_ENDED).wait_status, SIGKILL);
    forget(job);
}

#endif
