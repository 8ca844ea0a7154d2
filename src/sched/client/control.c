/* cancel, suspend and resume. A request may be repeated, and is until the job's state shows it. */
#include "sched/client/commands.h"
#include "sched/client/nodes.h"
#include "sched/client/trail.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <stdlib.h>
#include <unistd.h>

#define PATIENCE (5 * AV_SECOND)

enum {
    FIRST_PAUSE_MICROSECONDS = 1000,
    LONGEST_PAUSE_MICROSECONDS = 200000,
    ROUNDS_BEFORE_REMARK = 25,
};

enum progress {
    UNDER_WAY,
    ACHIEVED,
    FAILED,
};

struct order {
    struct trail trail;
    enum progress progress;
};

/* Returns whether some node has taken note. */
static bool give_up(struct session *session, const struct job_record *record)
{
    const struct nodes nodes = list_nodes(session);
    struct field_writer fields = {0};
    put_text(&fields, record->id);
    put_text(&fields, record->node);
    struct reply *replies = ask_all(session, &nodes, ASK_GIVE_UP, &fields, PATIENCE);
    bool is_noted = false;
    for (size_t i = 0; i < nodes.count; i++) {
        is_noted |= replies[i].verdict == VERDICT_DONE;
        if (replies[i].verdict == VERDICT_REFUSED)
            remark("%s: %s", nodes.at[i].card.name, reply_why(&replies[i]));
    }
    if (is_noted)
        remark("job %s is given up; it may still run on %s, and is cancelled if that comes back",
               record->id, node_name(&nodes, record->node));
    replies_free(replies, nodes.count);
    free(fields.bytes);
    free(nodes.at);
    return is_noted;
}

static enum progress press(struct session *session, struct trail *trail, enum operation operation,
                           bool is_forced)
{
    struct reply reply = ask_along_trail(session, trail, operation, NULL);
    const struct job_record *record = &trail->record;
    const bool is_done = reply.verdict == VERDICT_DONE;
    const bool is_cancel = operation == ASK_CANCEL;
    const bool may_give_up = is_cancel && is_unreachable(&reply) && record->node[0];
    const bool is_ended = is_cancel && (job_is_over(record) ||
                                        (may_give_up && is_forced && give_up(session, record)));
    if (!is_done && !is_ended)
        remark("%s%s", reply_why(&reply), may_give_up && !is_forced ? "; --force gives it up" : "");
    reply_free(&reply);
    if (is_ended)
        return ACHIEVED;
    if (!is_done)
        return FAILED;
    if (is_cancel)
        return UNDER_WAY;
    if (job_is_over(record)) {
        remark("job %s is over: it is %s", record->id, job_state_name(record->state));
        return FAILED;
    }
    return record->state == (operation == ASK_SUSPEND ? JOB_SUSPENDED : JOB_RUNNING) ? ACHIEVED
                                                                                     : UNDER_WAY;
}

static int control(const struct command_line *line, enum operation operation, bool is_forced)
{
    struct order *orders = allocate(line->operand_count, sizeof *orders);
    for (size_t i = 0; i < line->operand_count; i++)
        orders[i].trail = trail_of(line->operands[i]);
    struct session session = session_open();
    int status = EXIT_SUCCESS;
    useconds_t pause = FIRST_PAUSE_MICROSECONDS;
    for (size_t left = line->operand_count, round = 0; left > 0; round++) {
        if (round > 0)
            usleep(pause = 2 * pause < LONGEST_PAUSE_MICROSECONDS ? 2 * pause : pause);
        for (struct order *order = orders; order < orders + line->operand_count; order++) {
            if (order->progress != UNDER_WAY)
                continue;
            order->progress = press(&session, &order->trail, operation, is_forced);
            left -= order->progress != UNDER_WAY;
            status = order->progress == FAILED ? EXIT_OWN_ERROR : status;
            if (round == ROUNDS_BEFORE_REMARK && order->trail.record.state == JOB_MOVING)
                remark("job %s is in a move or a checkpoint; waiting for that to end",
                       order->trail.record.id);
        }
    }
    free(orders);
    return status;
}

int cancel_command(const struct command_line *line)
{
    return control(line, ASK_CANCEL, option_value(line, "force") != NULL);
}

int suspend_command(const struct command_line *line)
{
    return control(line, ASK_SUSPEND, false);
}

int resume_command(const struct command_line *line)
{
    return control(line, ASK_RESUME, false);
}
