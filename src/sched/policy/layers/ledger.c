#include "sched/policy/layers/ledger.h"

#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FAILURES = 3
};

static const double first_retry = 15; /* it doubles with each failure */
/* A job that is older when it is first seen has come from elsewhere. */
static const double newborn_age = 2;

/* Two imagined moves stand in for real ones, and later keep the line steady while all are of one
 * size. Each real one halves the weight of those before it in three moves. */
static const double guessed_restart = 0.5;
static const double guessed_bandwidth = 100e6;
static const double guessed_bytes = 256e6;
static const double guess_weight = 0.05;
static const double fading = 0.8;

static void add_move(struct cost_sums *sums, double weight, double bytes, double seconds)
{
    sums->weight += weight;
    sums->bytes += weight * bytes;
    sums->seconds += weight * seconds;
    sums->bytes_squared += weight * bytes * bytes;
    sums->product += weight * bytes * seconds;
}

static void learn_cost(struct cost_sums *sums, double bytes, double seconds)
{
    *sums = (struct cost_sums){sums->weight * fading, sums->bytes * fading, sums->seconds * fading,
                               sums->bytes_squared * fading, sums->product * fading};
    add_move(sums, 1, bytes, seconds);
}

static double expected_cost(struct cost_sums sums, double bytes)
{
    add_move(&sums, guess_weight, 0, guessed_restart);
    add_move(&sums, guess_weight, guessed_bytes,
             guessed_restart + guessed_bytes / guessed_bandwidth);
    const double mean_bytes = sums.bytes / sums.weight;
    const double mean_seconds = sums.seconds / sums.weight;
    const double fitted =
        (sums.product - sums.bytes * mean_seconds) / (sums.bytes_squared - sums.bytes * mean_bytes);
    /* Neither the time for a byte nor the restart may come out negative. */
    const double per_byte = fmin(fmax(fitted, 0), mean_seconds / mean_bytes);
    return mean_seconds + per_byte * (bytes - mean_bytes);
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->jobs);
    free(ledger->histories);
}

static size_t find_from(const struct ledger *ledger, const char *id, size_t likely)
{
    for (size_t i = 0; i < ledger->job_count; i++) {
        const size_t place = (likely + i) % ledger->job_count;
        if (strcmp(ledger->jobs[place].id, id) == 0)
            return place;
    }
    return ledger->job_count;
}

struct anyverbs_job *ledger_job(const struct ledger *ledger, const char *id)
{
    const size_t place = find_from(ledger, id, 0);
    return place < ledger->job_count ? &ledger->jobs[place] : NULL;
}

void ledger_update(struct ledger *ledger, const struct anyverbs_job *jobs, size_t count, double now)
{
    struct anyverbs_job *copies = allocate(count, sizeof *copies);
    struct job_history *histories = allocate(count, sizeof *histories);
    for (size_t i = 0, before = 0; i < count; i++) {
        struct anyverbs_job *job = &copies[i];
        struct job_history *history = &histories[i];
        *job = jobs[i];
        before = find_from(ledger, job->id, before);
        if (before < ledger->job_count)
            *history = ledger->histories[before];
        else
            history->arrived_at = job->age > newborn_age ? now : -INFINITY;
        if (job->may_move && strcmp(job->id, ledger->incoming.id) == 0) {
            ledger->incoming.id[0] = '\0';
            ledger->rests_until = now + ledger->rest;
            history->arrived_at = now;
        }
        job->since_moved = now - history->arrived_at;
        job->move_cost = expected_cost(ledger->costs, (double)job->bytes);
        job->may_move &= history->failures < MOST_FAILURES && now >= history->retry_at;
    }
    ledger_free(ledger);
    ledger->jobs = copies;
    ledger->histories = histories;
    ledger->job_count = count;
    if (now > ledger->incoming_until)
        ledger->incoming.id[0] = '\0';
}

bool ledger_is_free(const struct ledger *ledger, double now)
{
    return ledger->incoming.id[0] == '\0' && ledger->outgoing.id[0] == '\0' &&
           now >= ledger->rests_until;
}

void ledger_end_move(struct ledger *ledger, const struct engine_outcome *outcome, double now)
{
    struct anyverbs_job *job = ledger_job(ledger, outcome->job);
    if (strcmp(outcome->job, ledger->outgoing.id) == 0) {
        ledger->outgoing.id[0] = '\0';
        ledger->rests_until = now + ledger->rest;
    }
    if (outcome->has_moved && outcome->bytes > 0)
        learn_cost(&ledger->costs, (double)outcome->bytes, (double)outcome->duration / AV_SECOND);
    if (!job)
        return;
    job->may_move = false;
    struct job_history *history = &ledger->histories[job - ledger->jobs];
    if (!outcome->has_moved && history->failures < MOST_FAILURES)
        history->retry_at = now + ldexp(first_retry, (int)history->failures++);
}
