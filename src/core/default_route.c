#include "core/default_route.h"

#include <limits.h>
#include <net/route.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_COLUMNS = 10
};

struct route_file {
    const char *path;
    unsigned columns, name, flags, metric, mask;
    int metric_base;
};

static const struct route_file ipv4_routes = {
    .path = "/proc/thread-self/net/route",
    .columns = 8,
    .name = 0,
    .flags = 3,
    .metric = 6,
    .mask = 7,
    .metric_base = 10,
};
static const struct route_file ipv6_routes = {
    .path = "/proc/thread-self/net/ipv6_route",
    .columns = 10,
    .name = 9,
    .flags = 8,
    .metric = 5,
    .mask = 1,
    .metric_base = 16,
};

static bool search(const struct route_file *file, char name[IF_NAMESIZE])
{
    FILE *routes = fopen(file->path, "re");
    if (!routes)
        return false;
    unsigned long best_metric = ULONG_MAX;
    char line[256];
    while (fgets(line, sizeof line, routes)) {
        const char *column[MOST_COLUMNS] = {0};
        char *rest = NULL;
        for (unsigned i = 0; i < file->columns; i++)
            column[i] = strtok_r(i == 0 ? line : NULL, " \t\n", &rest);
        const char *mask = column[file->mask];
        if (!column[file->columns - 1] || mask[strspn(mask, "0")] != '\0' ||
            column[file->name][0] == '*')
            continue;
        const unsigned long metric = strtoul(column[file->metric], NULL, file->metric_base);
        if (!(strtoul(column[file->flags], NULL, 16) & RTF_REJECT) && metric < best_metric) {
            best_metric = metric;
            (void)snprintf(name, IF_NAMESIZE, "%s", column[file->name]);
        }
    }
    (void)fclose(routes);
    return best_metric != ULONG_MAX;
}

void av_find_default_route(int family, char name[IF_NAMESIZE])
{
    if ((family == AF_INET6 || !search(&ipv4_routes, name)) && family != AF_INET)
        (void)search(&ipv6_routes, name);
}
