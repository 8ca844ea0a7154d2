/* Made-up processes for the cmocka tests of this folder. */
#ifndef TESTS_REPORT_UNIT_H
#define TESTS_REPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "report/snapshot.h"
#include "tool/arrays.h"

#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

struct crowd {
    struct av_figures *processes;
    size_t count;
};

static inline av_time seconds(double count)
{
    return (av_time)(count * (double)AV_SECOND);
}

/* Host 7 has LID 7, and the address 10.0.0.7. */
static inline struct av_port_name port_of(unsigned host)
{
    return (struct av_port_name){av_address_from_ipv4(htonl(0x0a000000 + host)), (uint16_t)host};
}

/* It is useful for all its life. The pids count from 1. The result lasts until the next call. */
static inline struct av_figures *add_process(struct crowd *crowd, unsigned host, const char *job,
                                             int32_t rank, double start, double length)
{
    crowd->processes = grow(crowd->processes, crowd->count, sizeof *crowd->processes);
    struct av_figures *process = &crowd->processes[crowd->count++];
    *process = (struct av_figures){
        .identity = {.rank = rank, .started_at = seconds(start)},
        .pid = (int32_t)crowd->count,
        .taken_at = seconds(start + length),
        .has_exited = true,
        .timing = AV_TIMING_MPI,
        .elapsed = seconds(length),
    };
    snprintf(process->identity.host, sizeof process->identity.host, "host%u", host);
    snprintf(process->identity.job, sizeof process->identity.job, "%s", job);
    return process;
}

static inline struct av_flow_figures *add_flow(struct av_figures *process, unsigned host,
                                               uint32_t qp, unsigned peer_host, uint32_t peer_qp)
{
    process->flows = grow(process->flows, process->flow_count, sizeof *process->flows);
    struct av_flow_figures *flow = &process->flows[process->flow_count++];
    *flow = (struct av_flow_figures){.label = {.kind = AV_FLOW_OF_QP,
                                               .type = IBV_QPT_RC,
                                               .state = IBV_QPS_RTS,
                                               .qp_number = qp,
                                               .peer_qp_number = peer_qp,
                                               .port = port_of(host)}};
    if (peer_qp != 0)
        flow->label.peer_port = port_of(peer_host);
    return flow;
}

static inline void add_region(struct av_figures *process, const char *name, double elapsed,
                              double waiting)
{
    process->regions = grow(process->regions, process->region_count, sizeof *process->regions);
    struct av_region_figures *region = &process->regions[process->region_count++];
    *region = (struct av_region_figures){
        .visits = 1, .elapsed = seconds(elapsed), .waiting = seconds(waiting)};
    snprintf(region->name, sizeof region->name, "%s", name);
}

static inline struct snapshot gather(struct crowd *crowd, enum grouping grouping)
{
    const struct snapshot snapshot = snapshot_make(crowd->processes, crowd->count, grouping);
    *crowd = (struct crowd){0};
    return snapshot;
}

static inline void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in \"%s\"", part, text);
}

static inline void assert_near(double value, double wanted)
{
    if (!(value > wanted - 0.0001 && value < wanted + 0.0001))
        fail_msg("%f is not %f", value, wanted);
}

#endif
