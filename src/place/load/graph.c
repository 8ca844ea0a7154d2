#include "place/graph.h"

#include "place/causality.h"
#include "place/load/eagerness.h"
#include "place/load/mpi_events.h"
#include "place/load/runs.h"
#include "place/load/verbs_events.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <inttypes.h>
#include <stdlib.h>

struct loader {
    struct builder builder;
    struct groups groups;
    struct directory directory;
    bool takes_partial;
    size_t cut_off_count, strangers;
};

static void note_cut_off(struct loader *loader, const struct trace_file *file)
{
    char *place = format_text("%s (rank %" PRIu32 ", on %s) is cut off after %s, at %s", file->path,
                              loader->builder.rank, file->header.identity.host,
                              say_count(file->event_count, "event", "events").text,
                              say_time((double)file->at).text);
    if (!loader->takes_partial)
        die(EXIT_OWN_ERROR,
            "%s: the process was killed or still runs, the disk was full, or the copy is "
            "incomplete. --partial uses what there is",
            place);
    if (loader->cut_off_count++ == 0)
        remark("%s", place);
    free(place);
}

static void read_events(struct loader *loader, struct trace_file *file, struct rank *rank)
{
    struct builder *builder = &loader->builder;
    struct mpi_reader mpi = {.groups = &loader->groups};
    struct verbs_reader verbs = {.directory = &loader->directory};
    for (struct av_trace_event event; trace_next(file, &event);) {
        builder_add_work(builder, &event.work);
        if (event.kind == AV_TRACE_END)
            rank->waiting_cpu = (double)event.end.waiting_cpu / AV_SECOND;
        else if (builder->graph->is_mpi)
            mpi_reader_take(&mpi, builder, &event);
        else
            verbs_reader_take(&verbs, builder, &event);
    }
    if (!file->is_whole)
        note_cut_off(loader, file);
    loader->strangers += verbs.strangers;
    mpi_reader_free(&mpi);
    verbs_reader_free(&verbs);
}

static void read_rank(struct loader *loader, uint32_t number)
{
    struct rank *rank = &loader->builder.graph->ranks[number];
    struct trace_file file = {0};
    builder_begin_rank(&loader->builder, number, &file);
    if (rank->path[0] != '\0' && trace_open(&file, rank->path)) {
        read_events(loader, &file, rank);
        trace_close(&file);
    }
    builder_end_rank(&loader->builder);
}

static void remark_on_gaps(const struct loader *loader, size_t receives, size_t collectives)
{
    if (loader->cut_off_count > 1)
        remark("%s cut off too",
               say_count(loader->cut_off_count - 1, "more trace is", "more traces are").text);
    if (loader->strangers > 0)
        remark("%s left out: multicast, or to or from a process that this run has no trace of",
               say_count(loader->strangers, "message is", "messages are").text);
    if (receives > 0)
        remark("%s left out, since the sender's trace lacks the message",
               say_count(receives, "receive is", "receives are").text);
    if (collectives > 0)
        remark("%s left out, which a member's trace lacks",
               say_count(collectives, "collective is", "collectives are").text);
}

struct graph graph_load(const struct load_request *request)
{
    struct graph graph = {0};
    struct loader loader = {.builder.graph = &graph, .takes_partial = request->takes_partial};
    find_ranks(&graph, request);
    if (!graph.is_mpi)
        directory_fill(&loader.directory, &graph);
    for (uint32_t rank = 0; rank < graph.rank_count; rank++)
        read_rank(&loader, rank);
    directory_free(&loader.directory);
    const size_t receives = builder_finish(&loader.builder);
    const size_t collectives = groups_finish(&loader.groups, &graph);
    free(causal_order(&graph));
    if (graph.is_mpi)
        free_eager_messages(&graph);
    remark_on_gaps(&loader, receives, collectives);
    return graph;
}

void graph_free(struct graph *graph)
{
    for (size_t i = 0; i < graph->rank_count; i++)
        free(graph->ranks[i].path);
    for (size_t i = 0; i < graph->group_count; i++)
        free(graph->groups[i].members);
    free(graph->ranks);
    free(graph->steps);
    free(graph->messages);
    free(graph->groups);
    free(graph->collectives);
    *graph = (struct graph){0};
}
