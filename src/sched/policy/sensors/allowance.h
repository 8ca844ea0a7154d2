/* What this process's cgroups and the machine leave to its jobs. */
#ifndef AV_SCHED_POLICY_SENSORS_ALLOWANCE_H
#define AV_SCHED_POLICY_SENSORS_ALLOWANCE_H

#include <anyverbs/policy.h>

struct allowance {
    double quota;    /* in CPUs; INFINITY if there is none */
    double pressure; /* seconds of waiting so far under that quota; NAN if unknown */
    struct anyverbs_memory memory;
};

/* `root` is an open folder with proc and sys in it. */
struct allowance allowance_read(int root);

/* The number after `label`, or at the start if that is "". NAN if there is none. */
double number_after(const char *text, const char *label);
double read_labelled(int folder, const char *name, const char *label);

#endif
