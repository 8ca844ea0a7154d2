/* The keeper's second thread: it serves calls one by one, and takes the job from phase to phase. */
#include "sched/keeper/family.h"
#include "sched/keeper/ghost.h"
#include "sched/keeper/keep.h"
#include "sched/keeper/members.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    LONGEST_PAUSE_SECONDS = 7 * 24 * 3600, /* the library's */
    SECONDS_TO_CALL = 30,
};

static struct {
    enum keeper_phase phase;
    bool is_suspended;
    bool is_stopped;
    size_t paused_members;
    struct keeper_why obstacle; /* to an image of the suspended job, or "" */
    struct site site;
    char *expected;  /* whereabouts that came while it was stopped */
    int64_t acts_at; /* when a pause ends or a resume is tried again; 0 for never */
} job;

static void enter(enum keeper_phase phase, uint32_t seconds)
{
    job.phase = phase;
    job.acts_at = seconds ? keeper_milliseconds() + (int64_t)seconds * 1000 : 0;
    keep_enter(phase, job.is_suspended);
}

/* Peers of a job that can't pause spend their retries, as they would on hardware. */
static void suspend(void)
{
    struct keeper_why why;
    const struct record record = keep_record();
    /* Once they are stopped, they can't be asked whether they may be moved. */
    int error =
        members_pause(LONGEST_PAUSE_SECONDS, AV_CONTROL_WITH_PEERS, &job.paused_members, &why);
    job.obstacle = error == -EOPNOTSUPP ? why : (struct keeper_why){""};
    if (error == -EOPNOTSUPP)
        error = members_pause(LONGEST_PAUSE_SECONDS, AV_CONTROL_WITH_PEERS | AV_CONTROL_STAYS,
                              &job.paused_members, &why);
    if (!error)
        members_dismiss();
    family_stop(&record);
    job.is_suspended = job.is_stopped = true;
    enter(KEEPER_SUSPENDED, 0);
}

static int resume_connections(struct keeper_why *why)
{
    const int error = job.paused_members > 0 ? members_resume(&job.site, why) : 0;
    if (error)
        return error;
    struct keeper_why unused;
    if (job.expected)
        (void)members_expect(job.expected, &unused);
    free(job.expected);
    job.expected = NULL;
    job.paused_members = 0;
    return 0;
}

static int go_on(struct keeper_why *why)
{
    const struct record record = keep_record();
    const pid_t warden = family_warden(&record);
    const bool stays_suspended = job.is_suspended && keep.wants_suspension;
    job.is_suspended = stays_suspended;
    /* On record before anything runs. */
    if (job.is_stopped)
        enter(stays_suspended ? KEEPER_SUSPENDED : KEEPER_PAUSED, 0);
    if (warden > 0)
        (void)kill(warden, SIGCONT);
    if (stays_suspended)
        return 0;
    (void)members_invite(why);
    if (job.is_stopped)
        family_signal(&record, SIGCONT);
    job.is_stopped = false;
    const int error = resume_connections(why);
    enter(error ? KEEPER_PAUSED : KEEPER_RUNNING, error ? 1 : 0);
    return error;
}

static int refuse_phase(struct keeper_why *why)
{
    return keeper_fail(why, EBUSY, "the job is stopped for another move");
}

static int check_seconds(uint32_t seconds, struct keeper_why *why)
{
    if (seconds > 0 && seconds <= LONGEST_PAUSE_SECONDS)
        return 0;
    return keeper_fail(why, EINVAL, "a pause can last from 1 to %d seconds, not %" PRIu32,
                       LONGEST_PAUSE_SECONDS, seconds);
}

static int pause_job(uint32_t seconds, uint32_t flags, struct keeper_why *why)
{
    int error = check_seconds(seconds, why);
    if (error)
        return error;
    if (job.phase == KEEPER_SUSPENDED && *job.obstacle.text)
        return keeper_fail(why, EOPNOTSUPP, "%s", job.obstacle.text);
    if (job.phase == KEEPER_SUSPENDED)
        return members_expected() == job.paused_members
                   ? 0
                   : keeper_fail(why, EBUSY,
                                 "the job's connections could not be paused when it was "
                                 "suspended; resume it first");
    if (job.phase > KEEPER_PAUSED)
        return refuse_phase(why);
    /* Also one that is PAUSED: it may be trying to resume, and some of its processes may have. */
    error = members_pause(seconds, flags & AV_CONTROL_WITH_PEERS, &job.paused_members, why);
    if (!error)
        enter(KEEPER_PAUSED, seconds);
    return error;
}

static int dump(int image, const char *label, uint32_t seconds, char **answer,
                struct keeper_why *why)
{
    struct keeper_why unused;
    if (job.phase > KEEPER_PAUSED)
        return refuse_phase(why);
    int error = 0;
    if (!keep_record().state.is_movable)
        error = keeper_fail(why, ENOTSUP,
                            "the job can't be dumped: it was started where CRIU can't work");
    else if (job.phase != KEEPER_PAUSED)
        error = pause_job(seconds, 0, why);
    struct image_writer writer;
    if (!error) {
        enter(KEEPER_DUMPING, 0);
        members_dismiss();
        job.is_stopped = true;
        image_writer_open(&writer, image, seconds);
        error = ghost_export(&writer, label, job.paused_members, why);
        /* From its last byte on, the image may be running elsewhere. */
        if (!error) {
            enter(KEEPER_DUMPED, 0);
            error = image_write_end(&writer, why);
        }
        image_writer_close(&writer);
    }
    if (!error)
        *answer = format_text("%" PRIu64, writer.bytes);
    else if (job.phase != KEEPER_RUNNING)
        (void)go_on(&unused);
    return error;
}

static int restore(int image, uint32_t seconds, char **label, struct keeper_why *why)
{
    if (job.phase != KEEPER_RESTORING)
        return keeper_fail(why, EEXIST, "the folder has a job already");
    const int error = ghost_import(image, seconds, label, &job.is_suspended, why);
    if (error)
        return error;
    keep.wants_suspension = job.is_suspended;
    job.is_stopped = true;
    job.paused_members = members_expected();
    enter(KEEPER_RESTORED, 0);
    return 0;
}

static int go_on_at(uint32_t flags, const char *text, struct keeper_why *why)
{
    if (job.phase == KEEPER_RESTORING)
        return refuse_phase(why);
    if (job.phase == KEEPER_RUNNING || job.phase == KEEPER_SUSPENDED)
        return 0;
    job.site.flags = flags;
    (void)snprintf(job.site.text, sizeof job.site.text, "%s", text);
    return go_on(why);
}

static int retire(struct keeper_why *why)
{
    if (job.phase < KEEPER_DUMPED)
        return keeper_fail(why, EBUSY, "the job is no dumped original, and no clone that waits");
    job.phase = KEEPER_RETIRED;
    return 0;
}

static int expect(const char *whereabouts, struct keeper_why *why)
{
    if (!job.is_stopped && job.paused_members == 0)
        return members_expect(whereabouts, why);
    char *all = format_text("%s\n%s", job.expected ? job.expected : "", whereabouts);
    free(job.expected);
    job.expected = all;
    return 0;
}

static int obey(int caller, struct av_control_head call, const char *text, char **answer,
                struct keeper_why *why)
{
    switch (call.kind) {
    case AV_CONTROL_PAUSE:
        return pause_job(call.number, call.flags, why);
    case AV_CONTROL_RESUME:
        return go_on_at(call.flags, text, why);
    case AV_CONTROL_WHEREABOUTS:
        return job.is_stopped ? 0 : members_whereabouts(answer, why);
    case AV_CONTROL_EXPECT:
        return expect(text, why);
    case CALL_RETIRE:
        return retire(why);
    case CALL_DUMP:
    case CALL_RESTORE:
        break;
    default:
        return keeper_fail(why, ENOSYS, "the job's keeper is of an older release");
    }
    int image = receive_descriptor(caller);
    int error = image < 0 ? keeper_fail(why, -image, "the keeper got no descriptor")
                          : check_seconds(call.number, why);
    if (!error)
        error = call.kind == CALL_DUMP ? dump(image, text, call.number, answer, why)
                                       : restore(image, call.number, answer, why);
    keeper_close(&image);
    return error;
}

static void serve_call(void)
{
    const struct timeval patience = {.tv_sec = SECONDS_TO_CALL};
    struct av_control_head head;
    char *text = NULL;
    char *answer = NULL;
    int caller = accept4(FD_CALLS, NULL, NULL, SOCK_CLOEXEC);
    (void)setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    (void)setsockopt(caller, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (caller >= 0 && av_control_receive(caller, &head, &text) == 0) {
        struct keeper_why why = {""};
        head.number = (uint32_t)-obey(caller, head, text, &answer, &why);
        (void)av_control_send(caller, head, head.number ? why.text : answer);
        if (head.kind == CALL_RESTORE && job.phase == KEEPER_RESTORING)
            job.phase = KEEPER_RETIRED;
    }
    free(answer);
    free(text);
    keeper_close(&caller);
}

/* A wish that comes during a move waits for its end. */
static void act_unasked(void)
{
    struct keeper_why unused;
    const bool is_due = job.acts_at && keeper_milliseconds() >= job.acts_at;
    if (is_due && job.phase == KEEPER_RESTORING)
        job.phase = KEEPER_RETIRED;
    else if (is_due || (job.phase == KEEPER_SUSPENDED && !keep.wants_suspension))
        (void)go_on(&unused);
    if (job.phase == KEEPER_RUNNING && keep.wants_suspension)
        suspend();
}

static int milliseconds_to_wait(void)
{
    const int64_t left = job.acts_at - keeper_milliseconds();
    return job.acts_at == 0 ? -1 : left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

void *steward_run(void *unused)
{
    struct keeper_why why;
    (void)pthread_detach(pthread_self());
    job.phase = keep_record().state.phase;
    if (job.phase == KEEPER_RESTORING)
        job.acts_at = keeper_milliseconds() + SECONDS_TO_CALL * 1000;
    else
        (void)members_invite(&why);
    /* So that it isn't started again after a crash of the host. The job need not wait for this. */
    (void)fdatasync(FD_RECORD);
    (void)fsync(FD_FOLDER);
    while (job.phase != KEEPER_RETIRED) {
        struct pollfd news[] = {{FD_CALLS, POLLIN, 0},
                                {members_descriptor(), POLLIN, 0},
                                {keep.stewards_bell, POLLIN, 0}};
        eventfd_t rings;
        (void)poll(news, COUNT(news), milliseconds_to_wait());
        (void)eventfd_read(keep.stewards_bell, &rings);
        members_tend();
        if (news[0].revents)
            serve_call();
        if (job.phase != KEEPER_RETIRED)
            act_unasked();
    }
    keep_retire();
    return unused;
}
