#include "place/ranks/processors.h"

#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

struct processor {
    bool is_crowded;
    double speed; /* of each rank that computes */
    /* The rest is for a crowded host. */
    double demand;
    double work_done, worked_until; /* by a rank that had computed all along */
    struct agenda computing;        /* due at that amount of work */
};

struct processors processors_make(const struct problem *problem, const uint32_t *placement)
{
    const size_t ranks = problem->rank_count;
    const size_t ids = ranks + problem->host_count;
    struct processors processors = {
        .problem = problem,
        .placement = placement,
        .agenda = {.heap = allocate(ids, sizeof(struct appointment)),
                   .places = allocate(ids, sizeof(uint32_t))},
        .hosts = allocate(problem->host_count, sizeof *processors.hosts),
        .demands = allocate(ranks, sizeof *processors.demands),
        .finishes = allocate(ranks, sizeof *processors.finishes),
        .finish_places = allocate(ranks, sizeof *processors.finish_places),
    };
    uint32_t *counts = count_ranks(problem, placement);
    struct appointment *room = processors.finishes;
    for (uint32_t i = 0; i < problem->host_count; room += counts[i++]) {
        const struct host *host = &problem->cluster->hosts[i];
        processors.hosts[i] =
            (struct processor){.is_crowded = counts[i] > 1 && counts[i] > host->cpus,
                               .speed = host->speed,
                               .computing = {.heap = room, .places = processors.finish_places}};
    }
    free(counts);
    for (uint32_t rank = 0; rank < ranks; rank++)
        agenda_set(&processors.agenda, rank, 0);
    return processors;
}

void processors_free(struct processors *processors)
{
    free(processors->agenda.heap);
    free(processors->agenda.places);
    free(processors->hosts);
    free(processors->demands);
    free(processors->finishes);
    free(processors->finish_places);
}

static void catch_up(struct processor *host, double now)
{
    host->work_done += host->speed * (now - host->worked_until);
    host->worked_until = now;
}

static void schedule_next_finish(struct processors *processors, uint32_t place)
{
    const struct processor *host = &processors->hosts[place];
    const uint32_t id = processors->problem->rank_count + place;
    if (host->computing.count == 0) {
        agenda_remove(&processors->agenda, id);
        return;
    }
    const double work_left = host->computing.heap[0].due - host->work_done;
    agenda_set(&processors->agenda, id,
               processors->now + (work_left > 0 ? work_left / host->speed : 0));
}

/* Also makes good what `processors_next` left undone on the rank's host. */
static void set_demand(struct processors *processors, uint32_t rank, double demand)
{
    const uint32_t place = processors->placement[rank];
    struct processor *host = &processors->hosts[place];
    catch_up(host, processors->now);
    host->demand += demand - processors->demands[rank];
    processors->demands[rank] = demand;
    host->speed = host_speed_among(&processors->problem->cluster->hosts[place], host->demand);
    schedule_next_finish(processors, place);
}

uint32_t processors_next(struct processors *processors)
{
    const struct appointment next = processors->agenda.heap[0];
    processors->now = next.due;
    if (next.id < processors->problem->rank_count)
        return next.id;
    struct agenda *computing =
        &processors->hosts[next.id - processors->problem->rank_count].computing;
    const uint32_t rank = computing->heap[0].id;
    agenda_remove(computing, rank);
    return rank;
}

void processors_compute(struct processors *processors, uint32_t rank, double work)
{
    struct processor *host = &processors->hosts[processors->placement[rank]];
    if (!host->is_crowded) {
        agenda_set(&processors->agenda, rank, processors->now + work / host->speed);
        return;
    }
    agenda_remove(&processors->agenda, rank);
    catch_up(host, processors->now);
    agenda_set(&host->computing, rank, host->work_done + work);
    set_demand(processors, rank, 1);
}

static void pause_until(struct processors *processors, uint32_t rank, double until, double demand)
{
    if (isinf(until))
        agenda_remove(&processors->agenda, rank);
    else
        agenda_set(&processors->agenda, rank, until);
    if (processors->hosts[processors->placement[rank]].is_crowded)
        set_demand(processors, rank, demand);
}

void processors_wait(struct processors *processors, uint32_t rank, double until)
{
    pause_until(processors, rank, until, processors->problem->loads[rank].waiting_demand);
}

void processors_sleep(struct processors *processors, uint32_t rank, double until)
{
    pause_until(processors, rank, until, 0);
}
