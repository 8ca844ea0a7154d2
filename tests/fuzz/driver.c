/* In place of libFuzzer: runs a target on the files that are named, or else on seeds, and then
 * fails unless they bring it to all its milestones. */
#include "seeds.h"
#include "target.h"

#include <stdio.h>
#include <string.h>

enum {
    LEAST_SEEDS = 100,
    MOST_SEEDS = 20000,
};

static uint64_t reached;

static void note_milestone(const char *name)
{
    for (unsigned i = 0; target.milestones[i]; i++)
        if (strcmp(target.milestones[i], name) == 0)
            reached |= UINT64_C(1) << i;
}

/* NULL if there is none. */
static const char *missing_milestone(void)
{
    unsigned i = 0;
    while (target.milestones[i] && (reached >> i & 1))
        i++;
    return target.milestones[i];
}

static int run_seeds(void)
{
    target_milestone_hook = note_milestone;
    unsigned number = 0;
    for (; number < LEAST_SEEDS || (missing_milestone() && number < MOST_SEEDS); number++) {
        uint8_t bytes[INPUT_MOST_BYTES];
        LLVMFuzzerTestOneInput(bytes, make_seed(number, bytes));
    }
    printf("%u inputs\n", number);
    if (missing_milestone())
        printf("none came to this: %s\n", missing_milestone());
    return missing_milestone() != NULL;
}

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        uint8_t bytes[INPUT_MOST_BYTES];
        FILE *file = fopen(argv[i], "re");
        if (!file) {
            perror(argv[i]);
            return 1;
        }
        const size_t length = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        LLVMFuzzerTestOneInput(bytes, length);
    }
    return argc > 1 ? 0 : run_seeds();
}
