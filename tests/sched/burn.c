/* A job of fixed work: burn MILLIONS-OF-STEPS MEBIBYTES. It prints a sum of both, so that a step or
 * a page that a move has lost shows. */
#include "inject/dice.h"
#include "tool/arrays.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: burn MILLIONS-OF-STEPS MEBIBYTES\n", stderr);
        return 2;
    }
    const uint64_t steps = strtoull(argv[1], NULL, 10) * 1000000;
    const size_t count = (strtoul(argv[2], NULL, 10) << 20) / sizeof(uint64_t);
    uint64_t *words = allocate(count, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = av_scramble(i);
    uint64_t sum = 0;
    for (uint64_t step = 0; step < steps; step++)
        sum = av_scramble(sum);
    for (size_t i = 0; i < count; i++)
        sum += words[i];
    free(words);
    printf("%016" PRIx64 "\n", sum);
    return 0;
}
