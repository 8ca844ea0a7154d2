#include "place/load/eagerness.h"

#include "place/index.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

/* Beyond what reading two clocks can be off by. */
#define MARGIN 200e-6

struct moments {
    double posted, sent; /* the first is the earliest that it can have been */
};

static struct moments *moments_of_messages(const struct graph *graph)
{
    struct moments *moments = allocate(graph->message_count, sizeof *moments);
    for (const struct rank *rank = graph->ranks; rank < graph->ranks + graph->rank_count; rank++) {
        /* Backwards, so that a POST overrides its RECEIVE. */
        for (uint32_t i = end_step(rank); i-- > rank->first_step;) {
            const struct step *step = &graph->steps[i];
            if (step->kind == STEP_SEND || step->kind > STEP_RECEIVE ||
                !graph->messages[step->subject].awaits_receiver)
                continue;
            if (step->kind == STEP_SENT)
                moments[step->subject].sent = step->at;
            else
                moments[step->subject].posted =
                    (i > rank->first_step ? step[-1].at : rank->began) + step->elapsed;
        }
    }
    return moments;
}

static struct key pair_of(const struct message *message)
{
    return (struct key){.a = message->from, .b = message->to};
}

/* A receiver's clock may be ahead by as much as its receives have always ended after the sends. */
static uint64_t longest_eager(const struct graph *graph, const struct moments *moments)
{
    struct index pairs = {0};
    double *leads = NULL;
    for (size_t i = 0; i < graph->message_count; i++) {
        const struct message *message = &graph->messages[i];
        if (!message->awaits_receiver)
            continue;
        const uint32_t count = pairs.count;
        const uint32_t pair = index_add(&pairs, pair_of(message));
        const double lead = fmax(0, graph->steps[message->receive_step].at - moments[i].sent);
        if (pair == count || !leads)
            leads = grow(leads, count, sizeof *leads);
        leads[pair] = pair == count ? lead : fmin(leads[pair], lead);
    }
    uint64_t longest = 0;
    for (size_t i = 0; leads && i < graph->message_count; i++) {
        const struct message *message = &graph->messages[i];
        if (message->awaits_receiver && message->bytes > longest &&
            moments[i].posted >
                moments[i].sent + leads[index_find(&pairs, pair_of(message))] + MARGIN)
            longest = message->bytes;
    }
    free(leads);
    index_free(&pairs);
    return longest;
}

void free_eager_messages(struct graph *graph)
{
    struct moments *moments = moments_of_messages(graph);
    const uint64_t longest = longest_eager(graph, moments);
    free(moments);
    /* A short one that awaits its receiver is synchronous. */
    for (size_t i = 0; i < graph->message_count; i++)
        if (graph->messages[i].bytes >= AV_TRACE_LONG_MESSAGE &&
            graph->messages[i].bytes <= longest)
            graph->messages[i].awaits_receiver = false;
}
