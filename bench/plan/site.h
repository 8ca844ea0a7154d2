/* Where the cases of a run take place. */
#ifndef BENCH_PLAN_SITE_H
#define BENCH_PLAN_SITE_H

#include "control/client.h"
#include "plan/experiment.h"

struct site {
    bool has_server;
    struct server server;
    struct network network; /* the hosts on this machine: two, or loopback alone */
    bool is_v6;
    struct reason why_no_namespaces; /* empty if we can make them */
};

/* Dies if a server was named and doesn't answer. */
void site_open(struct site *site, const struct options *options,
               struct circumstances *circumstances);
void site_close(struct site *site);

#endif
