#include "base/metrics.h"

const struct metric_names metric_names[METRIC_COUNT] = {
    [LATENCY_MEDIAN] = {"latency_median", "median", "us", "Median latency"},
    [LATENCY_MEAN] = {"latency_mean", "mean", "us", "Mean latency"},
    [LATENCY_P99] = {"latency_p99", "p99", "us", "99th percentile of latency"},
    [LATENCY_P999] = {"latency_p999", "p99.9", "us", "99.9th percentile of latency"},
    [LATENCY_MAX] = {"latency_max", "max", "us", "Longest latency"},
    [BANDWIDTH] = {"bandwidth", "bandwidth", "MiB/s", "Bandwidth"},
    [MESSAGE_RATE] = {"message_rate", "rate", "M/s", "Message rate"},
    [CPU_CORES] = {"cpu_cores", "CPU", "cores", "CPU of both ends"},
    [CPU_PER_MESSAGE] = {"cpu_per_message", "CPU", "us/msg", "CPU of both ends"},
    [GOODPUT] = {"goodput", "goodput", "MiB/s", "Goodput"},
    [FAIRNESS] = {"fairness", "fairness", "Jain", "Fairness"},
    [FRAMES_DROPPED] = {"frames_dropped", "dropped", "%", "Frames dropped"},
    [MEMORY_PER_QP] = {"memory_per_qp", "memory", "B/QP", "Resident memory"},
    [THREADS] = {"threads", "threads", "", "Threads"},
    [DESCRIPTORS] = {"descriptors", "descriptors", "", "Descriptors"},
    [IDLE_CPU] = {"idle_cpu", "idle CPU", "%", "CPU when idle"},
    [SETUP_TIME] = {"setup_time", "set-up", "ms", "Time to connect"},
    [EXCHANGE_TIME] = {"exchange_time", "exchange", "ms", "Time to exchange"},
    [REGISTRATION_TIME] = {"registration_time", "registration", "us", "Time of ibv_reg_mr"},
};
