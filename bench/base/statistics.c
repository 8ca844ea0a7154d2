#include "base/statistics.h"

#include <math.h>
#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

struct summary summarise(double *values, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i]))
            values[kept++] = values[i];
    }
    if (kept == 0)
        return (struct summary){NAN, NAN, NAN, 0};
    qsort(values, kept, sizeof *values, compare);
    const double median = (values[(kept - 1) / 2] + values[kept / 2]) / 2;
    return (struct summary){median, values[0], values[kept - 1], kept};
}

double percentile(const double *sorted, size_t count, unsigned per_mille)
{
    const size_t rank = (count * per_mille + 999) / 1000;
    return rank > 0 && rank < count ? sorted[rank - 1] : NAN;
}

double fairness_index(const double *shares, size_t count)
{
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += shares[i];
        squares += shares[i] * shares[i];
    }
    return squares > 0 ? sum * sum / ((double)count * squares) : NAN;
}
