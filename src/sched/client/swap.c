/* `sched policy`. */
#include "core/system.h"
#include "sched/client/commands.h"
#include "sched/client/nodes.h"
#include "sched/policy/policy.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE (20 * AV_SECOND)

static void print_lines(const char *text)
{
    while (*text != '\0') {
        const size_t length = strcspn(text, "\n");
        char *line =
            format_text("%.*s", (int)(length - (length && text[length - 1] == '\r')), text);
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        make_printable(line);
        printf("%s%s\n", line[0] ? "    " : "", line);
        free(line);
        text += length + (text[length] != '\0');
    }
}

static void show_policy(struct session *session)
{
    struct reply reply = session_ask(session, "", ASK_GET_POLICY, NULL);
    require_done(&reply);
    printf("In force: %s\n\n", take_text(&reply.fields, REASON_SIZE));
    print_lines(take_text(&reply.fields, MOST_POLICY_BYTES + 1));
    printf("\nShipped:");
    for (size_t i = 0; shipped_policy_name(i); i++)
        printf("%s %s", i ? "," : "", shipped_policy_name(i));
    puts("");
    reply_free(&reply);
}

/* Returns a generation above that of every node. Those that are away count as such from then on. */
static uint64_t check_everywhere(struct session *session, const struct nodes *nodes,
                                 const struct field_writer *policy)
{
    uint64_t generation = av_calendar_time();
    struct reply *replies = ask_all(session, nodes, ASK_CHECK_POLICY, policy, PATIENCE);
    for (size_t i = 0; i < nodes->count; i++) {
        if (i == 0 && replies[i].verdict != VERDICT_DONE)
            die(EXIT_OWN_ERROR, "%s; the old policy stays in force", reply_why(&replies[i]));
        if (replies[i].verdict == VERDICT_REFUSED)
            die(EXIT_OWN_ERROR, "on %s: %s; the old policy stays in force", nodes->at[i].card.name,
                reply_why(&replies[i]));
        nodes->at[i].card.silent_since = replies[i].verdict != VERDICT_DONE;
        const uint64_t theirs =
            replies[i].verdict == VERDICT_DONE ? take_u64(&replies[i].fields) : 0;
        generation = theirs < generation ? generation : theirs + 1;
    }
    replies_free(replies, nodes->count);
    return generation;
}

static int swap_policy(struct session *session, const char *origin, const char *text)
{
    const struct nodes nodes = list_nodes(session);
    struct field_writer fields = {0};
    put_text(&fields, origin);
    put_text(&fields, text);
    const uint64_t generation = check_everywhere(session, &nodes, &fields);
    put_u64(&fields, generation);

    int status = EXIT_SUCCESS;
    struct reply *replies = ask_all(session, &nodes, ASK_SET_POLICY, &fields, PATIENCE);
    for (size_t i = 0; i < nodes.count; i++) {
        const char *name = nodes.at[i].card.name;
        if (is_unreachable(&replies[i])) {
            remark("%s is unreachable, and gets the policy when it is back", name);
        } else if (replies[i].verdict != VERDICT_DONE) {
            remark("%s keeps the old policy: %s", name, reply_why(&replies[i]));
            status = EXIT_OWN_ERROR;
        } else if (i == 0 && take_u64(&replies[i].fields) != generation) {
            remark("another policy has been set meanwhile, and is in force");
            status = EXIT_OWN_ERROR;
        }
    }
    replies_free(replies, nodes.count);
    free(fields.bytes);
    free(nodes.at);
    return status;
}

int policy_command(const struct command_line *line)
{
    struct session session = session_open();
    if (line->operand_count == 0) {
        show_policy(&session);
        return EXIT_SUCCESS;
    }
    char *text = policy_read_text(line->operands[0]);
    const int status = swap_policy(&session, line->operands[0], text);
    free(text);
    return status;
}
