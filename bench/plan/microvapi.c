/* MicroVAPI's experiments, and two more on its ideas. Each varies one thing. */
#include "plan/suites.h"

#include <string.h>

enum {
    DURATION_MS = 20,
    STEPS = 40, /* 1, 2, 3, 4, 6, 8, 12 ... 768K, 1M */
    BUSY_QPS = 8,
};

static enum operation first_operation(const struct options *options)
{
    enum operation operation = OP_SEND;
    while (!has_member(options->operations, operation))
        operation++;
    return operation;
}

/* With the first operation that the user chose, through `api` unless that was left out. */
static struct job plain_job(const struct options *options, enum transport api, enum pattern pattern)
{
    struct job job = default_job(options, DURATION_MS);
    const enum transport other_api = api == VIA_VAPI ? VIA_VERBS : VIA_VAPI;
    job.transport = has_member(options->apis, api) ? api : other_api;
    job.operation = first_operation(options);
    job.pattern = pattern;
    return job;
}

static struct experiment *begin(struct results *results, const struct experiment *model,
                                const struct job *job)
{
    struct experiment *experiment = add_experiment(results, model);
    SET_TEXT(experiment->title, "%s: %s of %s through %s", model->title,
             job->pattern == STREAM ? "a stream" : "ping-pong", operation_names[job->operation],
             transport_names[job->transport]);
    return experiment;
}

void plan_microvapi(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "microvapi",
        .title = "raw against tcp",
        .axis = "message size",
        .shown = {LATENCY_MEDIAN, BANDWIDTH},
        .plotted_count = 2,
        .comparisons = {{"tcp", LATENCY_MEDIAN}, {"tcp", BANDWIDTH}},
    };
    uint32_t steps[STEPS + 1] = {0, 1};
    for (unsigned i = 2; i <= STEPS; i++)
        steps[i] = (2 + i % 2) << (i / 2 - 1);
    const struct sizes sizes =
        choose_sizes(options, (struct sizes){steps, COUNT(steps)}, SIZES(0, KIB, 32 * KIB, MIB));

    struct job job = plain_job(options, VIA_VAPI, PING_PONG);
    struct experiment *experiment = begin(results, &model, &job);
    for (size_t i = 0; i < sizes.count; i++) {
        job.size = sizes.at[i];
        for (size_t next = 0; next < options->backend_count && job_is_possible(&job); next++) {
            const char *backend = options->backends[next];
            const bool is_raw = strcmp(backend, "raw") == 0;
            if (!is_raw && strcmp(backend, "tcp") != 0)
                continue;
            struct bench_case *added = add_device_case(experiment, backend, "", job);
            for (size_t place = 0; is_raw && model.comparisons[place].heading; place++)
                SET_TEXT(added->baselines[place], "tcp");
        }
    }
}

static void add_fragment_cases(const struct options *options, struct experiment *experiment,
                               struct job job, uint32_t fragment_size)
{
    const struct sizes sizes = choose_sizes(options, SIZES(MIB), SIZES(MIB));
    SET_TEXT(job.settings[SET_FRAGMENT_SIZE], "%u", fragment_size);
    for (size_t i = 0; i < sizes.count * options->backend_count * 2; i++) {
        job.pattern = i % 2 ? STREAM : PING_PONG;
        job.size = sizes.at[i / 2 % sizes.count];
        char variant[NAME_SIZE];
        SET_TEXT(variant, "%s %s", format_size(job.size).text,
                 job.pattern == STREAM ? "stream" : "ping-pong");
        if (job_is_possible(&job))
            add_device_case(experiment, options->backends[i / 2 / sizes.count], variant, job)->x =
                fragment_size;
    }
}

void plan_fragments(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "fragments",
        .axis = "fragment size",
        .shown = {BANDWIDTH},
        .plotted_count = 1,
    };
    const struct sizes fragments = options->is_quick ? SIZES(4 * KIB, 64 * KIB, MIB)
                                                     : SIZES(KIB, 5000, 16 * KIB, 32 * KIB,
                                                             64 * KIB, 128 * KIB, 256 * KIB, MIB);
    const struct job job = plain_job(options, VIA_VERBS, PING_PONG);
    struct experiment *experiment = add_experiment(results, &model);
    SET_TEXT(experiment->title, "Fragment sizes: %s through %s", operation_names[job.operation],
             transport_names[job.transport]);
    for (size_t i = 0; i < fragments.count; i++)
        add_fragment_cases(options, experiment, job, fragments.at[i]);
}

/* Two values of a setting, of which the second is the baseline. */
struct contest {
    enum setting setting;
    const char *values[2];
};

static void add_contest(const struct options *options, struct experiment *experiment,
                        const struct contest *contest, struct job job, const char *detail)
{
    char variants[2][NAME_SIZE];
    for (size_t side = 0; side < 2; side++)
        SET_TEXT(variants[side], "%s%s", contest->values[side], detail);
    for (size_t i = 0; i < 2 * options->backend_count && job_is_possible(&job); i++) {
        const size_t side = i % 2;
        SET_TEXT(job.settings[contest->setting], "%s", contest->values[side]);
        struct bench_case *added =
            add_device_case(experiment, options->backends[i / 2], variants[side], job);
        if (side == 0)
            compare_with_variant(added, variants[1]);
    }
}

void plan_order(const struct options *options, struct results *results)
{
    static const struct contest contest = {SET_FRAGMENT_ORDER, {"reverse", "forward"}};
    struct experiment model = {
        .title = "Order of fragments",
        .axis = "message size",
        .shown = {BANDWIDTH},
        .plotted_count = 1,
        .comparisons = {{"forward", BANDWIDTH}},
    };
    const struct sizes sizes = choose_sizes(options, SIZES(256 * KIB, MIB, 4 * MIB), SIZES(MIB));
    for (enum pattern pattern = PING_PONG; pattern <= STREAM; pattern++) {
        struct job job = plain_job(options, VIA_VERBS, pattern);
        model.name = pattern == STREAM ? "order-stream" : "order-pingpong";
        struct experiment *experiment = begin(results, &model, &job);
        for (size_t i = 0; i < sizes.count; i++) {
            job.size = sizes.at[i];
            add_contest(options, experiment, &contest, job, "");
        }
    }
}

static void plan_daemons_for(const struct options *options, struct results *results,
                             const struct experiment *model, struct job job)
{
    static const struct contest contest = {SET_PROGRESS, {"per-qp", "shared"}};
    struct experiment *experiment = begin(results, model, &job);
    const struct sizes usual = job.pattern == STREAM ? SIZES(64 * KIB) : SIZES(8);
    const struct sizes sizes = choose_sizes(options, usual, usual);
    char crowd[NAME_SIZE];
    SET_TEXT(crowd, ", %d QPs", BUSY_QPS);
    for (size_t i = 0; i < sizes.count; i++) {
        job.size = sizes.at[i];
        job.active_qps = 1;
        add_contest(options, experiment, &contest, job, ", 1 QP");
        job.active_qps = BUSY_QPS;
        add_contest(options, experiment, &contest, job, crowd);
    }
}

void plan_daemons(const struct options *options, struct results *results)
{
    static const struct experiment ping_pong = {
        .name = "daemons-pingpong",
        .title = "Own daemons against shared",
        .shown = {LATENCY_MEDIAN, LATENCY_P99, CPU_PER_MESSAGE, THREADS},
        .plotted_count = 1,
        .comparisons = {{"shared", LATENCY_MEDIAN}},
    };
    static const struct experiment stream = {
        .name = "daemons-stream",
        .title = "Own daemons against shared",
        .shown = {BANDWIDTH, CPU_CORES, THREADS},
        .plotted_count = 1,
        .comparisons = {{"shared", BANDWIDTH}},
    };
    struct job job = plain_job(options, VIA_VERBS, PING_PONG);
    /* Its target makes no call, so the daemons do all the work. */
    if (has_member(options->operations, OP_WRITE))
        job.operation = OP_WRITE;
    plan_daemons_for(options, results, &ping_pong, job);
    job.pattern = STREAM;
    plan_daemons_for(options, results, &stream, job);
}
