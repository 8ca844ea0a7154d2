/* Texts as files, and the messages with which readers refuse them. */
#ifndef TESTS_PLACE_TEXT_FILES_H
#define TESTS_PLACE_TEXT_FILES_H

#include "../unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Then the path "-" reads them. */
static inline void put_on_stdin(const char *bytes, size_t length)
{
    const int fd = memfd_create("input", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, bytes, length, 0), length);
    assert_int_equal(dup2(fd, STDIN_FILENO), STDIN_FILENO);
    if (fd != STDIN_FILENO)
        close(fd);
}

static inline void assert_refused(void (*read_stdin)(void), const char *text, const char *part)
{
    put_on_stdin(text, strlen(text));
    const int errors = memfd_create("errors", MFD_CLOEXEC);
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        dup2(errors, STDERR_FILENO);
        read_stdin();
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    char message[1024] = "";
    assert_true(pread(errors, message, sizeof message - 1, 0) >= 0);
    close(errors);
    if (!strstr(message, part))
        fail_msg("%.200s\ngives \"%s\", with no \"%s\"", text, message, part);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) != 0);
}

static inline void assert_close(double value, double wanted)
{
    if (!(fabs(value - wanted) <= 1e-6 * fabs(wanted)))
        fail_msg("%.9g is not %.9g", value, wanted);
}

#endif
