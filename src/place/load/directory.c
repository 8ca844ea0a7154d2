#include "place/load/directory.h"

#include "place/load/trace_file.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct directory_entry {
    struct qp_name name;
    uint32_t rank;
    uint32_t earlier;
};

struct directory_answer {
    struct av_trace_port port;
    uint32_t rank;
    bool is_lasting; /* it doesn't depend on the time */
};

static struct key key_of(const struct qp_name *name)
{
    return (struct key){name->service, name->number,
                        name->service == AV_TRACE_CONNECTED ? name->peer_number : 0};
}

struct qp_name qp_name_of(const struct av_trace_event *event, const struct rank *rank)
{
    return (struct qp_name){.service = (uint32_t)event->qp.service,
                            .number = (uint32_t)event->qp.number,
                            .port = event->qp.port,
                            .peer_number = (uint32_t)event->qp.peer_number,
                            .peer_port = event->qp.peer_port,
                            .at = rank->began + (double)event->at / AV_SECOND};
}

static void add_entry(struct directory *directory, const struct qp_name *name, uint32_t rank)
{
    const uint32_t key_count = directory->index.count;
    const uint32_t key = index_add(&directory->index, key_of(name));
    if (key == key_count) {
        directory->latest = grow(directory->latest, key_count, sizeof *directory->latest);
        directory->latest[key] = NOT_INDEXED;
    }
    const uint32_t latest = directory->latest[key];
    if (latest != NOT_INDEXED && directory->entries[latest].rank == rank &&
        memcmp(&directory->entries[latest].name.port, &name->port, sizeof name->port) == 0 &&
        memcmp(&directory->entries[latest].name.peer_port, &name->peer_port, sizeof name->port) ==
            0)
        return;
    directory->entries =
        grow(directory->entries, directory->entry_count, sizeof *directory->entries);
    directory->entries[directory->entry_count] = (struct directory_entry){*name, rank, latest};
    directory->latest[key] = directory->entry_count++;
}

void directory_fill(struct directory *directory, const struct graph *graph)
{
    for (uint32_t i = 0; i < graph->rank_count; i++) {
        struct trace_file file;
        if (graph->ranks[i].path[0] == '\0' || !trace_open(&file, graph->ranks[i].path))
            continue;
        for (struct av_trace_event event; trace_next(&file, &event);) {
            if (event.kind != AV_TRACE_QP)
                continue;
            if (event.qp.service >= AV_TRACE_SERVICES)
                trace_refuse(&file, "its QP is of no known type");
            const struct qp_name name = qp_name_of(&event, &graph->ranks[i]);
            add_entry(directory, &name, i);
        }
        trace_close(&file);
    }
}

/* 1 if they are the same, -1 if they are not, and 0 if what is known of them doesn't tell. */
static int likeness(const struct av_trace_port *a, const struct av_trace_port *b)
{
    if ((a->gid_high || a->gid_low) && (b->gid_high || b->gid_low))
        return a->gid_high == b->gid_high && a->gid_low == b->gid_low ? 1 : -1;
    if (a->lid && b->lid)
        return a->lid == b->lid ? 1 : -1;
    return 0;
}

/* A port has several GIDs, so a connected QP may be known by its two numbers alone. */
static struct directory_answer search(const struct directory *directory,
                                      const struct qp_name *wanted)
{
    const uint32_t key = index_find(&directory->index, key_of(wanted));
    const bool is_connected = wanted->service == AV_TRACE_CONNECTED;
    const struct directory_entry *best = NULL;
    int best_score = 0;
    bool has_rival = false;
    for (uint32_t i = key == NOT_INDEXED ? key : directory->latest[key]; i != NOT_INDEXED;
         i = directory->entries[i].earlier) {
        const struct directory_entry *entry = &directory->entries[i];
        const int score = 2 * likeness(&entry->name.port, &wanted->port) +
                          (is_connected ? likeness(&entry->name.peer_port, &wanted->peer_port) : 0);
        if (score <= (is_connected ? -3 : -1) || (best && score < best_score))
            continue;
        const bool is_tie = best && score == best_score;
        has_rival = is_tie && (has_rival || entry->rank != best->rank);
        if (!is_tie || fabs(entry->name.at - wanted->at) < fabs(best->name.at - wanted->at))
            best = entry;
        best_score = score;
    }
    return (struct directory_answer){.port = wanted->port,
                                     .rank = best && (best_score > 0 || !has_rival) ? best->rank
                                                                                    : NO_RANK,
                                     .is_lasting = best_score <= 0 || !has_rival};
}

uint32_t directory_owner(struct directory *directory, const struct qp_name *wanted)
{
    if (wanted->service == AV_TRACE_CONNECTED)
        return search(directory, wanted).rank;
    const struct av_trace_port *port = &wanted->port;
    const uint64_t hash =
        ((port->gid_high * 31 + port->gid_low) * 65537 + port->lid) * UINT64_C(0x9e3779b97f4a7c15);
    const uint32_t count = directory->questions.count;
    const uint32_t place =
        index_add(&directory->questions,
                  (struct key){wanted->service, wanted->number, (uint32_t)(hash >> 32)});
    if (place == count)
        directory->answers = grow(directory->answers, count, sizeof *directory->answers);
    struct directory_answer *answer = &directory->answers[place];
    if (place == count || !answer->is_lasting || memcmp(&answer->port, port, sizeof *port) != 0)
        *answer = search(directory, wanted);
    return answer->rank;
}

void directory_free(struct directory *directory)
{
    index_free(&directory->index);
    free(directory->latest);
    free(directory->entries);
    index_free(&directory->questions);
    free(directory->answers);
}
