#include "measure/idle_qps.h"

#include "control/channel.h"
#include "measure/connecting.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define SETTLING_TIME (100 * MILLISECOND)
#define IDLE_TIME (250 * MILLISECOND)

static double resident_bytes(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return NAN;
    char *next = fgets(line, sizeof line, file);
    fclose(file);
    if (!next)
        return NAN;
    (void)strtod(next, &next); /* the virtual size */
    return strtod(next, NULL) * (double)sysconf(_SC_PAGESIZE);
}

static double count_entries(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return NAN;
    unsigned count = 0;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

void report_threads_and_descriptors(void)
{
    report(THREADS, count_entries("/proc/self/task"));
    report(DESCRIPTORS, count_entries("/proc/self/fd") - 1); /* one is the folder's own */
}

/* So that what a QP allocates only at first use is counted too. */
static void use_each_once(const struct worker *worker)
{
    const uint32_t count = worker->job.idle_qps;
    for (uint32_t qp = 0; qp < count; qp++)
        verbs_api.post_receive(qp);
    meet(worker->channel);
    for (uint32_t qp = 0; qp < count; qp++)
        verbs_api.post_send(qp, OP_SEND, true);
    struct completion completions[POLL_BATCH];
    for (size_t done = 0; done < 2 * (size_t)count;)
        done += verbs_await(completions, UINT64_MAX);
    meet(worker->channel);
}

void connect_idle_qps(const struct worker *worker, const struct rdma_address *peer)
{
    const uint32_t count = worker->job.idle_qps;
    const double before = resident_bytes();
    const uint64_t start = now();
    connect_qps(&verbs_api, worker->channel, peer, &(struct qp_shape){1, 1, 0}, 0, count);
    use_each_once(worker);
    report(SETUP_TIME, in_units(now() - start, MILLISECOND));
    report(MEMORY_PER_QP, (resident_bytes() - before) / count);

    /* The main thread's own waking is no cost of the device's. */
    sleep_for(SETTLING_TIME);
    const uint64_t process = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    const uint64_t thread = read_clock(CLOCK_THREAD_CPUTIME_ID);
    sleep_for(IDLE_TIME);
    const uint64_t by_thread = read_clock(CLOCK_THREAD_CPUTIME_ID) - thread;
    const uint64_t by_process = read_clock(CLOCK_PROCESS_CPUTIME_ID) - process;
    report(IDLE_CPU, 100 * in_units(by_process - LESSER(by_thread, by_process), IDLE_TIME));
}
