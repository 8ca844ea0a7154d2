#include "probe/speed.h"

#include "core/system.h"
#include "probe/median.h"
#include "tool/ending.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The unit: a core of speed 1 takes this long for a batch. Changing either spoils all files. */
#define BATCH_TIME (100 * AV_MICROSECOND)
enum {
    BATCH_STEPS = 40000,
    CELLS = 2048, /* they fit the first cache */
};

struct worker {
    pthread_t thread;
    av_time start; /* of the window; it works before that too */
    av_time window;
    double core_speed;
    double share;
    uint64_t state;
    double cells[CELLS];
};

/* A mix of integer arithmetic, scattered loads, floating point and stores. */
__attribute__((noinline, aligned(64), no_sanitize("address", "thread", "undefined"))) static void
compute_batch(struct worker *worker)
{
    uint64_t state = worker->state;
    double mean = 0;
    for (uint32_t step = 0; step < BATCH_STEPS; step++) {
        state = (state ^ state >> 29) * UINT64_C(6364136223846793005) + step;
        mean =
            0.5 * mean + worker->cells[CELLS / 2 + (state >> 54)] + (double)(int32_t)(state >> 40);
        worker->cells[step % (CELLS / 2)] = mean;
    }
    worker->state = state;
}

/* A quota hands out CPU time in bursts. A weight that fades towards both ends of the window makes
 * the share come out the same wherever they fall, and whatever the period. Its mean is 1. */
static double weight_at(double part_of_window)
{
    return 1 - cos(2 * M_PI * part_of_window);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    double *times = NULL;
    size_t count = 0;
    av_time used = av_read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (av_time now = av_clock(); now < worker->start + worker->window || count == 0;
         now = av_clock()) {
        compute_batch(worker);
        const av_time before = used;
        used = av_read_clock(CLOCK_THREAD_CPUTIME_ID);
        if (now < worker->start || used == before)
            continue;
        const double time = (double)(used - before);
        const double window = (double)worker->window;
        worker->share += weight_at((double)(now - worker->start) / window) * time / window;
        times = grow(times, count, sizeof *times);
        times[count++] = time;
    }
    /* Interrupts and a virtual machine's neighbours only ever slow a batch down. */
    sort(times, count, sizeof *times, compare_figures);
    worker->core_speed = BATCH_TIME / times[count / 10];
    free(times);
    return NULL;
}

/* The caller frees the workers. */
static struct worker *keep_busy(uint32_t threads, av_time window)
{
    struct worker *workers = allocate(threads, sizeof *workers);
    /* Time for the threads to spread, for clocks to rise, and for saved quota to run out. */
    const av_time start = av_clock() + window / 8;
    for (uint32_t i = 0; i < threads; i++) {
        workers[i].start = start;
        workers[i].window = window;
        const int error = pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        if (error)
            die(EXIT_OWN_ERROR, "can't start %u threads: %s", threads, strerror(error));
    }
    for (uint32_t i = 0; i < threads; i++)
        pthread_join(workers[i].thread, NULL);
    return workers;
}

struct speed measure_speed(uint32_t threads, av_time window)
{
    struct worker *workers = keep_busy(1, window);
    struct speed speed = {.core_speed = workers->core_speed, .lone_share = workers->share};
    if (threads > 1) {
        free(workers);
        workers = keep_busy(threads, window);
    }
    double share = 0;
    double rate = 0;
    for (uint32_t i = 0; i < threads; i++) {
        share += workers[i].share;
        rate += workers[i].share * workers[i].core_speed;
    }
    /* Below one core, the figure also scales the speed of a lone rank, which no sibling slows. */
    speed.cpus = share < 1 ? share : fmin(rate / speed.core_speed, threads);
    free(workers);
    return speed;
}
