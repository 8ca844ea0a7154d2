#include "probe/hosts_text.h"

#include "core/system.h"
#include "probe/median.h"
#include "tool/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With more hosts, one line stands for the links that differ from the usual one by less than this.
 */
enum {
    MOST_HOSTS_IN_FULL = 8
};
#define LATENCY_TOLERANCE 0.10
#define BANDWIDTH_TOLERANCE 0.05

/* To three digits or more, with no exponent. */
static struct words say_figure(double figure, const char *unit)
{
    const int decimals = figure > 0 ? 2 - (int)floor(log10(figure)) : 0;
    return say("%.*f%s", decimals > 0 ? decimals : 0, figure, unit);
}

static void print_link(FILE *file, int width, const char *from, const char *to, struct link link)
{
    const double latency = link.latency;
    const double bandwidth = link.bandwidth;
    fprintf(
        file, "link %-*s %-*s latency=%-8s bandwidth=%s\n", width, from, width, to,
        (latency < 1e-3 ? say_figure(latency * 1e6, "us") : say_figure(latency * 1e3, "ms")).text,
        (bandwidth < 1e9 ? say_figure(bandwidth / 1e6, "MB/s")
                         : say_figure(bandwidth / 1e9, "GB/s"))
            .text);
}

static struct link usual_link(const struct cluster *cluster)
{
    const size_t room = cluster->host_count * cluster->host_count / 2;
    double *latencies = allocate(room, sizeof *latencies);
    double *bandwidths = allocate(room, sizeof *bandwidths);
    size_t count = 0;
    for (size_t from = 0; from < cluster->host_count; from++) {
        for (size_t to = 0; to < from; to++, count++) {
            latencies[count] = cluster_link(cluster, from, to).latency;
            bandwidths[count] = cluster_link(cluster, from, to).bandwidth;
        }
    }
    const struct link usual = {(float)median(latencies, count), (float)median(bandwidths, count)};
    free(latencies);
    free(bandwidths);
    return usual;
}

static bool is_like(struct link link, struct link usual)
{
    return fabsf(link.latency - usual.latency) < LATENCY_TOLERANCE * link.latency &&
           fabsf(link.bandwidth - usual.bandwidth) < BANDWIDTH_TOLERANCE * link.bandwidth;
}

static void print_links(FILE *file, int width, const struct cluster *cluster)
{
    const struct host *hosts = cluster->hosts;
    const bool abridges = cluster->host_count > MOST_HOSTS_IN_FULL;
    const struct link usual = abridges ? usual_link(cluster) : (struct link){0};
    if (cluster->host_count > 1)
        fputs("\n# Between hosts, each way. A * stands for any host.\n", file);
    if (abridges)
        print_link(file, width, "*", "*", usual);
    for (size_t from = 0; from < cluster->host_count; from++)
        for (size_t to = from + 1; to < cluster->host_count; to++)
            if (!abridges || !is_like(cluster_link(cluster, from, to), usual))
                print_link(file, width, hosts[from].name, hosts[to].name,
                           cluster_link(cluster, from, to));
    fputs("\n# Between two ranks of one host.\n", file);
    for (size_t host = 0; host < cluster->host_count; host++)
        print_link(file, width, hosts[host].name, hosts[host].name,
                   cluster_link(cluster, host, host));
}

void print_hosts(FILE *file, const struct cluster *cluster)
{
    int width = 0;
    for (size_t i = 0; i < cluster->host_count; i++)
        if ((int)strlen(cluster->hosts[i].name) > width)
            width = (int)strlen(cluster->hosts[i].name);
    fprintf(file,
            "# For `anyverbs place --hosts`. Measured by `anyverbs probe`, %s.\n"
            "version %d\n"
            "\n"
            "# slots: the most ranks that the host takes; 0 leaves it out\n"
            "# cores: those that a rankfile can bind to\n"
            "# speed: of one rank that has the host to itself\n"
            "# cpus:  how many cores' worth of time its ranks get together\n",
            say_date(av_calendar_time()).text, HOSTS_VERSION);
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++)
        fprintf(file, "%-*s slots=%u cores=%u speed=%s cpus=%s\n", width, host->name, host->slots,
                host->cores, say_figure(host->speed, "").text, say_figure(host->cpus, "").text);
    print_links(file, width, cluster);
}
