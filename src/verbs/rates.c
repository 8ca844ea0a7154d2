/* Link rates: their codes, their multiples of 2.5 Gb/s and their signalling rates. */
#include <infiniband/verbs.h>

enum {
    NONE = -1
};

struct rate {
    enum ibv_rate code;
    int multiple;
    int mbps;
};

static const struct rate rates[] = {
    {.code = IBV_RATE_2_5_GBPS, .multiple = 1, .mbps = 2500},
    {.code = IBV_RATE_5_GBPS, .multiple = 2, .mbps = 5000},
    {.code = IBV_RATE_10_GBPS, .multiple = 4, .mbps = 10000},
    {.code = IBV_RATE_14_GBPS, .multiple = NONE, .mbps = 14062},
    {.code = IBV_RATE_20_GBPS, .multiple = 8, .mbps = 20000},
    {.code = IBV_RATE_25_GBPS, .multiple = NONE, .mbps = 25781},
    {.code = IBV_RATE_28_GBPS, .multiple = 11, .mbps = 28125},
    {.code = IBV_RATE_30_GBPS, .multiple = 12, .mbps = 30000},
    {.code = IBV_RATE_40_GBPS, .multiple = 16, .mbps = 40000},
    {.code = IBV_RATE_50_GBPS, .multiple = 20, .mbps = 53125},
    {.code = IBV_RATE_56_GBPS, .multiple = NONE, .mbps = 56250},
    {.code = IBV_RATE_60_GBPS, .multiple = 24, .mbps = 60000},
    {.code = IBV_RATE_80_GBPS, .multiple = 32, .mbps = 80000},
    {.code = IBV_RATE_100_GBPS, .multiple = NONE, .mbps = 103125},
    {.code = IBV_RATE_112_GBPS, .multiple = NONE, .mbps = 112500},
    {.code = IBV_RATE_120_GBPS, .multiple = 48, .mbps = 120000},
    {.code = IBV_RATE_168_GBPS, .multiple = NONE, .mbps = 168750},
    {.code = IBV_RATE_200_GBPS, .multiple = NONE, .mbps = 206250},
    {.code = IBV_RATE_300_GBPS, .multiple = NONE, .mbps = 309375},
    {.code = IBV_RATE_400_GBPS, .multiple = 160, .mbps = 425000},
    {.code = IBV_RATE_600_GBPS, .multiple = 240, .mbps = 637500},
    {.code = IBV_RATE_800_GBPS, .multiple = 320, .mbps = 850000},
    {.code = IBV_RATE_1200_GBPS, .multiple = 480, .mbps = 1275000},
};

enum {
    RATE_COUNT = sizeof rates / sizeof *rates
};

static struct rate rate_of(enum ibv_rate code)
{
    for (size_t i = 0; i < RATE_COUNT; i++)
        if (rates[i].code == code)
            return rates[i];
    return (struct rate){.code = code, .multiple = NONE, .mbps = NONE};
}

int ibv_rate_to_mult(enum ibv_rate rate)
{
    return rate_of(rate).multiple;
}

int ibv_rate_to_mbps(enum ibv_rate rate)
{
    return rate_of(rate).mbps;
}

enum ibv_rate mult_to_ibv_rate(int mult)
{
    for (size_t i = 0; i < RATE_COUNT; i++)
        if (rates[i].multiple == mult && mult != NONE)
            return rates[i].code;
    return IBV_RATE_MAX;
}

enum ibv_rate mbps_to_ibv_rate(int mbps)
{
    for (size_t i = 0; i < RATE_COUNT; i++)
        if (rates[i].mbps == mbps)
            return rates[i].code;
    return IBV_RATE_MAX;
}
