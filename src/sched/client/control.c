/* cancel, suspend and resume. A request may be repeated, and is until the job's state shows it. */
#include "cli/report.h"
#include "sched/client/commands.h"
#include "sched/client/trail.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdlib.h>
#include <unistd.h>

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

static enum progress press(struct session *session, struct trail *trail, enum operation operation)
{
    struct reply reply = ask_along_trail(session, trail, operation, NULL);
    const bool is_done = reply.verdict == VERDICT_DONE;
    if (!is_done)
        remark("%s", reply_why(&reply));
    reply_free(&reply);
    const struct job_record *record = &trail->record;
    if (!is_done)
        return FAILED;
    if (operation == ASK_CANCEL)
        return job_is_over(record) ? ACHIEVED : UNDER_WAY;
    if (job_is_over(record)) {
        remark("job %s is over: it is %s", record->id, job_state_name(record->state));
        return FAILED;
    }
    return record->state == (operation == ASK_SUSPEND ? JOB_SUSPENDED : JOB_RUNNING) ? ACHIEVED
                                                                                     : UNDER_WAY;
}

static int control(const struct command_line *line, enum operation operation)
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
            order->progress = press(&session, &order->trail, operation);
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
    return control(line, ASK_CANCEL);
}

int suspend_command(const struct command_line *line)
{
    return control(line, ASK_SUSPEND);
}

int resume_command(const struct command_line *line)
{
    return control(line, ASK_RESUME);
}
