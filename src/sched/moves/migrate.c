/* The node that has the job leads its migration. */
#include "core/system.h"
#include "sched/moves/deal.h"
#include "sched/policy/engine.h"
#include "tool/words.h"

#include <stdio.h>
#include <string.h>

static void answer(struct deal *deal, const struct job_record *record, const char *text)
{
    client_answer(deal->client, "%s\n", text);
    if (deal->request) {
        struct field_writer results = {0};
        put_record(&results, record);
        put_text(&results, text);
        request_grant(deal->request, &results);
    }
    deal->client = NULL;
    deal->request = NULL;
}

static bool make_clone(struct deal *deal)
{
    struct member *const original = &deal->members[0];
    struct job_record *const record = &original->record;
    memcpy(record->node, deal->target, sizeof record->node);
    record->epoch++;
    record->moves++;
    record->serial = record->pid = 0;
    record->state = JOB_MOVING;
    *record->last_error = '\0';
    const struct image image = original->image;
    deal_add_member(deal, deal->target, record, true)->image = image;
    return deal_restore(deal);
}

static bool try_to_move(struct deal *deal, av_time *stopped)
{
    if (!deal_hold(deal) || !deal_check(deal, deal->target, deal->bytes))
        return false;
    *stopped = av_clock();
    return deal_pause(deal, false) && deal_dump(deal) && make_clone(deal) && deal_prepare(deal) &&
           deal_decide(deal);
}

static void migrate(struct deal *deal, const char *id, const char *target)
{
    const bool is_managers = !deal->client && !deal->request;
    struct engine_outcome outcome = {.job = id};
    struct keeper_why words;
    av_time stopped = 0;
    const bool is_decided = try_to_move(deal, &stopped);
    if (is_decided)
        deal_carry_out(deal);
    outcome.has_moved = is_decided && !deal->members[1].is_given_up;
    if (outcome.has_moved) {
        /* An outage says nothing of what a move costs. */
        outcome.bytes = *deal->why.text ? 0 : deal->bytes;
        outcome.duration = av_clock() - stopped;
        explain(&words, "moved %s to %s: %s, stopped for %s", id, target,
                say_bytes((double)deal->bytes).text, say_time((double)outcome.duration).text);
        answer(deal, &deal->members[1].record, words.text);
    } else if (is_decided) {
        deal_refuse(deal, "job %s was given up on its way to %s", id, target);
    } else {
        explain(&words, "can't move %s to %s: %s", id, target, deal->why.text);
        deal_abort(deal, words.text);
        deal_refuse(deal, "%s", words.text);
    }
    if (deal->is_held || is_managers)
        engine_move_ended(agent_engine(deal->moves->agent), &outcome, av_clock());
    if (is_decided)
        deal_settle(deal);
}

static void pass_on(struct deal *deal)
{
    struct member *const job = &deal->members[0];
    struct field_writer arguments = {0};
    put_text(&arguments, job->record.id);
    put_text(&arguments, deal->target);
    call_begin(deal->moves, deal->task, &job->call, job->node, VERB_MIGRATE, &arguments);
    if (!call_wait(&job->call, AV_NEVER)) {
        deal_refuse(deal, "%s", job->call.why.text);
        return;
    }
    take_record(&job->call.results, &job->record);
    struct keeper_why words;
    explain(&words, "%s", take_text(&job->call.results, sizeof words.text));
    if (!job->call.results.is_bad)
        agent_learn_job(deal->moves->agent, &job->record);
    answer(deal, &job->record, words.text);
}

static void lead(void *subject)
{
    struct deal *const deal = subject;
    const struct job_record record = deal->members[0].record;
    struct keeper_why target;
    explain(&target, "%s", agent_node_name(deal->moves->agent, deal->target));
    if (strcmp(deal->members[0].node, moves_self(deal->moves)) != 0) {
        pass_on(deal);
    } else if (strcmp(record.node, deal->target) == 0 && !job_is_over(&record) &&
               (deal->client || deal->request)) {
        explain(&target, "%s is on %s already", record.id, target.text);
        answer(deal, &record, target.text);
    } else {
        migrate(deal, record.id, target.text);
    }
    deal_close(deal);
}

/* Only a client's wish is passed on, so none goes round in circles. */
static struct deal *begin(struct moves *moves, bool may_pass_on, const char *id, const char *target)
{
    struct job_record record = {0};
    snprintf(record.id, sizeof record.id, "%s", id);
    const struct job_record *const known = agent_job(moves->agent, id);
    struct deal *const deal = deal_open(moves, lead);
    deal_add_member(deal, known && may_pass_on ? known->node : moves_self(moves),
                    known ? known : &record, false);
    snprintf(deal->target, sizeof deal->target, "%s", target);
    return deal;
}

void moves_migrate(struct moves *moves, struct client *client, const char *id, const char *node)
{
    begin(moves, client != NULL, id, node)->client = client;
}

void serve_migrate(struct request *request)
{
    const char *const id = take_text(&request->arguments, JOB_ID_SIZE);
    char target[MESH_NODE_SIZE];
    take_node(&request->arguments, target);
    if (request_is_sound(request))
        begin(request->moves, false, id, target)->request = request;
}
