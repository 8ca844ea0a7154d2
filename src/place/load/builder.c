#include "place/load/builder.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_MESSAGE (UINT64_C(1) << 47)
#define NO_MESSAGE NO_STEP

/* Until the builder finishes, a POST's or RECEIVE's subject is its channel, and that of this kind
 * is the step that posted it. */
enum {
    STEP_POSTED_RECEIVE = STEP_PLAIN + 1
};

static double seconds(av_time time)
{
    return (double)time / AV_SECOND;
}

static void set_event(struct step *step, unsigned kind, uint32_t subject)
{
    step->kind = kind & 7U;
    step->subject = subject & MOST_STEPS;
}

static void add_step_at(struct builder *builder, av_time at, unsigned kind, uint32_t subject)
{
    struct graph *graph = builder->graph;
    if (graph->step_count == MOST_STEPS)
        die(EXIT_OWN_ERROR,
            "the run has more than %d steps, which is the limit; trace a shorter one", MOST_STEPS);
    struct rank *rank = &graph->ranks[builder->rank];
    const struct av_trace_work *work = &builder->work;
    const double cpu = seconds(work->elapsed - work->kept_off - work->asleep);
    graph->steps = grow(graph->steps, graph->step_count, sizeof *graph->steps);
    struct step *step = &graph->steps[graph->step_count++];
    *step = (struct step){.at = rank->began + seconds(at),
                          .elapsed = (float)seconds(work->elapsed),
                          .cpu = (float)cpu,
                          .asleep = (float)seconds(work->asleep)};
    set_event(step, kind, subject);
    rank->step_count++;
    rank->elapsed += seconds(work->elapsed);
    rank->cpu += cpu;
    rank->asleep += seconds(work->asleep);
    rank->waited += seconds(at - builder->last_step_at - work->elapsed);
    builder->work = (struct av_trace_work){0};
    builder->last_step_at = at;
}

void builder_add_step(struct builder *builder, enum step_kind kind, uint32_t subject)
{
    add_step_at(builder, builder->file->at, kind, subject);
}

void builder_add_prompt_step(struct builder *builder, enum step_kind kind, uint32_t subject)
{
    add_step_at(builder, builder->last_step_at + builder->work.elapsed, kind, subject);
}

void builder_begin_rank(struct builder *builder, uint32_t rank, const struct trace_file *file)
{
    builder->rank = rank;
    builder->file = file;
    builder->last_step_at = 0;
    builder->graph->ranks[rank].first_step = (uint32_t)builder->graph->step_count;
}

void builder_add_work(struct builder *builder, const struct av_trace_work *work)
{
    builder->work.elapsed += work->elapsed;
    builder->work.kept_off += work->kept_off;
    builder->work.asleep += work->asleep;
}

void builder_end_rank(struct builder *builder)
{
    builder_add_step(builder, STEP_PLAIN, 0);
    builder->graph->event_count += builder->file->event_count;
    builder->file = NULL;
}

void builder_check_length(const struct builder *builder, uint64_t bytes)
{
    if (bytes > LONGEST_MESSAGE)
        trace_refuse(builder->file, "no message has %" PRIu64 " bytes", bytes);
}

uint32_t builder_access(struct builder *builder, uint32_t peer, uint64_t bytes, bool fetches)
{
    struct graph *graph = builder->graph;
    const uint32_t message = (uint32_t)graph->message_count++;
    builder_check_length(builder, bytes);
    graph->messages = grow(graph->messages, message, sizeof *graph->messages);
    graph->messages[message] = (struct message){.bytes = bytes,
                                                .send_step = (uint32_t)graph->step_count,
                                                .receive_step = NO_STEP,
                                                .from = (uint16_t)(fetches ? peer : builder->rank),
                                                .to = (uint16_t)(fetches ? builder->rank : peer),
                                                .is_one_sided = true,
                                                .is_fetched = fetches};
    builder_add_step(builder, STEP_SEND, message);
    return message;
}

static uint32_t number_of(struct builder *builder, struct channel channel)
{
    const uint32_t count = builder->channels.count;
    const uint32_t number =
        index_add(&builder->channels,
                  (struct key){channel.from << 16 | channel.to, channel.context, channel.tag});
    if (number == count) {
        builder->queues = grow(builder->queues, count, sizeof *builder->queues);
        builder->queues[number] = (struct queue){NO_MESSAGE, NO_MESSAGE};
    }
    return number;
}

uint32_t builder_send(struct builder *builder, struct channel channel, uint64_t bytes)
{
    const uint32_t message = builder_access(builder, channel.to, bytes, false);
    const uint32_t number = number_of(builder, channel);
    struct queue *queue = &builder->queues[number];
    builder->graph->messages[message].is_one_sided = false;
    if (queue->first == NO_MESSAGE)
        queue->first = message;
    else
        builder->graph->messages[queue->last].receive_step = message;
    queue->last = message;
    return message;
}

/* It stays plain if it is cancelled. */
uint32_t builder_post(struct builder *builder)
{
    builder_add_step(builder, STEP_PLAIN, 0);
    return (uint32_t)builder->graph->step_count - 1;
}

void builder_receive(struct builder *builder, struct channel channel, uint32_t post)
{
    const uint32_t number = number_of(builder, channel);
    if (post == NO_STEP) {
        builder_add_step(builder, STEP_RECEIVE, number);
        return;
    }
    if (builder->graph->steps[post].kind != STEP_PLAIN)
        trace_refuse(builder->file, "it completes a receive that is complete already");
    set_event(&builder->graph->steps[post], STEP_POST, number);
    add_step_at(builder, builder->file->at, STEP_POSTED_RECEIVE, post);
}

static uint32_t take_message(struct graph *graph, struct queue *queue)
{
    const uint32_t message = queue->first;
    if (message != NO_MESSAGE) {
        queue->first = graph->messages[message].receive_step;
        graph->messages[message].receive_step = NO_STEP;
    }
    return message;
}

/* A channel's receives are all of one rank, and so come in the order of their posting. */
static size_t match(struct builder *builder)
{
    struct graph *graph = builder->graph;
    size_t unmatched = 0;
    for (uint32_t i = 0; i < graph->step_count; i++) {
        struct step *step = &graph->steps[i];
        if (step->kind == STEP_POSTED_RECEIVE) {
            const struct step *post = &graph->steps[step->subject];
            set_event(step, post->kind == STEP_POST ? STEP_RECEIVE : STEP_PLAIN, post->subject);
        } else if (step->kind == STEP_POST || step->kind == STEP_RECEIVE) {
            const uint32_t message = take_message(graph, &builder->queues[step->subject]);
            unmatched += message == NO_MESSAGE;
            if (message == NO_MESSAGE)
                set_event(step, STEP_PLAIN, 0);
            else
                set_event(step, step->kind, message);
        }
        if (step->kind == STEP_RECEIVE)
            graph->messages[step->subject].receive_step = i;
    }
    return unmatched;
}

size_t builder_finish(struct builder *builder)
{
    const uint32_t channel_count = builder->channels.count;
    index_free(&builder->channels);
    const size_t unmatched = match(builder);
    for (uint32_t i = 0; i < channel_count; i++)
        for (uint32_t message;
             (message = take_message(builder->graph, &builder->queues[i])) != NO_MESSAGE;)
            builder->graph->messages[message].awaits_receiver = false;
    free(builder->queues);
    builder->queues = NULL;
    return unmatched;
}
