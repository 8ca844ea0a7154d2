/* The checker's sets of ranges give the answers of a plain search. */
#include "check/ranges.h"
#include "support/check.h"

enum {
    RANGES = 200,
    STEPS = 20000,
    SPAN = 1000,
};

static struct av_range ranges[RANGES];

static const struct av_range *search(uint64_t first, uint64_t last)
{
    const struct av_range *best = NULL;
    for (const struct av_range *each = ranges; each < ranges + RANGES; each++)
        if (each->serial != 0 && each->first <= last && each->last >= first &&
            (!best || each->first < best->first ||
             (each->first == best->first && each->serial < best->serial)))
            best = each;
    return best;
}

int main(void)
{
    struct av_ranges set = {0};
    uint64_t state = 1;
    for (int step = 0; step < STEPS; step++) {
        struct av_range *range = &ranges[test_random(&state) % RANGES];
        const uint64_t first = test_random(&state) % SPAN;
        const uint64_t last = step % 500 ? first + test_random(&state) % 8 : UINT64_MAX;
        CHECK(av_ranges_find(&set, first, last, NULL, NULL) == search(first, last));
        if (range->serial != 0)
            av_ranges_remove(&set, range);
        else
            av_ranges_add(&set, range, first, last);
    }
    return 0;
}
