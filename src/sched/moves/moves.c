#include "core/system.h"
#include "sched/moves/deal.h"
#include "sched/moves/part.h"
#include "sched/policy/sensors/allowance.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

struct moves *moves_open(struct agent *agent)
{
    struct moves *const moves = allocate(1, sizeof *moves);
    moves->agent = agent;
    moves->last_number = mesh_incarnation(agent_mesh(agent));
    turns_open(&moves->turns);
    deals_recover(moves);
    parts_recover(moves);
    forwarding_recover(moves);
    return moves;
}

/* What is under way is in the journal, for the next agent. */
void moves_close(struct moves *moves)
{
    if (moves && turns_close(&moves->turns))
        free(moves);
}

int moves_fd(const struct moves *moves)
{
    return moves->turns.bell;
}

void moves_work(struct moves *moves)
{
    turns_lend(&moves->turns);
}

const char *moves_self(const struct moves *moves)
{
    return mesh_self(agent_mesh(moves->agent));
}

int moves_note(struct moves *moves, const char *prefix, const char *name,
               struct field_writer *value)
{
    char key[JOURNAL_KEY_SIZE];
    snprintf(key, sizeof key, "%s%s", prefix, name);
    if (!value)
        return journal_erase(agent_journal(moves->agent), key);
    const int error = journal_put(agent_journal(moves->agent), key, value);
    free(value->bytes);
    *value = (struct field_writer){0};
    return error;
}

bool is_known_entry(const char *key, struct field_reader *value)
{
    const uint16_t version = take_u16(value);
    if (version != JOURNAL_VERSION)
        remark("the journal's entry %s is of version %u, and is left as it is", key, version);
    return version == JOURNAL_VERSION;
}

char *kept_checkpoint(struct moves *moves, const char *id)
{
    char *const folder = agent_new_folder(moves->agent, id);
    char *const path = format_text("%s/%s.ckpt", dirname(folder), id);
    free(folder);
    return path;
}

bool can_move_here(struct task *task, struct keeper_why *why)
{
    const av_time deadline = av_clock() + STEP_LIMIT;
    int error = 0;
    while ((error = keeper_can_move(why)) == -EINPROGRESS && av_clock() < deadline)
        task_sleep(task, 20 * AV_MILLISECOND);
    return !error;
}

/* Not the policy's figure: it need have none. Zeroes if it can't be told. */
static struct anyverbs_memory read_memory(void)
{
    int root = open("/", O_PATH | O_CLOEXEC);
    const struct anyverbs_memory memory = allowance_read(root).memory;
    av_close(&root);
    return memory;
}

static void serve_check(struct request *request)
{
    const uint64_t bytes = take_u64(&request->arguments);
    if (!request_is_sound(request))
        return;
    struct keeper_why why;
    if (!can_move_here(request->task, &why)) {
        request_refuse(request, "%s", why.text);
        return;
    }
    const struct anyverbs_memory memory = read_memory();
    if (memory.total > 0 && memory.available < bytes)
        request_refuse(request, "it has %s of memory free, and %s are needed",
                       say_bytes((double)memory.available).text, say_bytes((double)bytes).text);
    else
        request_grant(request, NULL);
}

static void serve_slowly(void *subject)
{
    struct request *const request = subject;
    if (request->verb == VERB_CHECK)
        serve_check(request);
    else if (request->verb == VERB_READ)
        serve_read(request);
    else if (request->verb >= VERB_LOCATE && request->verb <= VERB_EXPECT)
        serve_question_about_job(request);
    else
        request_refuse(request, "it knows no request of kind %u", request->verb);
}

void moves_receive(struct moves *moves, const struct mesh_message *message)
{
    struct request *const request = calls_receive(moves, message);
    if (!request)
        return;
    if (request->verb >= VERB_HOLD)
        parts_take_request(request);
    else if (request->verb == VERB_MIGRATE)
        serve_migrate(request);
    else if (request->verb == VERB_IS_WANTED)
        serve_is_wanted(request);
    else
        request->task = task_start(&moves->turns, serve_slowly, request);
}
