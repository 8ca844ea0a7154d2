#include "place/show/critical_path.h"

#include "tool/arrays.h"

#include <stdlib.h>

/* For each message, the first step of its receiver that knows of it. */
static uint32_t *find_posts(const struct graph *graph)
{
    uint32_t *posts = allocate(graph->message_count, sizeof *posts);
    for (size_t i = 0; i < graph->message_count; i++)
        posts[i] = graph->messages[i].receive_step;
    for (uint32_t step = 0; step < graph->step_count; step++)
        if (graph->steps[step].kind == STEP_POST)
            posts[graph->steps[step].subject] = step;
    return posts;
}

/* From `low` on; `high` if none is before it. */
static uint32_t first_step_after(const struct graph *graph, uint32_t low, uint32_t high,
                                 double moment)
{
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (graph->steps[middle].at > moment)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool is_a_wait(const struct step *step)
{
    return step->kind == STEP_SENT || step->kind == STEP_RECEIVE || step->kind == STEP_LEAVE;
}

/* The receiver's task whose end let a STEP_SENT's message go, if the sender was waiting by then;
 * else NO_STEP. It is strictly earlier than the step: that is no edge of the graph, so only time
 * keeps the walk from going round. */
static uint32_t holding_task(const struct graph *graph, const uint32_t *posts, uint32_t rank,
                             uint32_t step, double wait_began)
{
    const struct step *sent = &graph->steps[step];
    const struct message *message = &graph->messages[sent->subject];
    if (!message->awaits_receiver || message->receive_step == NO_STEP || message->to == rank)
        return NO_STEP;
    uint32_t task =
        first_step_after(graph, posts[sent->subject], message->receive_step, wait_began);
    while (!is_a_wait(&graph->steps[task]) && graph->steps[task].at < sent->at)
        task++;
    const double released = segment_end(graph, message->to, task);
    return is_a_wait(&graph->steps[task]) && released > wait_began && released < sent->at ? task
                                                                                          : NO_STEP;
}

/* A call that waits for several things, such as MPI_Waitall, makes a step for each. The first has
 * all of the wait, whichever it was for, and the others take no time. */
static uint32_t first_of_wait(const struct graph *graph, uint32_t rank, uint32_t step)
{
    while (step > graph->ranks[rank].first_step && graph->steps[step].elapsed == 0 &&
           graph->steps[step].at == graph->steps[step - 1].at)
        step--;
    return step;
}

struct crossing {
    uint32_t gate; /* the step that needed it */
    uint32_t task; /* NO_STEP if nobody was late */
    double at;
};

/* What came last for the wait that ends with the step. With none, the gate is the wait's first. */
static struct crossing last_awaited(const struct timeline *timeline, const uint32_t *posts,
                                    uint32_t rank, uint32_t step)
{
    const struct graph *graph = timeline->graph;
    const uint32_t first = first_of_wait(graph, rank, step);
    const double wait_began = segment_end(graph, rank, first);
    struct crossing last = {first, NO_STEP, wait_began};
    for (uint32_t gate = first; gate <= step; gate++) {
        const bool is_sent = graph->steps[gate].kind == STEP_SENT;
        const uint32_t task = is_sent ? holding_task(graph, posts, rank, gate, wait_began)
                                      : last_cause(timeline, rank, gate);
        if (task == NO_STEP)
            continue;
        const double at =
            is_sent ? segment_end(graph, rank_of_step(graph, task), task) : graph->steps[task].at;
        if (at > last.at)
            last = (struct crossing){gate, task, at};
    }
    return last;
}

static void add_task(struct critical_path *path, uint32_t task)
{
    path->tasks = grow(path->tasks, path->task_count, sizeof task);
    path->tasks[path->task_count++] = task;
}

struct critical_path critical_path_of(const struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    uint32_t rank = 0;
    while (graph->steps[last_step_of(&graph->ranks[rank])].at < timeline->length)
        rank++;

    struct critical_path path = {.end = timeline->length};
    uint32_t *posts = find_posts(graph);
    for (uint32_t task = last_step_of(&graph->ranks[rank]);;) {
        add_task(&path, task);
        if (task == graph->ranks[rank].first_step)
            break;
        const struct crossing crossing = last_awaited(timeline, posts, rank, task - 1);
        while (--task > crossing.gate)
            add_task(&path, task);
        if (crossing.task != NO_STEP) {
            task = crossing.task;
            rank = rank_of_step(graph, task);
        }
    }
    free(posts);
    path.begin = graph->ranks[rank].began;

    for (size_t low = 0, high = path.task_count - 1; low < high; low++, high--) {
        const uint32_t task = path.tasks[low];
        path.tasks[low] = path.tasks[high];
        path.tasks[high] = task;
    }
    return path;
}

void each_leg(const struct graph *graph, const struct critical_path *path,
              void (*visit)(void *context, const struct leg *leg), void *context)
{
    uint32_t rank = rank_of_step(graph, path->tasks[0]);
    for (size_t i = 0; i < path->task_count; i++) {
        const uint32_t task = path->tasks[i];
        /* The step whose wait ends where the next task begins. */
        const uint32_t gate = i + 1 < path->task_count ? path->tasks[i + 1] - 1 : task;
        struct leg leg = {LEG_COMPUTING, rank, task, segment_begin(graph, rank, task),
                          segment_end(graph, rank, task)};
        visit(context, &leg);
        if (gate == task || graph->steps[gate].kind != STEP_SENT) {
            leg = (struct leg){LEG_WAITING, rank, task, leg.end, graph->steps[task].at};
            visit(context, &leg);
        }
        if (gate != task) {
            rank = rank_of_step(graph, gate);
            leg = (struct leg){LEG_CROSSING, rank, gate, leg.end, graph->steps[gate].at};
            visit(context, &leg);
        }
    }
}
