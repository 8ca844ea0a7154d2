#include "report/grouping.h"

#include "report/leaders.h"
#include "report/nameless.h"
#include "report/spans.h"
#include "tool/arrays.h"

#include <stdlib.h>

/* Ranks that lived at one time, and one of them. */
struct turn {
    struct span span;
    struct rank *rank;
};

static const struct av_identity_figures *identity_of(const struct turn *turn)
{
    return &turn->rank->figures->identity;
}

/* A seat is a job's name with a rank's number, or with a host where there are no numbers. One
 * that is taken again after it was left shows that the name served for another run. */
static int compare_seats(const struct turn *left, const struct turn *right)
{
    const struct av_identity_figures *a = identity_of(left);
    const struct av_identity_figures *b = identity_of(right);
    int order = strcmp(a->job, b->job);
    if (order == 0)
        order = ORDER(a->rank, b->rank);
    return order != 0 || a->rank >= 0 ? order : strcmp(a->host, b->host);
}

static int by_start(const void *left, const void *right)
{
    const struct turn *a = left;
    const struct turn *b = right;
    return ORDER(a->span.start, b->span.start);
}

static int by_seat_and_start(const void *left, const void *right)
{
    const int order = compare_seats(left, right);
    return order != 0 ? order : by_start(left, right);
}

/* Joins neighbours that overlap in one seat, and returns how many turns are left. */
static size_t merge_turns(struct turn *turns, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct turn *last = &turns[kept > 0 ? kept - 1 : 0];
        if (kept == 0 || gap_between(last->span, turns[i].span) > 0 ||
            compare_seats(last, &turns[i]) != 0) {
            turns[kept++] = turns[i];
            continue;
        }
        join(last->rank, turns[i].rank);
        last->span = span_covering(last->span, turns[i].span);
    }
    return kept;
}

static size_t count_in_seat(const struct turn *turn, const struct turn *end)
{
    size_t count = 1;
    while (turn + count < end && compare_seats(turn, turn + count) == 0)
        count++;
    return count;
}

/* The seat with the most turns gives the runs. The others' turns follow in order, and where they
 * are fewer, each goes to the nearest run. */
static void join_seats(const struct turn *first, const struct turn *end)
{
    const struct turn *runs = first;
    size_t run_count = 0;
    for (const struct turn *seat = first; seat < end;) {
        const size_t count = count_in_seat(seat, end);
        if (count > run_count) {
            runs = seat;
            run_count = count;
        }
        seat += count;
    }
    for (const struct turn *turn = first; turn < end;) {
        size_t run = 0;
        for (size_t left = count_in_seat(turn, end); left > 0; left--) {
            while (run_count - run > left &&
                   is_nearer(runs[run + 1].span, runs[run].span, turn->span))
                run++;
            join(runs[run++].rank, turn++->rank);
        }
    }
}

static void join_by_name(struct snapshot *snapshot)
{
    struct turn *turns = allocate(snapshot->rank_count, sizeof *turns);
    size_t count = 0;
    for (size_t i = 0; i < snapshot->rank_count; i++) {
        struct rank *rank = &snapshot->ranks[i];
        if (rank->figures->identity.job[0] != '\0')
            turns[count++] = (struct turn){lifetime_of(rank->figures), rank};
    }
    sort(turns, count, sizeof *turns, by_seat_and_start);
    count = merge_turns(turns, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *name = identity_of(&turns[first])->job;
        while (end < count && strcmp(name, identity_of(&turns[end])->job) == 0)
            end++;
        join_seats(&turns[first], &turns[end]);
    }
    free(turns);
}

static void join_by_flows(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->rank_count; i++) {
        struct rank *rank = &snapshot->ranks[i];
        for (size_t j = 0; j < rank->figures->flow_count; j++)
            if (rank->links[j].peer)
                join(rank, rank->links[j].peer);
    }
}

static int by_number(const void *left, const void *right)
{
    const struct rank *a = *(struct rank *const *)left;
    const struct rank *b = *(struct rank *const *)right;
    return a->number != b->number ? ORDER(a->number, b->number) : ORDER(a, b);
}

/* A rank with no number, or with one that is taken, gets one past those of the launcher. */
static void number_ranks(struct job *job)
{
    int64_t next = job->size;
    for (size_t i = 0; i < job->rank_count; i++) {
        job->ranks[i]->number = job->ranks[i]->figures->identity.rank;
        if (job->ranks[i]->number >= next)
            next = job->ranks[i]->number + 1;
    }
    sort(job->ranks, job->rank_count, sizeof *job->ranks, by_number);
    int64_t taken = -1;
    for (size_t i = 0; i < job->rank_count; i++) {
        if (job->ranks[i]->number > taken)
            taken = job->ranks[i]->number;
        else
            job->ranks[i]->number = next++;
    }
    sort(job->ranks, job->rank_count, sizeof *job->ranks, by_number);
    for (size_t i = 0; i < job->rank_count; i++)
        job->ranks[i]->place = i;
}

static void admit(struct job *job, struct rank *rank)
{
    const struct av_figures *process = rank->figures;
    if (job->rank_count == 0 || process->identity.started_at < job->started_at) {
        job->started_at = process->identity.started_at;
        job->id = id_of(process);
    }
    if (job->rank_count == 0 || job->name[0] == '\0')
        job->name = process->identity.job;
    if (job->rank_count == 0 || process->timing < job->timing)
        job->timing = process->timing;
    if (process->taken_at > job->taken_at)
        job->taken_at = process->taken_at;
    if (process->identity.job_size > job->size)
        job->size = process->identity.job_size;
    job->flow_count += process->flow_count;
    job->ranks = grow(job->ranks, job->rank_count, sizeof *job->ranks);
    job->ranks[job->rank_count++] = rank;
}

static int by_age(const void *left, const void *right)
{
    const struct job *a = left;
    const struct job *b = right;
    return a->started_at != b->started_at ? ORDER(a->started_at, b->started_at)
                                          : ORDER(a->id, b->id);
}

void find_jobs(struct snapshot *snapshot, enum grouping grouping)
{
    join_by_name(snapshot);
    join_by_flows(snapshot);
    join_launched_together(snapshot);
    if (grouping == GROUP_RUNS)
        join_nameless_by_time(snapshot);

    snapshot->jobs = allocate(snapshot->rank_count, sizeof *snapshot->jobs);
    size_t *job_of_leader = allocate(snapshot->rank_count, sizeof *job_of_leader);
    for (size_t i = 0; i < snapshot->rank_count; i++) {
        const size_t leader = (size_t)(leader_of(&snapshot->ranks[i]) - snapshot->ranks);
        if (leader == i)
            job_of_leader[leader] = snapshot->job_count++;
        admit(&snapshot->jobs[job_of_leader[leader]], &snapshot->ranks[i]);
    }
    free(job_of_leader);
    for (size_t i = 0; i < snapshot->job_count; i++)
        number_ranks(&snapshot->jobs[i]);
    sort(snapshot->jobs, snapshot->job_count, sizeof *snapshot->jobs, by_age);
}
