#include "report/efficiency.h"

#include "report/traffic.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

struct stay {
    const struct av_region_figures *region;
    const struct rank *rank;
};

bool mostly_sleeps(const struct rank *rank)
{
    const struct av_times *times = &rank->times;
    const double useful = (double)useful_of(times->elapsed, times->waiting);
    return is_timed(rank) && rank->figures->knows_run_queue &&
           useful > (double)times->elapsed / 10 &&
           (double)times->cpu + (double)times->run_queue < useful / 2;
}

void efficiency_add(struct efficiency *efficiency, const struct rank *rank, av_time elapsed,
                    av_time waiting)
{
    if (elapsed == 0)
        return;
    const av_time useful = useful_of(elapsed, waiting);
    if (efficiency->rank_count == 0 || useful > efficiency->most_useful) {
        efficiency->most_useful = useful;
        efficiency->busiest = rank;
    }
    if (efficiency->rank_count == 0 || useful < efficiency->least_useful) {
        efficiency->least_useful = useful;
        efficiency->idlest = rank;
    }
    if (elapsed > efficiency->longest)
        efficiency->longest = elapsed;
    efficiency->all_useful += (double)useful;
    efficiency->all_waiting += (double)(elapsed - useful);
    efficiency->lacks_times |= !is_timed(rank);
    efficiency->rank_count++;
}

static double divide(const struct efficiency *efficiency, double dividend, uint64_t divisor)
{
    return efficiency->lacks_times || divisor == 0 ? NAN : dividend / (double)divisor;
}

double mean_useful(const struct efficiency *efficiency)
{
    return divide(efficiency, efficiency->all_useful, efficiency->rank_count);
}

double mean_waiting(const struct efficiency *efficiency)
{
    return divide(efficiency, efficiency->all_waiting, efficiency->rank_count);
}

double load_balance(const struct efficiency *efficiency)
{
    return divide(efficiency, mean_useful(efficiency), efficiency->most_useful);
}

double communication_efficiency(const struct efficiency *efficiency)
{
    return divide(efficiency, (double)efficiency->most_useful, efficiency->longest);
}

double parallel_efficiency(const struct efficiency *efficiency)
{
    return divide(efficiency, mean_useful(efficiency), efficiency->longest);
}

static int by_name_and_rank(const void *left, const void *right)
{
    const struct stay *a = left;
    const struct stay *b = right;
    const int order = strcmp(a->region->name, b->region->name);
    return order != 0 ? order : ORDER(a->rank->place, b->rank->place);
}

static int by_length(const void *left, const void *right)
{
    const struct region *a = left;
    const struct region *b = right;
    const int order = ORDER(b->efficiency.longest, a->efficiency.longest);
    return order != 0 ? order : strcmp(a->name, b->name);
}

static void measure_regions(struct job *job)
{
    struct stay *stays = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct av_figures *process = job->ranks[i]->figures;
        for (size_t j = 0; j < process->region_count; j++) {
            stays = grow(stays, count, sizeof *stays);
            stays[count++] = (struct stay){&process->regions[j], job->ranks[i]};
        }
    }
    sort(stays, count, sizeof *stays, by_name_and_rank);
    for (size_t i = 0; i < count; i++) {
        const struct av_region_figures *figures = stays[i].region;
        if (i == 0 || strcmp(figures->name, stays[i - 1].region->name) != 0) {
            job->regions = grow(job->regions, job->region_count, sizeof *job->regions);
            job->regions[job->region_count++] = (struct region){.name = figures->name};
        }
        struct region *region = &job->regions[job->region_count - 1];
        add_count(&region->visits, figures->visits);
        efficiency_add(&region->efficiency, stays[i].rank, figures->elapsed, figures->waiting);
    }
    free(stays);
    sort(job->regions, job->region_count, sizeof *job->regions, by_length);
}

void measure_job(struct job *job)
{
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct rank *rank = job->ranks[i];
        efficiency_add(&job->efficiency, rank, rank->times.elapsed, rank->times.waiting);
    }
    measure_regions(job);
}
