/* The jobs that this node knows: those submitted here, those that are or were here, and those that
 * it has been told of. */
#ifndef AV_SCHED_AGENT_JOBS_H
#define AV_SCHED_AGENT_JOBS_H

#include "sched/agent/state.h"

enum {
    FOLDER_NAME_SIZE = 64,
    MOST_OPEN_JOBS = 4096,
};

/* What the journal has of a job. */
struct job_facts {
    struct job_record record;
    char folder[FOLDER_NAME_SIZE]; /* its name, or "" unless the job is here */
    uint64_t boot;                 /* in which it came here */
    uint64_t changed;              /* calendar time */
    uint64_t dropped_bytes;        /* of its output */
    uint64_t first_asked;          /* the incarnation of its node, as known when the start left */
    bool is_cancelled;             /* or, if it is elsewhere, still has to be */
    bool owes_report;
    bool is_news_to_home; /* which may then repeat the start */
};

struct job {
    struct job_facts facts;
    char *path;            /* of the folder, or NULL */
    struct keeper *keeper; /* while it is here, and not over */
    struct watch watch;
    bool is_held, is_movable;
    bool is_being_reported;
    av_time report_due, pursuit_due;
    uint64_t asked_incarnation; /* of its node, at its home or witness */
    av_time kill_due;           /* 0 until it has had SIGTERM */
};

void jobs_open(struct agent *agent);
/* Forgets old ones. */
void jobs_tick(struct agent *agent);

struct job *find_job(const struct agent *agent, const char *id);
/* Those that are not over, and are here or were submitted here. */
size_t count_open_jobs(const struct agent *agent);

/* Gives a job, which may be new, these facts. They hold only if they are on the disk: 0 or a
 * negative errno. */
int commit_job(struct agent *agent, const struct job_facts *facts);
/* For facts that can be found out again. */
void save_job(struct agent *agent, struct job *job);
void drop_job(struct agent *agent, struct job *job);
/* Removes a keeper's folder, in the background. */
void discard_folder(struct agent *agent, const char *path);

#endif
