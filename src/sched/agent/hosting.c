#include "sched/agent/hosting.h"

#include "sched/agent/launch.h"
#include "sched/agent/output.h"
#include "sched/agent/reports.h"
#include "tool/ending.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#define GRACE (5 * AV_SECOND)

static void let_go(struct agent *agent, struct job *job)
{
    if (job->watch.ready)
        av_watch_fd(agent->events, EPOLL_CTL_DEL, job->watch.fd, 0, NULL);
    if (job->keeper)
        keeper_detach(job->keeper);
    job->keeper = NULL;
    job->watch.ready = NULL;
    job->kill_due = 0;
}

static enum job_state state_of(const struct job *job, const struct keeper_state *state)
{
    switch (job->is_held ? KEEPER_DUMPING : state->phase) {
    case KEEPER_RUNNING:
        return JOB_RUNNING;
    case KEEPER_SUSPENDED:
        return JOB_SUSPENDED;
    case KEEPER_ENDED:
        return job->facts.is_cancelled ? JOB_CANCELLED : JOB_DONE;
    case KEEPER_RETIRED:
        return JOB_CHECKPOINTED;
    case KEEPER_LOST:
        return JOB_LOST;
    default:
        return JOB_MOVING;
    }
}

static uint32_t first_process(const struct job *job)
{
    pid_t *pids = NULL;
    size_t count = 0;
    const pid_t pid = keeper_processes(job->path, &pids, &count) == 0 && count > 0 ? pids[0] : 0;
    free(pids);
    return (uint32_t)pid;
}

static void notice(struct agent *agent, struct watch *watch);

static void refresh(struct agent *agent, struct job *job)
{
    struct keeper_state state = {.phase = KEEPER_LOST};
    if (job->keeper)
        keeper_read_state(job->keeper, &state);
    struct job_record *record = &job->facts.record;
    const enum job_state before = record->state;
    const uint32_t pid = record->pid;
    record->state = state_of(job, &state);
    if (!pid && !keeper_is_over(state.phase))
        record->pid = first_process(job);
    if (state.phase == KEEPER_ENDED)
        record->exit_status =
            (uint8_t)(WIFSIGNALED(state.wait_status) ? 128 + WTERMSIG(state.wait_status)
                                                     : WEXITSTATUS(state.wait_status));
    if (record->state == JOB_LOST && before != JOB_LOST)
        snprintf(record->last_error, JOB_TEXT_SIZE,
                 "its keeper was killed, or its host has restarted");
    job->facts.dropped_bytes = state.dropped_bytes;
    job->is_movable = state.is_movable;

    if (job_is_over(record)) {
        let_go(agent, job);
    } else if (keeper_is_over(state.phase) && job->watch.ready) {
        av_watch_fd(agent->events, EPOLL_CTL_DEL, job->watch.fd, 0, NULL);
        job->watch.ready = NULL;
    } else if (!keeper_is_over(state.phase) && !job->watch.ready) {
        job->watch.fd = keeper_descriptor(job->keeper);
        if (av_watch_fd(agent->events, EPOLL_CTL_ADD, job->watch.fd, EPOLLIN, &job->watch) == 0)
            job->watch.ready = notice;
    }
    if (record->state != before || record->pid != pid)
        announce_job(agent, job);
}

static void notice(struct agent *agent, struct watch *watch)
{
    refresh(agent, AV_CONTAINER(watch, struct job, watch));
}

/* False if the keeper can't be reached for now. With none at all, the job is lost. */
static bool attach(struct job *job)
{
    struct keeper_why why;
    const int error = job->keeper ? 0 : keeper_attach(job->path, &job->keeper, &why);
    if (error)
        job->keeper = NULL;
    return !error || error == -ENOENT;
}

static bool is_hosted(const struct job *job)
{
    return job->path && !job_is_over(&job->facts.record);
}

/* It was recorded, but never started. So the next start may. */
static void withdraw(struct agent *agent, struct job *job)
{
    struct job_facts facts = job->facts;
    facts.folder[0] = '\0';
    if (strcmp(facts.record.home, own_address(agent)) != 0)
        drop_job(agent, job);
    else
        commit_job(agent, &facts);
}

void hosting_open(struct agent *agent)
{
    for (size_t i = agent->jobs.count; i-- > 0;) {
        struct job *job = agent->jobs.items[i];
        /* Across a boot, a folder that is missing proves nothing. */
        if (is_hosted(job) && attach(job) && !job->keeper &&
            job->facts.record.state == JOB_STARTING && job->facts.boot == agent->boot)
            withdraw(agent, job);
    }
}

static void press(struct job *job, av_time now)
{
    if (!job->keeper || !job->facts.is_cancelled || job->kill_due > now)
        return;
    keeper_signal(job->keeper, job->kill_due ? SIGKILL : SIGTERM);
    job->kill_due = now + GRACE;
}

void catch_up_with_job(struct agent *agent, struct job *job)
{
    if (is_hosted(job) && (!job->watch.ready || !job->facts.record.pid) && attach(job))
        refresh(agent, job);
}

void hosting_tick(struct agent *agent, av_time now)
{
    for (size_t i = 0; i < agent->jobs.count; i++) {
        catch_up_with_job(agent, agent->jobs.items[i]);
        press(agent->jobs.items[i], now);
    }
}

static struct job *start(struct agent *agent, const struct job_record *record,
                         const struct launch *launch, char why[JOB_TEXT_SIZE])
{
    struct job_facts facts = {.record = *record, .boot = agent->boot};
    facts.is_news_to_home = strcmp(record->home, own_address(agent)) != 0;
    memcpy(facts.folder, record->id, sizeof record->id);
    const int error = commit_job(agent, &facts);
    if (error) {
        snprintf(why, JOB_TEXT_SIZE, "can't write to %s: %s", agent->folder, strerror(-error));
        return NULL;
    }
    struct job *job = find_job(agent, record->id);
    const struct keeper_job order = {launch->words, launch->environment, launch->directory,
                                     launch->umask, 0};
    struct keeper_why failure;
    if (keeper_start(job->path, &order, &job->keeper, &failure) < 0) {
        job->keeper = NULL;
        if (!attach(job))
            return job;
    }
    if (!job->keeper) {
        snprintf(why, JOB_TEXT_SIZE, "%s", failure.text);
        withdraw(agent, job);
        return NULL;
    }
    refresh(agent, job);
    return job;
}

struct job *host_job(struct agent *agent, const struct job_record *record,
                     struct field_reader *launch, char why[JOB_TEXT_SIZE])
{
    struct job *job = find_job(agent, record->id);
    if (job && (job->path || is_later_record(&job->facts.record, record)))
        return job;
    const bool is_full = !job && count_open_jobs(agent) >= MOST_OPEN_JOBS;
    job = NULL;
    struct launch taken = take_launch(launch, agent->device, agent->libraries);
    if (launch->is_bad)
        snprintf(why, JOB_TEXT_SIZE, "its command is malformed");
    else if (is_full)
        snprintf(why, JOB_TEXT_SIZE, "it has %d unfinished jobs, the most", MOST_OPEN_JOBS);
    else
        job = start(agent, record, &taken, why);
    launch_free(&taken);
    return job;
}

void cancel_job(struct agent *agent, struct job *job)
{
    if (!is_hosted(job) || job->is_held || job->facts.is_cancelled)
        return;
    /* A full disk must not keep anybody from ending the job that fills it. */
    job->facts.is_cancelled = true;
    save_job(agent, job);
    press(job, av_clock());
}

void suspend_job(struct job *job, bool is_suspended)
{
    if (!job->keeper || job->is_held || job->facts.is_cancelled)
        return;
    if (is_suspended)
        keeper_suspend(job->keeper);
    else
        keeper_resume(job->keeper);
}

int agent_hold_job(struct agent *agent, const char *id)
{
    struct job *job = find_job(agent, id);
    if (!job || !job->path)
        return -ENOENT;
    if (job_is_over(&job->facts.record))
        return -ESRCH;
    if (job->is_held || job->facts.is_cancelled)
        return -EBUSY;
    job->is_held = true;
    refresh(agent, job);
    return 0;
}

void agent_release_job(struct agent *agent, const char *id, const char *error)
{
    struct job *job = find_job(agent, id);
    if (!job || !job->path)
        return;
    job->is_held = false;
    if (is_hosted(job) && attach(job))
        refresh(agent, job);
    if (error) {
        snprintf(job->facts.record.last_error, JOB_TEXT_SIZE, "%s", error);
        announce_job(agent, job);
    }
}

int agent_hand_over_job(struct agent *agent, const struct job_record *record)
{
    struct job *job = find_job(agent, record->id);
    if (job && job->facts.record.epoch >= record->epoch)
        return 0;
    /* Its new node has the next word. */
    struct job_facts facts = {.record = *record,
                              .owes_report = strcmp(record->home, own_address(agent)) != 0,
                              .is_news_to_home = job && job->facts.is_news_to_home};
    facts.record.state = JOB_MOVING;
    facts.record.serial = facts.record.pid = 0;
    const int error = commit_job(agent, &facts);
    if (!error && job) {
        job->is_held = false;
        let_go(agent, job);
        wake_readers(agent, job->facts.record.id);
    }
    return error;
}

int agent_adopt_job(struct agent *agent, const struct job_record *record, const char *folder)
{
    struct job *job = find_job(agent, record->id);
    if (job && job->facts.record.epoch >= record->epoch)
        return 0;
    struct job_facts facts = {.record = *record,
                              .boot = agent->boot,
                              .is_news_to_home = job && job->facts.is_news_to_home};
    memcpy(facts.record.node, own_address(agent), strlen(own_address(agent)) + 1);
    facts.record.state = JOB_MOVING;
    facts.record.serial = facts.record.pid = 0;
    snprintf(facts.folder, sizeof facts.folder, "%s", basename(folder));
    char *earlier = job && job->path ? format_text("%s", job->path) : NULL;
    const int error = commit_job(agent, &facts);
    if (!error) {
        job = find_job(agent, facts.record.id);
        job->is_held = false;
        let_go(agent, job);
        if (earlier)
            discard_folder(agent, earlier);
        announce_job(agent, job);
        if (attach(job))
            refresh(agent, job);
    }
    free(earlier);
    return error;
}

void agent_cancel_job(struct agent *agent, const char *id)
{
    cancel_job(agent, find_job(agent, id));
}
