#include "monitor/figures.h"

#include <stdlib.h>

void av_figures_free(struct av_figures *figures)
{
    free(figures->regions);
    free(figures->flows);
}
