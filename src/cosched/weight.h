/* From traffic to CPU weight. Weights are in the kernel's unit: a thread at nice 0 has 1024. */
#ifndef COSCHED_WEIGHT_H
#define COSCHED_WEIGHT_H

#include <stdint.h>

enum {
    WEIGHT_PLAIN = 1024,
    WEIGHT_SAMPLES = 5,
};

/* Both are in messages a second. */
double weight_predict(double prediction, double rate);
/* From `base` to four times that. */
uint64_t weight_boosted(uint64_t base, double prediction);

/* What the process would have outside its cgroup, in the latest samples. */
struct weight_base {
    uint64_t samples[WEIGHT_SAMPLES];
    unsigned next;
};

struct weight_base weight_base_of(uint64_t sample);
void weight_base_add(struct weight_base *base, uint64_t sample);
/* The median, so that a thread which wakes for a moment doesn't count. */
uint64_t weight_base_value(const struct weight_base *base);

uint64_t weight_of_thread(int policy, int nice);
/* For cpu.shares of cgroup v1, and cpu.weight of v2. */
uint64_t weight_as_shares(uint64_t weight);
uint64_t weight_as_percent(uint64_t weight);

#endif
