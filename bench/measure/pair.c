/* The timing of a ping-pong and of a stream, which is the same for every carrier. */
#include "base/statistics.h"
#include "control/channel.h"
#include "measure/carrier.h"
#include "measure/measures.h"
#include "measure/tools.h"

enum {
    MAX_SAMPLES = 8 * 1000 * 1000,
    MIN_SAMPLES = 3,
    WARM_UP_SHARE = 4, /* a quarter of the duration */
    PARTS_PER_CORE = 1000 * 1000,
    MAX_CORES = 1 << 16,
};

struct stopwatch {
    uint64_t started;
    uint64_t cpu_at_start;
};

/* What the two ends did in the timed part. */
struct tally {
    uint64_t messages;
    uint64_t elapsed;
    double cores;
};

static struct stopwatch start_stopwatch(void)
{
    const uint64_t cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    return (struct stopwatch){now(), cpu};
}

static double cores_used(const struct stopwatch *watch)
{
    const uint64_t cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID) - watch->cpu_at_start;
    return in_units(cpu, now() - watch->started);
}

static void send_cores(const struct worker *worker, const struct stopwatch *watch)
{
    send_number(worker->channel, (uint64_t)(cores_used(watch) * PARTS_PER_CORE));
}

static double receive_cores(const struct worker *worker)
{
    return in_units(receive_number(worker->channel, (uint64_t)MAX_CORES * PARTS_PER_CORE),
                    PARTS_PER_CORE);
}

static void report_tally(const struct job *job, const struct tally *tally)
{
    if (tally->messages == 0)
        fail_case("no message arrived");
    const double rate = (double)tally->messages / in_units(tally->elapsed, SECOND);
    report(BANDWIDTH, rate * job->size / MIB);
    report(MESSAGE_RATE, rate / 1e6);
    report(CPU_CORES, tally->cores);
    report(CPU_PER_MESSAGE, tally->cores / rate * 1e6);
}

static void report_latencies(double *samples, size_t count, const struct tally *tally)
{
    const struct summary summary = summarise(samples, count);
    report(LATENCY_MEDIAN, summary.median);
    report(LATENCY_MEAN, in_units(tally->elapsed, MICROSECOND) / (double)tally->messages);
    report(LATENCY_P99, percentile(samples, count, 990));
    report(LATENCY_P999, percentile(samples, count, 999));
    report(LATENCY_MAX, summary.most);
}

static void make_round_trip(const struct job *job, const struct carrier *carrier)
{
    carrier->send();
    if (job->operation != OP_READ)
        carrier->receive();
}

static void lead_ping_pong(const struct worker *worker, const struct carrier *carrier)
{
    const struct job *job = &worker->job;
    const uint64_t duration = job->duration_ms * MILLISECOND;
    const uint64_t legs = job->operation == OP_READ ? 1 : 2;
    double *samples = map_memory(MAX_SAMPLES * sizeof *samples);

    /* The first one connects, which may take longer than the whole warm-up. */
    make_round_trip(job, carrier);
    size_t count = 0;
    for (const uint64_t end = now() + duration / WARM_UP_SHARE; now() < end; count++) {
        make_round_trip(job, carrier);
        for (size_t i = 0; i <= WARM_UP_SHARE; i++) /* takes the page faults early */
            samples[(count * (WARM_UP_SHARE + 1) + i) % MAX_SAMPLES] = 0;
    }

    const struct stopwatch watch = start_stopwatch();
    uint64_t time = watch.started;
    for (count = 0; count < MIN_SAMPLES || (time < watch.started + duration && count < MAX_SAMPLES);
         count++) {
        const uint64_t before = time;
        make_round_trip(job, carrier);
        time = now();
        samples[count] = in_units(time - before, legs * MICROSECOND);
    }
    struct tally tally = {count * legs, time - watch.started, cores_used(&watch)};
    send_number(worker->channel, 0);
    tally.cores += receive_cores(worker);
    report_tally(job, &tally);
    report_latencies(samples, count, &tally);
}

static void follow_ping_pong(const struct worker *worker, const struct carrier *carrier)
{
    const struct stopwatch watch = start_stopwatch();
    while (worker->job.operation != OP_READ && carrier->receive() && carrier->send())
        continue;
    receive_number(worker->channel, 0);
    send_cores(worker, &watch);
}

/* The time runs until the peer has confirmed what arrived. */
static struct tally lead_burst(const struct worker *worker, const struct carrier *carrier,
                               uint64_t duration)
{
    const struct stopwatch watch = start_stopwatch();
    send_number(worker->channel, carrier->pour(watch.started + duration));
    struct tally tally = {.messages = receive_number(worker->channel, UINT64_MAX)};
    tally.elapsed = now() - watch.started;
    tally.cores = cores_used(&watch);
    tally.cores += receive_cores(worker);
    return tally;
}

static void follow_burst(const struct worker *worker, const struct carrier *carrier)
{
    const struct stopwatch watch = start_stopwatch();
    send_number(worker->channel, carrier->absorb());
    send_cores(worker, &watch);
}

static void stream(const struct worker *worker, const struct carrier *carrier)
{
    const uint64_t duration = worker->job.duration_ms * MILLISECOND;
    if (is_leader(worker)) {
        lead_burst(worker, carrier, duration / WARM_UP_SHARE);
        take_core(worker, false);
        const struct tally tally = lead_burst(worker, carrier, duration);
        report_tally(&worker->job, &tally);
    } else {
        follow_burst(worker, carrier);
        take_core(worker, false);
        follow_burst(worker, carrier);
    }
}

static size_t bytes_to_verify(const struct worker *worker)
{
    const struct job *job = &worker->job;
    if (job->operation == OP_READ)
        return is_leader(worker) ? job->size : 0;
    if (job->pattern == PING_PONG)
        return job->size - (uses_device(job) && job->operation == OP_WRITE);
    /* A stream of datagrams loses some, so no byte's place is known. */
    const bool is_reliable = uses_device(job) || job->transport == VIA_TCP;
    return is_reliable && !is_leader(worker) ? job->size : 0;
}

void measure_pair(struct worker *worker)
{
    if (uses_tool(&worker->job)) {
        measure_with_tool(worker);
        return;
    }
    const struct carrier *carrier = uses_device(&worker->job) ? &rdma_carrier : &socket_carrier;
    const struct payload payload = payload_create(worker->job.size, worker->rank);
    carrier->open(worker, &payload);
    meet(worker->channel);
    /* The scheduler would take much of a short case to part two spinning processes. */
    take_core(worker, false);

    if (worker->job.pattern == STREAM)
        stream(worker, carrier);
    else if (is_leader(worker))
        lead_ping_pong(worker, carrier);
    else
        follow_ping_pong(worker, carrier);

    payload_verify(&payload, bytes_to_verify(worker), !worker->rank);
    meet(worker->channel);
}
