/* What nodes tell each other, and clients, of a job. */
#ifndef AV_SCHED_AGENT_RECORD_H
#define AV_SCHED_AGENT_RECORD_H

#include "sched/mesh/fields.h"
#include "sched/mesh/mesh.h"

enum {
    JOB_ID_SIZE = 32,
    JOB_TEXT_SIZE = 512,
};

/* These numbers travel. */
enum job_state {
    JOB_STARTING,
    JOB_RUNNING,
    JOB_SUSPENDED,
    JOB_MOVING, /* in a move or a checkpoint */
    /* The rest are final. */
    JOB_DONE,
    JOB_CANCELLED,
    JOB_CHECKPOINTED, /* by `checkpoint --stop` */
    JOB_LOST,
    JOB_STATE_COUNT,
};

struct job_record {
    char id[JOB_ID_SIZE];
    char home[MESH_NODE_SIZE]; /* made the id, and is told of every change */
    char node[MESH_NODE_SIZE];
    /* Of two records, that of the higher epoch holds, and then that of the higher serial. */
    uint32_t epoch;  /* grows whenever the job goes to a node */
    uint32_t serial; /* grows with each change on that node */
    uint32_t moves;
    enum job_state state;
    uint32_t pid;
    uint8_t exit_status;            /* as a shell has it */
    uint64_t submitted;             /* calendar time */
    char command[JOB_TEXT_SIZE];    /* for people; a long one is cut */
    char last_error[JOB_TEXT_SIZE]; /* why the last move failed, or "" */
};

static inline bool job_is_over(const struct job_record *record)
{
    return record->state >= JOB_DONE;
}

bool is_job_id(const char *text);
/* Whether `one` replaces `other`. */
bool is_later_record(const struct job_record *one, const struct job_record *other);
const char *job_state_name(enum job_state state);

void put_record(struct field_writer *writer, const struct job_record *record);
/* Sets `is_bad` unless every field is sound. */
void take_record(struct field_reader *reader, struct job_record *record);

/* An id begins with a digest of its home's address, which leads to the job with no search. */
void make_job_id(char id[JOB_ID_SIZE], const char *home, uint64_t number);
bool may_be_home_of(const char *node, const char *id);

#endif
