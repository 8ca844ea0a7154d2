/* A job's efficiency and traffic, from the figures that its processes publish. */
#include "core/numbers.h"
#include "inject/dice.h"
#include "monitor/survey.h"
#include "sched/policy/sensors/job_meter.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

/* Looking for a process's figures means asking about every segment of the machine, and most
 * processes have none. */
#define LONGEST_SEARCH_GAP (16 * AV_SECOND)

/* For a second. Less is not worth a place among the talks. */
static const double fewest_messages = 10;
static const double fewest_bytes = 100e3;

struct publisher {
    pid_t pid;
    av_time seen_at;
    av_time search_at;
    bool is_talking;
    const struct av_sheet *sheet;
    struct av_figures figures; /* of the last look */
};

struct period {
    double seconds;
    av_time elapsed, waiting;
};

static uint64_t name_end(const struct av_port_name *port, uint32_t qp_number)
{
    const uint8_t *bytes = port->gid.bytes;
    const uint64_t high = av_take64(&bytes);
    return av_roll(high, av_take64(&bytes), qp_number);
}

static double rate_of(uint64_t now, uint64_t before, double seconds)
{
    return now > before ? (double)(now - before) / seconds : 0;
}

static double weight_of(const struct anyverbs_talk *talk)
{
    return talk->messages / fewest_messages + talk->bytes / fewest_bytes;
}

static int by_falling_weight(const void *a, const void *b)
{
    return ORDER(weight_of(b), weight_of(a));
}

static void add_talk(struct job_meter *meter, const struct av_flow_figures *flow,
                     const struct av_flow_figures *before, double seconds)
{
    const struct av_flow_label *label = &flow->label;
    if (label->peer_qp_number == 0 || label->is_closed ||
        label->qp_number != before->label.qp_number ||
        label->peer_qp_number != before->label.peer_qp_number)
        return;
    const struct av_flow_counts *now = &flow->counts;
    const struct av_flow_counts *then = &before->counts;
    struct anyverbs_talk talk = {
        .own_end = name_end(&label->port, label->qp_number),
        .peer_end = name_end(&label->peer_port, label->peer_qp_number),
        .messages = rate_of(now->sent.messages + now->received.messages,
                            then->sent.messages + then->received.messages, seconds),
        .bytes = rate_of(now->sent.bytes + now->received.bytes,
                         then->sent.bytes + then->received.bytes, seconds)};
    if (weight_of(&talk) < 1)
        return;
    memcpy(talk.job, meter->id, sizeof talk.job);
    meter->talks = grow(meter->talks, meter->talk_count, sizeof talk);
    meter->talks[meter->talk_count++] = talk;
}

static void forget(struct publisher *publisher)
{
    av_survey_detach(publisher->sheet);
    av_figures_free(&publisher->figures);
    publisher->sheet = NULL;
    publisher->is_talking = false;
    publisher->figures = (struct av_figures){0};
}

static void read_publisher(struct job_meter *meter, struct publisher *publisher,
                           struct period *period, av_time now)
{
    /* A silent one may have a new sheet, after an exec or a move that failed. */
    if (!publisher->is_talking && now >= publisher->search_at) {
        av_survey_detach(publisher->sheet);
        publisher->sheet = av_survey_attach(publisher->pid);
        publisher->search_at = now + AV_MIN((now - publisher->seen_at) / 2, LONGEST_SEARCH_GAP);
    }
    struct av_figures figures;
    if (!publisher->sheet || av_survey_read(publisher->sheet, publisher->pid, &figures) != 0)
        return;
    const struct av_figures *before = &publisher->figures;
    const size_t earlier_talks = meter->talk_count;
    for (size_t i = 0; i < figures.flow_count && i < before->flow_count; i++)
        add_talk(meter, &figures.flows[i], &before->flows[i], period->seconds);
    publisher->is_talking = meter->talk_count > earlier_talks;
    if (figures.timing != AV_TIMING_NONE && figures.elapsed > before->elapsed &&
        figures.waiting >= before->waiting) {
        period->elapsed += figures.elapsed - before->elapsed;
        period->waiting += figures.waiting - before->waiting;
    }
    av_figures_free(&publisher->figures);
    publisher->figures = figures;
    if (figures.has_exited)
        forget(publisher);
}

/* Both the old list and the new are in rising order. */
void read_publishers(struct job_meter *meter, const pid_t *pids, size_t count, av_time now)
{
    struct publisher *publishers = allocate(count, sizeof *publishers);
    for (size_t i = 0, old = 0; i < count; i++) {
        while (old < meter->publisher_count && meter->publishers[old].pid < pids[i])
            old++;
        publishers[i] = (struct publisher){.pid = pids[i], .seen_at = now};
        if (old < meter->publisher_count && meter->publishers[old].pid == pids[i]) {
            publishers[i] = meter->publishers[old];
            meter->publishers[old++] = (struct publisher){0};
        }
    }
    free_publishers(meter);
    meter->publishers = publishers;
    meter->publisher_count = count;

    struct period period = {.seconds = (double)(now - meter->read_at) / AV_SECOND};
    for (size_t i = 0; i < count; i++)
        read_publisher(meter, &publishers[i], &period, now);
    sort(meter->talks, meter->talk_count, sizeof *meter->talks, by_falling_weight);
    meter->talk_count = AV_MIN(meter->talk_count, MOST_TALKS);
    meter->efficiency =
        period.elapsed > 0 ? fmax(0, 1 - (double)period.waiting / (double)period.elapsed) : -1;
}

void free_publishers(struct job_meter *meter)
{
    for (size_t i = 0; i < meter->publisher_count; i++)
        forget(&meter->publishers[i]);
    free(meter->publishers);
    free(meter->talks);
    meter->talks = NULL;
    meter->talk_count = 0;
}
