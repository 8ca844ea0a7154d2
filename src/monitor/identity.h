/* Who this process is, and which job it belongs to. */
#ifndef AV_MONITOR_IDENTITY_H
#define AV_MONITOR_IDENTITY_H

#include "monitor/figures.h"

struct av_identity_figures av_own_identity(void);

#endif
