/* Where the time of the critical path goes. All is in seconds. */
#ifndef AV_PLACE_SHOW_PATH_TOTALS_H
#define AV_PLACE_SHOW_PATH_TOTALS_H

#include "place/show/critical_path.h"
#include "place/traffic.h"

enum {
    LONGEST_STRETCHES = 5
};

struct computing {
    double elapsed;
    double kept_off, asleep; /* of that */
};

/* Either the legs in a row on one rank, or one crossing. */
struct stretch {
    struct leg first_leg;
    double length, computing;
    uint32_t task_count;
};

struct path_totals {
    struct computing computing;
    double messages, collectives;
    double other; /* waits that no message or collective ends */
    struct computing *by_rank;
    double *by_flow;                       /* as in the traffic matrix */
    double (*by_group)[AV_TRACE_PATTERNS]; /* collectives */
    struct stretch longest[LONGEST_STRETCHES];
    size_t stretch_count;
};

struct path_totals path_totals_of(const struct graph *graph, const struct traffic *traffic,
                                  const struct critical_path *path);
void path_totals_free(struct path_totals *totals);

/* NULL if the pair has no traffic. */
const struct flow *flow_between(const struct traffic *traffic, uint32_t from, uint32_t to);

/* The rest of a length of computing, if that is more than a float's rounding. */
static inline double time_kept_off(double elapsed, double cpu, double asleep)
{
    const double rest = elapsed - cpu - asleep;
    return rest > 2 * FLT_EPSILON * elapsed ? rest : 0;
}

#endif
