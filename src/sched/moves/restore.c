/* The client's node leads a restore, and serves the images from the file. */
#include "core/system.h"
#include "sched/moves/checkpoint_file.h"
#include "sched/moves/deal.h"
#include "sched/policy/engine.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_gone(struct deal *deal, const struct job_record *original, bool was_stopped)
{
    const char *const starts[] = {original->home, original->node};
    struct job_record record = *original;
    struct call call = {0};
    enum finding finding = FOUND_NOTHING;
    struct keeper_why doubt = {""};
    for (size_t i = 0; i < 2 && finding != FOUND && (!i || strcmp(starts[0], starts[1]) != 0);
         i++) {
        memcpy(record.node, starts[i], sizeof record.node);
        finding = ask_about_job(deal->moves, deal->task, &call, VERB_LOCATE, &record, NULL);
        if (finding == FOUND_NOBODY)
            doubt = call.why;
    }
    call_end(&call);
    if (finding == FOUND)
        return job_is_over(&record) ||
               explain(&deal->why, "job %s still runs, on %s; cancel it, or give --force",
                       record.id, agent_node_name(deal->moves->agent, record.node));
    return !*doubt.text || was_stopped ||
           explain(&deal->why, "job %s may still run; give --force if it doesn't (%s)", record.id,
                   doubt.text);
}

static uint64_t bytes_bound_for(const struct deal *deal, const char *node)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < deal->count; i++)
        if (strcmp(deal->members[i].node, node) == 0)
            bytes += deal->members[i].image.length;
    return bytes;
}

/* A policy places with no thought of CRIU, so this node stands in for one that can't. */
static bool choose_node(struct deal *deal, uint64_t bytes, char node[MESH_NODE_SIZE])
{
    struct engine *const engine = agent_engine(deal->moves->agent);
    const char *const self = moves_self(deal->moves);
    snprintf(node, MESH_NODE_SIZE, "%s",
             *deal->target ? deal->target : engine_place(engine, av_clock()));
    bool is_fit = deal_check(deal, node, bytes + bytes_bound_for(deal, node));
    if (!*deal->target && (is_fit || strcmp(node, self) == 0))
        return is_fit;
    if (!*deal->target) {
        snprintf(node, MESH_NODE_SIZE, "%s", self);
        is_fit = deal_check(deal, node, bytes + bytes_bound_for(deal, node));
    }
    if (is_fit)
        engine_count_start(engine, node, av_clock());
    return is_fit;
}

static bool place(struct deal *deal, const struct checkpoint_index *index, uint64_t start)
{
    struct image image = {.offset = start};
    snprintf(image.node, sizeof image.node, "%s", moves_self(deal->moves));
    memcpy(image.offer, deal->name, sizeof image.offer);
    for (size_t i = 0; i < index->count; i++) {
        const struct checkpoint_entry *const entry = &index->entries[i];
        struct job_record record = {.epoch = 1, .state = JOB_MOVING};
        deal_allow_for(deal, deal->bytes + entry->length);
        if ((!deal->is_forced && !is_gone(deal, &entry->record, index->were_stopped)) ||
            !choose_node(deal, entry->length, record.node))
            return false;
        memcpy(record.command, entry->record.command, sizeof record.command);
        agent_name_job(deal->moves->agent, &record);
        image.offset += image.length;
        image.length = entry->length;
        deal_add_member(deal, record.node, &record, true)->image = image;
    }
    return true;
}

static bool make_clones(struct deal *deal)
{
    const int file = fcntl(client_file(deal->client), F_DUPFD_CLOEXEC, 0);
    if (file < 0)
        return explain(&deal->why, "%s", strerror(errno));
    image_offer(deal->moves, deal->name, file);
    struct checkpoint_index index;
    uint64_t start = 0;
    task_leave(deal->task);
    bool is_ready = checkpoint_read_index(file, &index, &start, &deal->why) &&
                    checkpoint_check_images(file, &index, start, &deal->why);
    task_enter(deal->task);
    is_ready = is_ready && place(deal, &index, start) && deal_restore(deal);
    free(index.entries);
    return is_ready;
}

static void print_ids(struct deal *deal)
{
    struct field_writer lines = {0};
    for (size_t i = 0; i < deal->count; i++) {
        put_raw(&lines, deal->members[i].record.id, strlen(deal->members[i].record.id));
        put_u8(&lines, '\n');
    }
    client_answer(deal->client, "%.*s", (int)lines.length, (const char *)lines.bytes);
    deal->client = NULL;
    free(lines.bytes);
}

static void lead(void *subject)
{
    struct deal *const deal = subject;
    if (make_clones(deal) && deal_decide(deal)) {
        deal_carry_out(deal);
        print_ids(deal);
        deal_settle(deal);
    } else {
        deal_abort(deal, "");
        deal_refuse(deal, "can't restore %s: %s", deal->path, deal->why.text);
    }
    deal_close(deal);
}

void moves_restore(struct moves *moves, struct client *client, const struct restore_order *order)
{
    struct deal *const deal = deal_open(moves, lead);
    deal->client = client;
    deal->path = format_text("%s", order->path);
    deal->is_forced = order->is_forced;
    snprintf(deal->target, sizeof deal->target, "%s", order->node ? order->node : "");
}
