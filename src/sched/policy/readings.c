#include "sched/policy/readings.h"

#include "core/system.h"
#include "cosched/files.h"
#include "inject/dice.h"
#include "sched/policy/config/parts.h"
#include "sched/policy/sensors/allowance.h"
#include "sched/policy/sensors/job_meter.h"
#include "tool/arrays.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
    JOBS_IN_A_READING = 32,
    MOST_CPUS = 8192, /* Linux's */
};

/* For this long a job counts as busy, whatever it does: it may be loading, or waiting for peers. */
#define SETTLING_TIME (3 * AV_SECOND / 2)

static const double least_busy_load = 0.25;

struct record {
    struct job_meter meter;
    av_time seen_at;
};

/* Sums since boot, in seconds. */
struct cpu_times {
    double busy, total;
    double pressure;
    av_time at;
};

struct readings {
    int root, proc;
    uint64_t boot;
    struct census census;
    struct record *records;
    size_t count;
    size_t turn;
    struct cpu_times times;
    struct anyverbs_job *jobs;
    struct anyverbs_talk *talks;
};

struct cpu_list {
    cpu_set_t set[MOST_CPUS / CPU_SETSIZE];
    int count;
    uint64_t hash;
    bool is_whole_machine;
};

struct readings *readings_open(void)
{
    struct readings *readings = allocate(1, sizeof *readings);
    readings->root = open("/", O_PATH | O_CLOEXEC);
    readings->proc = open("/proc", O_PATH | O_CLOEXEC);
    char boot[64];
    files_read(readings->proc, "sys/kernel/random/boot_id", boot, sizeof boot);
    readings->boot = hash_text(boot);
    return readings;
}

static void free_records(struct readings *readings)
{
    for (size_t i = 0; i < readings->count; i++)
        job_meter_free(&readings->records[i].meter);
    free(readings->records);
    free(readings->jobs);
    free(readings->talks);
}

void readings_close(struct readings *readings)
{
    if (!readings)
        return;
    free_records(readings);
    free(readings->census.residents);
    av_close(&readings->root);
    av_close(&readings->proc);
    free(readings);
}

static void match_records(struct readings *readings, const struct watched_job *jobs, size_t count,
                          av_time now)
{
    struct record *records = allocate(count, sizeof *records);
    for (size_t i = 0, likely = 0; i < count; i++) {
        records[i] =
            (struct record){.meter = {.root = jobs[i].pid, .efficiency = -1}, .seen_at = now};
        snprintf(records[i].meter.id, sizeof records[i].meter.id, "%s", jobs[i].id);
        for (size_t tried = 0; tried < readings->count; tried++) {
            struct record *old = &readings->records[likely++ % readings->count];
            if (old->meter.root == jobs[i].pid && strcmp(old->meter.id, jobs[i].id) == 0) {
                records[i] = *old;
                *old = (struct record){0};
                break;
            }
        }
    }
    free_records(readings);
    readings->records = records;
    readings->count = count;
    readings->jobs = allocate(count, sizeof *readings->jobs);
    readings->talks = NULL;
}

static void read_some_jobs(struct readings *readings, av_time now)
{
    if (readings->count == 0)
        return;
    pid_t *roots = allocate(readings->count, sizeof *roots);
    for (size_t i = 0; i < readings->count; i++)
        roots[i] = readings->records[i].meter.root;
    census_take(&readings->census, readings->proc, roots, readings->count);
    free(roots);
    for (size_t i = 0; i < readings->count && i < JOBS_IN_A_READING; i++) {
        struct job_meter *meter = &readings->records[readings->turn++ % readings->count].meter;
        if (meter->root > 0)
            job_meter_read(meter, readings->proc, &readings->census, now);
    }
}

static void add_cpu_line(const char *line, struct cpu_list *cpus, struct cpu_times *times)
{
    enum {
        IDLE = 3,
        IO_WAIT,
        COLUMNS = 7 /* the next is time that a hypervisor took */
    };
    char *next;
    const unsigned long cpu = strtoul(line + strlen("cpu"), &next, 10);
    if (!CPU_ISSET_S(cpu, sizeof cpus->set, cpus->set)) {
        cpus->is_whole_machine = false;
        return;
    }
    cpus->hash = av_scramble(cpus->hash ^ cpu);
    for (int column = 0; column < COLUMNS; column++) {
        const double ticks = strtod(next, &next);
        times->total += ticks;
        times->busy += column == IDLE || column == IO_WAIT ? 0 : ticks;
    }
}

static struct cpu_times read_cpu_times(const struct readings *readings, struct cpu_list *cpus,
                                       av_time now)
{
    struct cpu_times times = {.at = now};
    *cpus = (struct cpu_list){.hash = readings->boot, .is_whole_machine = true};
    sched_getaffinity(0, sizeof cpus->set, cpus->set);
    cpus->count = CPU_COUNT_S(sizeof cpus->set, cpus->set);
    FILE *file = files_open(readings->proc, "stat");
    if (!file)
        return times;
    char line[256];
    while (fgets(line, sizeof line, file) && strncmp(line, "cpu", strlen("cpu")) == 0)
        if (line[strlen("cpu")] != ' ')
            add_cpu_line(line, cpus, &times);
    fclose(file);
    return times;
}

/* The machine's pressure tells about this node only if the node is the whole machine. Otherwise the
 * jobs' own waiting has to do. */
static void read_node(struct readings *readings, double running, double waiting, av_time now,
                      struct engine_reading *reading)
{
    struct cpu_list cpus;
    const struct allowance allowance = allowance_read(readings->root);
    const struct cpu_times before = readings->times;
    struct cpu_times *times = &readings->times;
    *times = read_cpu_times(readings, &cpus, now);
    struct anyverbs_load *load = &reading->figures.load;
    load->cpus = fmin(fmax(cpus.count, 1), allowance.quota);
    times->pressure = allowance.pressure;
    if (cpus.is_whole_machine && isinf(allowance.quota))
        times->pressure = read_labelled(readings->proc, "pressure/cpu", "total=") / 1e6;
    const double pressure =
        (times->pressure - before.pressure) / ((double)(now - before.at) / AV_SECOND);
    load->pressure = fmin(1, before.at > 0 && pressure >= 0 ? pressure : waiting / load->cpus);
    /* Under a quota, others matter only once they have used up the CPUs beyond it. */
    if (before.at > 0 && times->total > before.total) {
        const double busy =
            cpus.count * (times->busy - before.busy) / (times->total - before.total);
        load->outside = fmax(0, busy - running - (cpus.count - load->cpus));
    }
    reading->figures.memory = allowance.memory;
    reading->machine = readings->boot != 0 ? (uint32_t)cpus.hash : 0;
}

static bool is_settling(const struct record *record, av_time now)
{
    const av_time end = record->seen_at + SETTLING_TIME;
    return record->meter.read_at < end && (record->meter.root > 0 || now < end);
}

static struct anyverbs_job describe_job(const struct record *record,
                                        const struct watched_job *watched, av_time now)
{
    const struct job_meter *meter = &record->meter;
    struct anyverbs_job job = {.load = meter->running + meter->waiting,
                               .age = (double)watched->age / AV_SECOND,
                               .efficiency = meter->efficiency,
                               .bytes = meter->bytes,
                               .may_move = meter->read_at > 0 && !watched->is_suspended &&
                                           !watched->is_held};
    memcpy(job.id, meter->id, sizeof job.id);
    if (watched->is_suspended)
        job.load = 0;
    else if (is_settling(record, now))
        job.load = fmax(job.load, 1);
    return job;
}

struct engine_reading readings_take(struct readings *readings, const struct watched_job *jobs,
                                    size_t count, av_time now)
{
    match_records(readings, jobs, count, now);
    read_some_jobs(readings, now);
    struct engine_reading reading = {.figures = {.jobs = readings->jobs, .job_count = count}};
    double running = 0;
    double waiting = 0;
    for (size_t i = 0; i < count; i++) {
        const struct job_meter *meter = &readings->records[i].meter;
        readings->jobs[i] = describe_job(&readings->records[i], &jobs[i], now);
        reading.figures.load.own += readings->jobs[i].load;
        reading.figures.load.quiet_jobs +=
            readings->jobs[i].load < least_busy_load || is_settling(&readings->records[i], now);
        running += meter->running;
        waiting += meter->waiting;
        for (size_t j = 0; j < meter->talk_count; j++) {
            readings->talks =
                grow(readings->talks, reading.figures.talk_count, sizeof *readings->talks);
            readings->talks[reading.figures.talk_count++] = meter->talks[j];
        }
    }
    reading.figures.talks = readings->talks;
    read_node(readings, running, waiting, now, &reading);
    return reading;
}
