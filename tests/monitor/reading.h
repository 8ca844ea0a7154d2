/* A process's figures, read from outside. The result lasts until the next call. */
#ifndef TEST_MONITOR_READING_H
#define TEST_MONITOR_READING_H

#include "monitor/survey.h"

const struct av_figures *figures_of(pid_t pid);
const struct av_figures *own_figures(void);
/* Fails unless this process has just one such flow. */
struct av_flow_figures own_flow(uint32_t qp_number, uint32_t peer_qp_number);

#endif
