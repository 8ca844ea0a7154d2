#include "sched/agent/jobs.h"

#include "sched/agent/members.h"
#include "sched/keeper/keeper.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <stdlib.h>
#include <string.h>

#define KEY_PREFIX "job/"
#define KEEPING_TIME (7 * DAY)

enum {
    MOST_CLOSED_JOBS = 10000,
    MOST_FORGOTTEN_AT_ONCE = 8,
};

static struct words key_of(const struct job_record *record)
{
    return say(KEY_PREFIX "%s", record->id);
}

struct job *find_job(const struct agent *agent, const char *id)
{
    return catalog_find(&agent->jobs, id);
}

static struct job *enter(struct agent *agent, const struct job_facts *facts)
{
    struct job *job = find_job(agent, facts->record.id);
    if (!job) {
        job = allocate(1, sizeof *job);
        job->facts.record = facts->record;
        catalog_add(&agent->jobs, job);
    }
    if (strcmp(job->facts.folder, facts->folder) != 0) {
        free(job->path);
        job->path =
            facts->folder[0] ? format_text("%s/jobs/%s", agent->folder, facts->folder) : NULL;
    }
    job->facts = *facts;
    return job;
}

static int write_facts(struct agent *agent, const struct job_facts *facts)
{
    struct field_writer fields = {0};
    put_record(&fields, &facts->record);
    put_text(&fields, facts->folder);
    put_u64(&fields, facts->boot);
    put_u64(&fields, facts->changed);
    put_u64(&fields, facts->dropped_bytes);
    put_u64(&fields, facts->first_asked);
    put_u8(&fields, facts->is_cancelled);
    put_u8(&fields, facts->owes_report);
    put_u8(&fields, facts->is_news_to_home);
    const int error = journal_put(agent->journal, key_of(&facts->record).text, &fields);
    free(fields.bytes);
    return error;
}

static void load(void *context, const char *key, struct field_reader *value)
{
    struct agent *agent = context;
    struct job_facts facts;
    take_record(value, &facts.record);
    take_text_into(value, facts.folder, sizeof facts.folder);
    facts.boot = take_u64(value);
    facts.changed = take_u64(value);
    facts.dropped_bytes = take_u64(value);
    facts.first_asked = take_u64(value);
    facts.is_cancelled = take_u8(value);
    facts.owes_report = take_u8(value);
    facts.is_news_to_home = take_u8(value);
    if (value->is_bad)
        die(EXIT_OWN_ERROR, "%s/journal: the entry %s is malformed", agent->folder, key);
    enter(agent, &facts);
}

void jobs_open(struct agent *agent)
{
    journal_each(agent->journal, KEY_PREFIX, load, agent);
}

int commit_job(struct agent *agent, const struct job_facts *facts)
{
    struct job_facts dated = *facts;
    dated.changed = av_calendar_time();
    int error = write_facts(agent, &dated);
    if (error)
        return error;
    error = journal_sync(agent->journal);
    const struct job *job = find_job(agent, facts->record.id);
    if (!error)
        enter(agent, &dated);
    else if (job)
        write_facts(agent, &job->facts);
    else
        journal_erase(agent->journal, key_of(&facts->record).text);
    return error;
}

void save_job(struct agent *agent, struct job *job)
{
    job->facts.changed = av_calendar_time();
    const int error = write_facts(agent, &job->facts);
    if (error)
        remark("can't record job %s in %s: %s", job->facts.record.id, agent->folder,
               strerror(-error));
}

void drop_job(struct agent *agent, struct job *job)
{
    journal_erase(agent->journal, key_of(&job->facts.record).text);
    free(job->path);
    catalog_drop(&agent->jobs, job);
}

void agent_learn_job(struct agent *agent, const struct job_record *record)
{
    const struct job *job = find_job(agent, record->id);
    /* Nobody knows better than this node what is here. */
    if (strcmp(record->node, own_address(agent)) == 0 ||
        (job && (job->keeper || job->is_held || !is_later_record(record, &job->facts.record))))
        return;
    struct job_facts facts = {.record = *record};
    if (job) {
        facts.is_cancelled = job->facts.is_cancelled && !job->path && !job_is_over(record);
        facts.owes_report = job->facts.owes_report;
        facts.is_news_to_home = job->facts.is_news_to_home;
        if (job->path)
            discard_folder(agent, job->path);
    }
    save_job(agent, enter(agent, &facts));
}

static void remove_folder(void *path)
{
    keeper_remove(path);
}

void discard_folder(struct agent *agent, const char *path)
{
    agent_run_aside(agent, remove_folder, free, format_text("%s", path));
}

static bool is_open(const struct agent *agent, const struct job *job)
{
    const struct job_record *record = &job->facts.record;
    return !job_is_over(record) && (job->path || (strcmp(record->home, own_address(agent)) == 0 &&
                                                  catalog_find(&agent->members, record->node)));
}

size_t count_open_jobs(const struct agent *agent)
{
    size_t count = 0;
    for (size_t i = 0; i < agent->jobs.count; i++)
        count += is_open(agent, agent->jobs.items[i]);
    return count;
}

/* Returns whether there was one to forget. */
static bool forget_oldest(struct agent *agent)
{
    struct job *oldest = NULL;
    size_t closed = 0;
    for (size_t i = 0; i < agent->jobs.count; i++) {
        struct job *job = agent->jobs.items[i];
        if (is_open(agent, job) || job->is_held || job->facts.is_news_to_home)
            continue;
        closed++;
        if (!oldest || job->facts.changed < oldest->facts.changed)
            oldest = job;
    }
    if (!oldest ||
        (closed <= MOST_CLOSED_JOBS && oldest->facts.changed + KEEPING_TIME > av_calendar_time()))
        return false;
    if (oldest->path)
        discard_folder(agent, oldest->path);
    drop_job(agent, oldest);
    return true;
}

void jobs_tick(struct agent *agent)
{
    for (int i = 0; i < MOST_FORGOTTEN_AT_ONCE && forget_oldest(agent); i++)
        continue;
}

const struct job_record *agent_job(const struct agent *agent, const char *id)
{
    const struct job *job = find_job(agent, id);
    return job ? &job->facts.record : NULL;
}

const char *agent_job_folder(const struct agent *agent, const char *id)
{
    const struct job *job = find_job(agent, id);
    return job ? job->path : NULL;
}

/* Numbers follow the clock, so that they are new even if the state folder is. */
void agent_name_job(struct agent *agent, struct job_record *record)
{
    record->submitted = av_calendar_time();
    memcpy(record->home, agent->self->card.address, sizeof record->home);
    if (agent->last_job_number < record->submitted / AV_MILLISECOND)
        agent->last_job_number = record->submitted / AV_MILLISECOND;
    do
        make_job_id(record->id, record->home, ++agent->last_job_number);
    while (find_job(agent, record->id));
}

char *agent_new_folder(struct agent *agent, const char *id)
{
    return format_text("%s/jobs/%s.%016llx", agent->folder, id, (unsigned long long)av_random());
}
