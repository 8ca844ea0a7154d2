/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "control/job.h"

enum {
    MAX_BACKENDS = 16,
    MAX_SIZES = 64,
    MAX_ROUNDS = 31,
};

enum yardstick {
    YARDSTICK_SOCKETS,
    YARDSTICK_UCX,
    YARDSTICK_LIBFABRIC,
    YARDSTICK_COUNT,
};

/* A set has the bit `1 << value` for each of its members. */
struct options {
    const char *server; /* HOST, or NULL */
    bool serves;
    const char *listen_address;
    uint32_t port;
    bool uses_loopback;

    uint32_t suites;     /* by their place in `suite_at` */
    uint32_t operations; /* enum operation */
    uint32_t apis;       /* VIA_VERBS and VIA_VAPI */
    uint32_t yardsticks;
    const char *backends[MAX_BACKENDS];
    size_t backend_count;
    uint32_t sizes[MAX_SIZES];
    size_t size_count; /* 0 leaves them to each suite */

    bool is_quick;
    uint32_t rounds;
    uint32_t duration_ms; /* 0 leaves it to each suite */
    uint32_t time_limit_s;

    double loss_percent;
    uint32_t link_megabits;
    uint32_t link_queue_bytes;
    uint32_t senders;
    uint32_t qps;
    uint32_t processes;

    const char *csv_path;
    const char *json_path;
    const char *plot_folder;
    const char *plot_format;
};

static inline bool has_member(uint32_t set, size_t value)
{
    return set >> value & 1;
}

/* Exits on --help or an error. Puts the options of the device into their variables. */
void parse_options(char **words, struct options *options);

/* A job with the settings and limits that the user chose. */
struct job default_job(const struct options *options, uint32_t usual_duration_ms);

#endif
