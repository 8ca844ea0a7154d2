#include "cli/environment.h"
#include "cli/prefix.h"
#include "cli/program.h"
#include "core/system.h"
#include "sched/agent/launch.h"
#include "sched/client/commands.h"
#include "sched/client/nodes.h"
#include "sched/client/trail.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* For a program that this node lacks to fail on its own. */
#define TIME_TO_FAIL AV_SECOND

/* As a shell would read it, but cut to fit. */
static void put_command(struct field_writer *fields, char *const *words)
{
    struct field_writer text = {0};
    for (size_t i = 0; words[i] && text.length < JOB_TEXT_SIZE; i++) {
        const bool is_plain = words[i][0] && !strpbrk(words[i], " \t\n'\"\\$`&|;<>()*?[]{}~#!");
        put_raw(&text, " ", i > 0);
        put_raw(&text, "'", !is_plain);
        for (const char *sign = words[i]; *sign != '\0'; sign++)
            put_raw(&text, *sign == '\'' ? "'\\''" : sign, *sign == '\'' ? 4 : 1);
        put_raw(&text, "'", !is_plain);
    }
    if (text.length >= JOB_TEXT_SIZE) {
        text.length = JOB_TEXT_SIZE - sizeof "...";
        put_raw(&text, "...", strlen("..."));
    }
    put_u8(&text, 0);
    put_text(fields, (const char *)text.bytes);
    free(text.bytes);
}

static void put_own_launch(struct field_writer *fields, char *const *words)
{
    char *directory = getcwd(NULL, 0);
    if (!directory)
        die(EXIT_OWN_ERROR, "can't find the current folder: %s", strerror(errno));
    const mode_t mask = umask(0);
    umask(mask);
    char *libraries = path_in_prefix("lib");
    const size_t start = fields->length;
    put_launch(fields, &(struct keeper_job){words, environ, directory, mask, 0}, libraries);
    if (fields->length - start > MOST_LAUNCH_BYTES)
        die(EXIT_OWN_ERROR, "the command and the environment have %zu bytes, and may have %d",
            fields->length - start, MOST_LAUNCH_BYTES);
    free(libraries);
    free(directory);
}

static bool fails_to_start(struct session *session, const char *id)
{
    struct trail trail = trail_of(id);
    bool is_known = true;
    for (const av_time end = av_clock() + TIME_TO_FAIL;
         is_known && !job_is_over(&trail.record) && av_clock() < end; usleep(5000)) {
        struct reply reply = ask_along_trail(session, &trail, ASK_FIND, NULL);
        is_known = reply.verdict == VERDICT_DONE;
        reply_free(&reply);
    }
    return trail.record.state == JOB_DONE && (trail.record.exit_status == EXIT_CANNOT_RUN ||
                                              trail.record.exit_status == EXIT_NOT_FOUND);
}

/* Returns whether the job has started. If not, it will. */
static bool await_start(struct session *session, struct reply *reply, char id[JOB_ID_SIZE])
{
    while (reply->verdict == VERDICT_ACCEPTED) {
        take_text_into(&reply->fields, id, JOB_ID_SIZE);
        reply_free(reply);
        session_receive(session, AV_NEVER, reply);
    }
    if (is_unreachable(reply) && !id[0])
        die(EXIT_OWN_ERROR, "this node's agent has ended before it answered; once it is back, "
                            "`anyverbs sched status` shows whether it had recorded the job");
    if (is_unreachable(reply)) {
        remark("this node's agent has ended; job %s is recorded, and starts when it is back", id);
        return false;
    }
    require_done(reply);
    take_text_into(&reply->fields, id, JOB_ID_SIZE);
    const char *delay = take_text(&reply->fields, REASON_SIZE);
    require_done(reply);
    if (delay[0])
        remark("job %s waits for its node, which may have started it: %s", id, delay);
    return !delay[0];
}

int submit_command(const struct command_line *line)
{
    settle_options();
    add_library_to_environment();
    struct session session = session_open();
    char node[MESH_NODE_SIZE] = "";
    if (option_value(line, "node"))
        resolve_node(&session, option_value(line, "node"), node);

    struct field_writer fields = {0};
    put_text(&fields, node);
    put_command(&fields, line->operands);
    put_own_launch(&fields, line->operands);
    session.outlasts_agent = true;
    struct reply reply = session_ask(&session, "", ASK_SUBMIT, &fields);
    free(fields.bytes);
    char id[JOB_ID_SIZE] = "";
    const bool has_started = await_start(&session, &reply, id);
    reply_free(&reply);
    if (has_started && !is_program(line->operands[0]) && fails_to_start(&session, id))
        return wait_for_job(&session, id);
    puts(id);
    return EXIT_SUCCESS;
}
