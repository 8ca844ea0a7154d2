/* `start_clock FIFO [LAUNCHER...]` has the launcher start this program again, and prints the
 * nanoseconds from the fork until that one's main function ran. */
#include "core/system.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    PATIENCE_MILLISECONDS = 30000
};

static char stamp_switch[] = "--stamp";

static int stamp(const char *fifo)
{
    const av_time now = av_clock();
    return write(open(fifo, O_WRONLY | O_CLOEXEC), &now, sizeof now) != sizeof now;
}

static void launch(int argc, char **argv)
{
    char *const tail[] = {argv[0], stamp_switch, argv[1], NULL};
    const size_t count = (size_t)argc - 2;
    char **words = malloc(count * sizeof *words + sizeof tail);
    if (words && freopen("/dev/null", "w", stdout)) {
        memcpy(words, argv + 2, count * sizeof *words);
        memcpy(words + count, tail, sizeof tail);
        execv(words[0], words);
    }
    _exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], stamp_switch) == 0)
        return stamp(argv[2]);
    const int fifo = argc < 2 ? -1 : open(argv[1], O_RDWR | O_CLOEXEC);
    if (fifo < 0)
        return EXIT_FAILURE;
    const av_time start = av_clock();
    const pid_t child = fork();
    if (child == 0)
        launch(argc, argv);
    int status = -1;
    av_time end = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0 ||
        poll(&(struct pollfd){fifo, POLLIN, 0}, 1, PATIENCE_MILLISECONDS) != 1 ||
        read(fifo, &end, sizeof end) != sizeof end) {
        fputs("start_clock: the program has not started\n", stderr);
        return EXIT_FAILURE;
    }
    printf("%llu\n", (unsigned long long)(end - start));
    return EXIT_SUCCESS;
}
