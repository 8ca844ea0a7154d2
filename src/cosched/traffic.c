#include "cosched/traffic.h"

#include "core/numbers.h"
#include "core/system.h"
#include "monitor/sheet.h"

/* Not av_survey_read, which also copies every label and asks the kernel about every thread. */
static uint64_t count_events(const struct av_sheet *sheet)
{
    const uint32_t stated_flows = sheet->flow_count;
    const uint32_t flows = AV_MIN(stated_flows, AV_MOST_FLOWS);
    uint64_t events = 0;
    for (uint32_t i = 0; i < flows; i++) {
        const struct av_flow_counts *counts = &sheet->flows[i].counts;
        events += __atomic_load_n(&counts->sent.messages, __ATOMIC_RELAXED) +
                  __atomic_load_n(&counts->received.messages, __ATOMIC_RELAXED);
    }
    for (size_t i = 0; i < AV_MOST_ACCOUNTS; i++)
        events += sheet->accounts[i].mpi_calls;
    return events;
}

bool traffic_attach(struct traffic *traffic, pid_t pid)
{
    const struct av_sheet *sheet = av_survey_attach(pid);
    if (sheet)
        *traffic = (struct traffic){sheet, count_events(sheet), av_clock()};
    return sheet != NULL;
}

double traffic_rate(struct traffic *traffic)
{
    const struct traffic before = *traffic;
    traffic->events = count_events(traffic->sheet);
    traffic->read_at = av_clock();
    /* The sum can fall while counts move from one flow to another. */
    if (traffic->events <= before.events || traffic->read_at == before.read_at)
        return 0;
    return (double)(traffic->events - before.events) * (double)AV_SECOND /
           (double)(traffic->read_at - before.read_at);
}
