/* What a case can measure. */
#ifndef BENCH_BASE_METRICS_H
#define BENCH_BASE_METRICS_H

enum metric {
    METRIC_NONE, /* ends a list */
    LATENCY_MEDIAN,
    LATENCY_MEAN,
    LATENCY_P99,
    LATENCY_P999,
    LATENCY_MAX,
    BANDWIDTH,
    MESSAGE_RATE,
    CPU_CORES,
    CPU_PER_MESSAGE,
    GOODPUT,
    FAIRNESS,
    FRAMES_DROPPED,
    MEMORY_PER_QP,
    THREADS,
    DESCRIPTORS,
    IDLE_CPU,
    SETUP_TIME,
    EXCHANGE_TIME,
    REGISTRATION_TIME,
    JOB_TIME,
    LOAD_BALANCE,
    HOG_SLOWDOWN,
    CALL_TIME,
    METRIC_COUNT,
};

struct metric_names {
    const char *key;     /* in CSV, JSON and file names */
    const char *heading; /* of a column */
    const char *unit;
    const char *description;
};

extern const struct metric_names metric_names[METRIC_COUNT];

#endif
