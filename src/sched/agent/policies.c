/* A generation is 0 for the default, a time in microseconds for --policy, and one in nanoseconds
 * for `sched policy`. So a node that starts late never undoes a swap. */
#include "sched/agent/policies.h"

#include "sched/agent/clients.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY "policy"

struct trial {
    struct agent *agent;
    struct client *client; /* or NULL */
    uint64_t generation;   /* 0 to check it only */
    char *origin, *text;
    struct policy *policy;
    char why[POLICY_WHY_SIZE];
};

static int save(struct agent *agent, uint64_t generation, const char *text)
{
    struct field_writer fields = {0};
    put_u64(&fields, generation);
    put_text(&fields, text);
    const int error = journal_put(agent->journal, KEY, &fields);
    free(fields.bytes);
    return error ? error : journal_sync(agent->journal);
}

/* Takes the policy, and puts it in force if its generation is the higher. */
static bool try_policy(struct agent *agent, struct policy *policy, uint64_t generation,
                       char why[POLICY_WHY_SIZE])
{
    if (!policy || !engine_prepare(agent->engine, policy, why))
        return false;
    const bool is_later = generation > agent->policy_generation;
    const int error = is_later ? save(agent, generation, policy_text(policy)) : 0;
    if (error)
        snprintf(why, POLICY_WHY_SIZE, "can't write to %s: %s", agent->folder, strerror(-error));
    if (error || !is_later) {
        engine_abort(agent->engine);
        return !error;
    }
    if (strcmp(policy_text(policy), policy_text(engine_policy(agent->engine))) != 0)
        remark("the policy is now %s", policy_name(policy));
    engine_commit(agent->engine, av_clock());
    agent->policy_generation = generation;
    return true;
}

static void report_unusable(const struct agent *agent, const char *why)
{
    remark("the policy stays %s here: %s", policy_name(engine_policy(agent->engine)), why);
}

void policies_open(struct agent *agent, struct policy *first)
{
    char why[POLICY_WHY_SIZE];
    struct field_reader saved = journal_get(agent->journal, KEY);
    const uint64_t generation = take_u64(&saved);
    const char *text = take_text(&saved, MOST_POLICY_BYTES + 1);
    if (!saved.is_bad &&
        !try_policy(agent, policy_load(text, "the saved policy", why), generation, why))
        report_unusable(agent, why);

    const uint64_t now = av_calendar_time() / AV_MICROSECOND;
    if (first && agent->policy_generation > now)
        remark("--policy yields to the one that `anyverbs sched policy` has set");
    if (first && !try_policy(agent, first, now, why))
        die(EXIT_OWN_ERROR, "%s", why);
}

uint64_t policies_latest_generation(const struct agent *agent)
{
    return agent->offered_generation > agent->policy_generation ? agent->offered_generation
                                                                : agent->policy_generation;
}

static void load(void *task)
{
    struct trial *trial = task;
    trial->policy = policy_load(trial->text, trial->origin, trial->why);
}

static void finish(void *task)
{
    struct trial *trial = task;
    const bool is_sound = try_policy(trial->agent, trial->policy, trial->generation, trial->why);
    if (trial->client && is_sound) {
        struct field_writer fields = {0};
        put_u64(&fields, trial->agent->policy_generation);
        client_reply(trial->client, VERDICT_DONE, &fields);
    } else if (trial->client) {
        client_refuse(trial->client, "%s", trial->why);
    } else if (!is_sound) {
        report_unusable(trial->agent, trial->why);
    }
    free(trial->origin);
    free(trial->text);
    free(trial);
}

static void begin(struct agent *agent, struct client *client, uint64_t generation,
                  const char *origin, const char *text)
{
    struct trial *trial = allocate(1, sizeof *trial);
    *trial = (struct trial){.agent = agent,
                            .client = client,
                            .generation = generation,
                            .origin = format_text("%s", origin),
                            .text = format_text("%s", text)};
    agent_run_aside(agent, load, finish, trial);
}

void policies_offer(struct agent *agent, uint64_t generation, const char *text)
{
    if (generation <= policies_latest_generation(agent))
        return;
    agent->offered_generation = generation;
    begin(agent, NULL, generation, "the other nodes' policy", text);
}

void serve_get_policy(struct client *client, struct field_reader *request)
{
    (void)request;
    const struct policy *policy = engine_policy(client->agent->engine);
    struct field_writer fields = {0};
    put_text(&fields, policy_name(policy));
    put_text(&fields, policy_text(policy));
    client_reply(client, VERDICT_DONE, &fields);
}

static void serve_trial(struct client *client, struct field_reader *request, bool is_meant)
{
    const char *origin = take_text(request, PATH_MAX);
    const char *text = take_text(request, MOST_POLICY_BYTES + 1);
    const uint64_t generation = is_meant ? take_u64(request) : 0;
    if (!client_is_garbled(client, request))
        begin(client->agent, client, generation, origin, text);
}

void serve_check_policy(struct client *client, struct field_reader *request)
{
    serve_trial(client, request, false);
}

void serve_set_policy(struct client *client, struct field_reader *request)
{
    serve_trial(client, request, true);
}
