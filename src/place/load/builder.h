/* Building a graph, a rank at a time, and then joining each receive to its message. */
#ifndef AV_PLACE_LOAD_BUILDER_H
#define AV_PLACE_LOAD_BUILDER_H

#include "place/graph.h"
#include "place/index.h"
#include "place/load/trace_file.h"

/* The messages between two ranks that are received in the order in which they were sent. */
struct channel {
    uint32_t from, to;
    uint32_t context, tag; /* for verbs, the two QPs */
};

struct queue {
    uint32_t first, last; /* messages, linked through their `receive_step` */
};

/* Begins as zeroes, but for the graph. */
struct builder {
    struct graph *graph;
    struct index channels;
    struct queue *queues;

    uint32_t rank;
    const struct trace_file *file;
    struct av_trace_work work; /* for the next step */
    av_time last_step_at;
};

void builder_begin_rank(struct builder *builder, uint32_t rank, const struct trace_file *file);
void builder_add_work(struct builder *builder, const struct av_trace_work *work);
void builder_end_rank(struct builder *builder);

/* These add a step at the time of the file's last event. */
void builder_add_step(struct builder *builder, enum step_kind kind, uint32_t subject);
/* These two return the message. */
uint32_t builder_send(struct builder *builder, struct channel channel, uint64_t bytes);
uint32_t builder_access(struct builder *builder, uint32_t peer, uint64_t bytes, bool fetches);
/* Returns what to give to builder_receive. */
uint32_t builder_post(struct builder *builder);
/* `post` is NO_STEP if there was none. */
void builder_receive(struct builder *builder, struct channel channel, uint32_t post);

/* This one as soon as the work is done. */
void builder_add_prompt_step(struct builder *builder, enum step_kind kind, uint32_t subject);

/* Dies unless a message can have that length. */
void builder_check_length(const struct builder *builder, uint64_t bytes);

/* Frees the builder. Returns how many receives found no message. */
size_t builder_finish(struct builder *builder);

#endif
