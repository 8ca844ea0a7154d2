/* Questions about a job, for whichever node has it. */
#include "core/system.h"
#include "sched/moves/shared.h"
#include "tool/ending.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_HOPS = 64
};

enum finding ask_about_job(struct moves *moves, struct task *task, struct call *call,
                           enum verb verb, struct job_record *record, const char *text)
{
    for (int hop = 0; hop < MOST_HOPS; hop++) {
        struct field_writer arguments = {0};
        put_text(&arguments, record->id);
        put_text(&arguments, text ? text : "");
        call_begin(moves, task, call, record->node, verb, &arguments);
        if (!call_wait(call, av_clock() + STEP_LIMIT))
            return FOUND_NOBODY;
        if (!take_u8(&call->results))
            return FOUND_NOTHING;
        struct job_record theirs;
        take_record(&call->results, &theirs);
        /* A node that the job is still on its way to may know only of an earlier stay. */
        if (call->results.is_bad || theirs.epoch < record->epoch)
            break;
        *record = theirs;
        if (job_is_over(record) || strcmp(record->node, call->node) == 0)
            return FOUND;
    }
    explain(&call->why, "job %s is on the move", record->id);
    return FOUND_NOBODY;
}

/* The reply goes on with whether the job could be asked, and its whereabouts. */
static void ask_keeper(struct request *request, const struct job_record *record, const char *text,
                       struct field_writer *results)
{
    const char *const here = agent_job_folder(request->moves->agent, record->id);
    char *whereabouts = NULL;
    int error = -EAGAIN;
    if (here && (record->state == JOB_RUNNING ||
                 (record->state == JOB_SUSPENDED && request->verb == VERB_EXPECT))) {
        char *const folder = format_text("%s", here);
        struct keeper_why why;
        task_leave(request->task);
        error = request->verb == VERB_EXPECT ? keeper_expect(folder, text, &why)
                                             : keeper_whereabouts(folder, &whereabouts, &why);
        task_enter(request->task);
        free(folder);
    }
    put_u8(results, !error);
    put_text(results, !error && whereabouts ? whereabouts : "");
    free(whereabouts);
}

void serve_question_about_job(struct request *request)
{
    const char *const id = take_text(&request->arguments, JOB_ID_SIZE);
    const char *const text = take_text(&request->arguments, MESH_LONGEST_MESSAGE);
    if (!request_is_sound(request))
        return;
    const struct job_record *const record = agent_job(request->moves->agent, id);
    if (!record && is_arriving(request->moves, id)) {
        request_refuse(request, "job %s is on its way there", id);
        return;
    }
    struct field_writer results = {0};
    put_u8(&results, record != NULL);
    if (record)
        put_record(&results, record);
    if (record && request->verb != VERB_LOCATE)
        ask_keeper(request, record, text, &results);
    request_grant(request, &results);
}
