#include "reading.h"

#include "support/check.h"

#include <unistd.h>

const struct av_figures *figures_of(pid_t pid)
{
    static struct av_figures last;
    const struct av_sheet *sheet = av_survey_attach(pid);
    CHECK_MADE(sheet);
    av_figures_free(&last);
    CHECK_EQ(av_survey_read(sheet, pid, &last), 0);
    av_survey_detach(sheet);
    return &last;
}

const struct av_figures *own_figures(void)
{
    return figures_of(getpid());
}

struct av_flow_figures own_flow(uint32_t qp_number, uint32_t peer_qp_number)
{
    const struct av_figures *figures = own_figures();
    struct av_flow_figures flow = {0};
    int found = 0;
    for (size_t i = 0; i < figures->flow_count; i++) {
        const struct av_flow_label *label = &figures->flows[i].label;
        if (label->qp_number == qp_number && label->peer_qp_number == peer_qp_number) {
            flow = figures->flows[i];
            found++;
        }
    }
    CHECK_EQ(found, 1);
    return flow;
}
