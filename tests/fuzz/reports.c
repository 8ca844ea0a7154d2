/* Report files: read, merged into jobs, and printed in every format. */
#include "target.h"

#include "monitor/report_text.h"
#include "report/formats.h"
#include "report/reader.h"
#include "report/recent.h"
#include "tool/arrays.h"
#include "util/utf8.h"

#include <jansson.h>
#include <stdlib.h>

enum {
    MOST_PROCESSES = 6,
    MOST_ITEMS = 4,
};

/* A stream into memory. */
static struct {
    char *text;
    size_t length;
} output;

static FILE *begin_output(void)
{
    FILE *stream = open_memstream(&output.text, &output.length);
    EXPECT(stream);
    return stream;
}

static void draw_name(char *name, size_t size)
{
    static const char *const words[] = {"a",    "b",   "\"",           "\\",       "\n", "\x1b[2J",
                                        "\xc3", "<x>", "\xe2\x82\xac", "\xc2\x9b", " ",  NULL};
    if (input_below(4) == 3)
        input_text(name, 0, size, words);
    else
        snprintf(name, size, "%.*s", (int)input_below(3), "ab");
}

/* Few values, so that flows meet. */
static struct av_port_name draw_port(void)
{
    struct av_port_name port = {.lid = (uint16_t)input_below(3)};
    if (input_below(4) < 3)
        port.gid = av_address_from_ipv4(htonl(input_rarely() ? INADDR_LOOPBACK : 0x0a000001));
    return port;
}

static struct av_volume draw_volume(void)
{
    const uint64_t messages = input_near(3);
    return (struct av_volume){messages, input_near(4096)};
}

static void draw_flow(struct av_flow_figures *flow)
{
    flow->label.kind = (uint8_t)(AV_FLOW_OF_QP + input_below(3) * input_either());
    flow->label.type = input_byte();
    flow->label.state = (uint8_t)input_below(9);
    flow->label.is_closed = input_either();
    flow->label.is_native = input_rarely();
    flow->label.qp_number = 1 + input_below(2);
    flow->label.peer_qp_number = input_below(3);
    flow->label.port = draw_port();
    flow->label.peer_port = draw_port();
    flow->counts.sent = draw_volume();
    flow->counts.received = draw_volume();
    flow->counts.sent_unseen = draw_volume();
    flow->counts.received_unseen = draw_volume();
    flow->counts.retries = input_near(0);
    flow->counts.errors = input_near(0);
}

static void print_drawn_process(void)
{
    struct av_region_figures regions[MOST_ITEMS] = {0};
    struct av_flow_figures flows[MOST_ITEMS] = {0};
    struct av_figures process = {.regions = regions, .flows = flows};
    draw_name(process.identity.host, sizeof process.identity.host);
    draw_name(process.identity.job, sizeof process.identity.job);
    draw_name(process.identity.command, sizeof process.identity.command);
    process.identity.rank = (int32_t)input_near(input_below(4) - UINT64_C(1));
    process.identity.job_size = (int32_t)input_near(input_below(4));
    process.identity.started_at = input_near(input_below(4) * AV_SECOND);
    process.taken_at = input_near(process.identity.started_at + input_below(3) * AV_SECOND);
    process.pid = (int32_t)input_near(input_byte());
    process.timing = (enum av_timing)(AV_TIMING_MPI - input_below(3) * input_either());
    process.elapsed = input_near(AV_SECOND);
    process.waiting = input_near(process.elapsed / (1 + input_below(4)));
    process.cpu = input_near(AV_SECOND);
    process.knows_run_queue = input_either();
    process.run_queue = input_near(0);
    process.region_count = input_below(MOST_ITEMS);
    for (size_t i = 0; i < process.region_count; i++) {
        draw_name(regions[i].name, sizeof regions[i].name);
        regions[i].elapsed = input_near(AV_SECOND);
        regions[i].waiting = regions[i].elapsed / (1 + input_below(4));
    }
    process.flow_count = input_below(MOST_ITEMS);
    for (size_t i = 0; i < process.flow_count; i++)
        draw_flow(&flows[i]);
    FILE *stream = begin_output();
    av_report_print(stream, &process);
    EXPECT(fclose(stream) == 0);
}

static char *print_process(const struct av_figures *process)
{
    FILE *stream = begin_output();
    av_report_print(stream, process);
    EXPECT(fclose(stream) == 0);
    return output.text;
}

static void expect_round_trip(const struct av_figures *process)
{
    char *first = print_process(process);
    struct av_figures again;
    struct fault fault;
    EXPECT(read_report(first, strlen(first), &again, &fault));
    char *second = print_process(&again);
    EXPECT(strcmp(first, second) == 0);
    av_figures_free(&again);
    free(first);
    free(second);
}

static struct snapshot draw_snapshot(void)
{
    struct av_figures *processes = allocate(MOST_PROCESSES, sizeof *processes);
    size_t count = 0;
    for (unsigned left = 1 + input_below(MOST_PROCESSES); left > 0; left--) {
        print_drawn_process();
        char *text = output.text;
        struct fault fault;
        if (read_report(text, input_garble(text, output.length), &processes[count], &fault)) {
            expect_round_trip(&processes[count++]);
        } else {
            expect_one_line(fault.text, strlen(fault.text));
            target_reached("refusal");
        }
        free(text);
    }
    return snapshot_make(processes, count, input_either() ? GROUP_RUNS : GROUP_JOBS);
}

static void expect_printable(FILE *stream)
{
    EXPECT(fclose(stream) == 0 && strlen(output.text) == output.length);
    for (const char *next = output.text; *next != '\0'; next += av_utf8_length(next))
        EXPECT(av_utf8_length(next) > 0 && (*next == '\n' || (uint8_t)*next >= ' '));
    EXPECT(!strstr(output.text, "\xc2\x9b"));
}

static void expect_json(FILE *stream)
{
    EXPECT(fclose(stream) == 0);
    json_t *root = json_loadb(output.text, output.length, JSON_REJECT_DUPLICATES, NULL);
    const json_t *balance = json_object_get(root, "load_balance");
    EXPECT(root && json_real_value(balance) >= 0 && json_real_value(balance) <= 1);
    json_decref(root);
    free(output.text);
}

static void print_run(const struct snapshot *snapshot)
{
    const size_t count = snapshot->job_count;
    struct run run = run_make(snapshot, count > 0 ? 1 + input_below(count) : 0, 0);
    FILE *stream = begin_output();
    print_run_text(stream, &run);
    expect_printable(stream);
    free(output.text);

    stream = begin_output();
    print_run_html(stream, &run);
    expect_printable(stream);
    EXPECT(!strstr(output.text, "<x>") && !strstr(output.text, "\"nan") &&
           !strstr(output.text, "\"-nan"));
    free(output.text);

    stream = begin_output();
    print_run_json(stream, &run);
    expect_json(stream);
    run_free(&run);
}

static void print_jobs(const struct snapshot *snapshot)
{
    FILE *stream = begin_output();
    print_jobs_text(stream, snapshot);
    expect_printable(stream);
    free(output.text);

    stream = begin_output();
    print_jobs_json(stream, snapshot);
    expect_json(stream);

    stream = begin_output();
    print_jobs_prometheus(stream, snapshot);
    EXPECT(fclose(stream) == 0);
    for (const char *line = output.text; *line != '\0'; line = strchr(line, '\n') + 1)
        EXPECT(line[0] == '#' || strncmp(line, "anyverbs_", strlen("anyverbs_")) == 0);
    free(output.text);
}

static void check_job(const struct job *job)
{
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct rank *rank = job->ranks[i];
        EXPECT(rank->number > (i > 0 ? job->ranks[i - 1]->number : -1));
        for (size_t j = 0; j < rank->figures->flow_count; j++) {
            const struct link *link = &rank->links[j];
            EXPECT(!link->peer || (link->peer->place < job->rank_count &&
                                   job->ranks[link->peer->place] == link->peer));
            EXPECT(!link->reverse || link->reverse->reverse == link);
            if (link->reverse && link->peer != rank)
                target_reached("pair");
        }
    }
}

static void run_input(void)
{
    struct snapshot before = draw_snapshot();
    struct snapshot now = draw_snapshot();
    for (size_t i = 0; i < before.job_count; i++)
        check_job(&before.jobs[i]);
    if (before.job_count > 1)
        target_reached("several runs");
    print_run(&before);
    find_recent(&now, &before, AV_SECOND);
    print_jobs(&now);
    snapshot_free(&before);
    snapshot_free(&now);
}

const struct target target = {
    .run = run_input,
    .milestones = (const char *const[]){"refusal", "pair", "several runs", NULL},
};
