#include "cosched/weight.h"

#include <sched.h>

#define HALF_BOOST_RATE 100.0
#define MOST_EXTRA 3.0
#define NICE_STEP 1.25

enum {
    IDLE_POLICY_WEIGHT = 3,
    LEAST_SHARES = 2,
    MOST_SHARES = 262144,
    LEAST_PERCENT = 1,
    MOST_PERCENT = 10000,
};

static uint64_t rounded(double value)
{
    return (uint64_t)(2 * value + 1) / 2;
}

static uint64_t clamped(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

double weight_predict(double prediction, double rate)
{
    return prediction / 2 + rate / 2;
}

uint64_t weight_boosted(uint64_t base, double prediction)
{
    return rounded((double)base * (1 + MOST_EXTRA * prediction / (prediction + HALF_BOOST_RATE)));
}

struct weight_base weight_base_of(uint64_t sample)
{
    struct weight_base base = {.next = 0};
    for (int i = 0; i < WEIGHT_SAMPLES; i++)
        base.samples[i] = sample;
    return base;
}

void weight_base_add(struct weight_base *base, uint64_t sample)
{
    base->samples[base->next] = sample;
    base->next = (base->next + 1) % WEIGHT_SAMPLES;
}

uint64_t weight_base_value(const struct weight_base *base)
{
    uint64_t sorted[WEIGHT_SAMPLES];
    for (int i = 0; i < WEIGHT_SAMPLES; i++) {
        int at = i;
        for (; at > 0 && sorted[at - 1] > base->samples[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = base->samples[i];
    }
    return sorted[WEIGHT_SAMPLES / 2];
}

/* The rule of sched(7), from which the kernel's table differs by a few percent at most. */
uint64_t weight_of_thread(int policy, int nice)
{
    if (policy == SCHED_IDLE)
        return IDLE_POLICY_WEIGHT;
    double weight = WEIGHT_PLAIN;
    for (int step = 0; step < nice; step++)
        weight /= NICE_STEP;
    for (int step = 0; step > nice; step--)
        weight *= NICE_STEP;
    return rounded(weight);
}

uint64_t weight_as_shares(uint64_t weight)
{
    return clamped(weight, LEAST_SHARES, MOST_SHARES);
}

uint64_t weight_as_percent(uint64_t weight)
{
    return clamped(weight * 100 / WEIGHT_PLAIN, LEAST_PERCENT, MOST_PERCENT);
}
