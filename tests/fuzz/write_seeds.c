/* Usage: write_seeds FOLDER */
#include "seeds.h"

#include <limits.h>
#include <stdio.h>

enum {
    SEEDS = 512
};

int main(int argc, char **argv)
{
    for (unsigned number = 0; argc == 2 && number < SEEDS; number++) {
        char path[PATH_MAX];
        uint8_t bytes[INPUT_MOST_BYTES];
        const size_t length = make_seed(number, bytes);
        snprintf(path, sizeof path, "%s/%u", argv[1], number);
        FILE *file = fopen(path, "we");
        const bool is_written = file && fwrite(bytes, 1, length, file) == length;
        if (!file || fclose(file) != 0 || !is_written) {
            perror(path);
            return 1;
        }
    }
    return argc != 2;
}
