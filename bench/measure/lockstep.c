#include "base/process.h"
#include "control/channel.h"
#include "measure/connecting.h"
#include "measure/load.h"
#include "measure/measures.h"

#include <anyverbs/anyverbs.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    CORES = 2,
    DEPTH = 64,
    MOST_WORKERS = 16,
    COMMON_SEED = 1,
    HOG_TURNS = 100000, /* between two looks at its channel */
    CGROUP_TRIES = 200,
};

struct card {
    struct rdma_address address;
    uint64_t qp_number;
};

static unsigned rank_count(const struct worker *worker)
{
    return worker->team_size - worker->job.lockstep.hogs;
}

static void keep_to_two_cores(void)
{
    cpu_set_t cores;
    must(sched_getaffinity(0, sizeof cores, &cores), "read the set of cores");
    if (CPU_COUNT(&cores) < CORES)
        skip_case("it needs two cores");
    for (size_t core = CPU_SETSIZE; CPU_COUNT(&cores) > CORES;)
        CPU_CLR(--core, &cores);
    must(sched_setaffinity(0, sizeof cores, &cores), "keep to two cores");
}

static void send_card(int channel, const struct card *card)
{
    send_rdma_address(channel, &card->address);
    send_number(channel, card->qp_number);
}

static struct card receive_card(const struct worker *worker, int channel)
{
    const struct rdma_address address = receive_rdma_address(worker, channel);
    return (struct card){address, receive_number(channel, UINT32_MAX)};
}

/* Ranks 0 and 1 are a pair, 2 and 3, and so on. */
static struct card swap_with_partner(const struct worker *worker, const struct card *own)
{
    if (!is_leader(worker)) {
        send_card(worker->channel, own);
        return receive_card(worker, worker->channel);
    }
    struct card cards[MOST_WORKERS] = {*own};
    for (unsigned rank = 1; rank < rank_count(worker); rank++)
        cards[rank] = receive_card(worker, worker->channels[rank]);
    for (unsigned rank = 1; rank < rank_count(worker); rank++)
        send_card(worker->channels[rank], &cards[rank ^ 1]);
    return cards[1];
}

static bool is_in_own_cgroup(void)
{
    char text[4096] = "";
    char own[32];
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
    SET_TEXT(own, "anyverbs-cosched-%d-", (int)getpid());
    return strstr(text, own);
}

static void await_cgroup(void)
{
    for (int i = 0; !is_in_own_cgroup(); i++) {
        if (i == CGROUP_TRIES)
            skip_case("--cosched has no right to make a cgroup here");
        sleep_for(10 * MILLISECOND);
    }
}

static void connect_pair(const struct worker *worker, const struct payload *payload)
{
    struct card own = {.address = verbs_api.open(payload, 1)};
    own.qp_number = verbs_api.create_qp(&(struct qp_shape){DEPTH, DEPTH, INLINE_SIZE});
    if (worker->job.cosched && strcmp(worker->job.cosched, "on") == 0)
        await_cgroup();
    const struct card partner = swap_with_partner(worker, &own);
    verbs_api.connect(0, &partner.address, (uint32_t)partner.qp_number);
    for (unsigned i = 0; i < DEPTH; i++)
        verbs_api.post_receive(0);
}

static void take_steps(const struct worker *worker)
{
    const struct lockstep *plan = &worker->job.lockstep;
    struct completion completions[POLL_BATCH];
    uint32_t arrived = 0;
    uint32_t completed = 0;
    for (uint32_t step = 1; step <= plan->steps; step++) {
        bear_load(plan->load_us[worker->rank % 2], plan->turns_per_ms);
        verbs_api.post_send(0, OP_SEND, true);
        while (arrived < step || step - completed >= DEPTH) {
            const size_t count = verbs_api.poll(completions);
            for (size_t i = 0; i < count; i++) {
                arrived += completions[i].is_receive;
                completed += !completions[i].is_receive;
                if (completions[i].is_receive)
                    verbs_api.post_receive(0);
            }
        }
    }
}

/* 0 where it is not known. */
static uint64_t useful_time(void)
{
    struct anyverbs_figures *figures;
    if (anyverbs_read_figures(ANYVERBS_WHOLE_RUN, &figures) < 0)
        return 0;
    const uint64_t useful = figures->useful_ns;
    anyverbs_free_figures(figures);
    return useful;
}

/* It is told when the job has ended, and answers with its CPU time. */
static void be_hog(const struct worker *worker)
{
    start_together(worker);
    const uint64_t before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    while (!has_message(worker->channel))
        compute_turns(HOG_TURNS);
    send_number(worker->channel, read_clock(CLOCK_PROCESS_CPUTIME_ID) - before);
}

static void conclude(const struct worker *worker, uint64_t start, uint64_t useful)
{
    const struct lockstep *plan = &worker->job.lockstep;
    const uint64_t partners_useful = receive_number(worker->channels[1], UINT64_MAX);
    for (unsigned rank = 2; rank < rank_count(worker); rank++)
        receive_number(worker->channels[rank], UINT64_MAX);
    const uint64_t elapsed = now() - start;
    uint64_t hogs_cpu = 0;
    for (unsigned rank = rank_count(worker); rank < worker->team_size; rank++)
        send_number(worker->channels[rank], 0);
    for (unsigned rank = rank_count(worker); rank < worker->team_size; rank++)
        hogs_cpu += receive_number(worker->channels[rank], UINT64_MAX);

    report(JOB_TIME, in_units(elapsed, MILLISECOND));
    if (useful > 0)
        report(LOAD_BALANCE, load_balance_of(useful, partners_useful));
    if (hogs_cpu > 0)
        report(HOG_SLOWDOWN, in_units(plan->hogs * (now() - start), hogs_cpu));
}

/* The library writes the file anew for as long as there is a QP. */
static void discard_report(const char *folder)
{
    verbs_close();
    remove_folder(folder);
}

void measure_lockstep(struct worker *worker)
{
    const struct lockstep *plan = &worker->job.lockstep;
    char folder[] = SCRATCH_FOLDER;
    keep_to_two_cores();
    take_core(worker, false);
    if (worker->rank >= rank_count(worker)) {
        be_hog(worker);
        return;
    }
    if (plan->nice && setpriority(PRIO_PROCESS, 0, plan->nice) != 0)
        skip_case("can't raise the priority: %s", strerror(errno));
    if (plan->reports && (!mkdtemp(folder) || !set_device_option("report", folder)))
        skip_case("can't make a folder for the report: %s", strerror(errno));
    const struct payload payload = payload_create(worker->job.size, COMMON_SEED);
    connect_pair(worker, &payload);

    const uint64_t start = start_together(worker);
    take_steps(worker);
    const uint64_t useful = useful_time();
    if (is_leader(worker))
        conclude(worker, start, useful);
    else
        send_number(worker->channel, useful);
    payload_verify(&payload, payload.size, COMMON_SEED);
    if (plan->reports) {
        meet_team(worker);
        discard_report(folder);
        meet_team(worker);
    }
}
