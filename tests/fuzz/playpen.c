#include "playpen.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_VARIABLES = 48,
    KEPT_TEXTS = 48,
    VARIABLE_BYTES = PATH_MAX + PLAYPEN_TEXT_BYTES,
};

static const char *const files[] = {"a", "b", "env", "d/stat"};
static char folder[PATH_MAX];
static int folder_fd;
static char *variables[MOST_VARIABLES + 1];
static bool is_visited;
static jmp_buf *way_out;
static int exit_status;

static void remove_folder(void)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlinkat(folder_fd, files[i], 0);
    unlinkat(folder_fd, "d", AT_REMOVEDIR);
    rmdir(folder);
}

void playpen_prepare(void)
{
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/anyverbs-fuzz-XXXXXX", parent ? parent : "/tmp");
    EXPECT(mkdtemp(folder));
    folder_fd = open(folder, O_RDONLY | O_CLOEXEC);
    EXPECT(mkdirat(folder_fd, "d", S_IRWXU) == 0 && atexit(remove_folder) == 0);
}

void playpen_write(const char *name, const void *bytes, size_t length)
{
    const int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRWXU);
    EXPECT(fd >= 0 && write(fd, bytes, length) == (ssize_t)length);
    EXPECT(ftruncate(fd, (off_t)length) == 0 && close(fd) == 0);
}

void playpen_visit(void (*play)(void))
{
    static char path[] = "PATH=d::.";
    char **outside = environ;
    const int before = open(".", O_PATH | O_CLOEXEC);
    EXPECT(before >= 0 && fchdir(folder_fd) == 0);
    memset(variables, 0, sizeof variables);
    variables[0] = path;
    environ = variables;
    is_visited = true;
    play();
    is_visited = false;
    environ = outside;
    EXPECT(fchdir(before) == 0 && close(before) == 0);
}

void playpen_confine(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] == '/' && (i == 0 || !isalnum((unsigned char)text[i - 1])))
            text[i] = '_';
}

char *playpen_text(const char *start, const char *const *words)
{
    static char texts[KEPT_TEXTS][PLAYPEN_TEXT_BYTES];
    static unsigned count;
    char *text = texts[count++ % KEPT_TEXTS];
    const size_t length = (size_t)snprintf(text, PLAYPEN_TEXT_BYTES, "%s", start);
    playpen_confine(text, input_text(text, length, PLAYPEN_TEXT_BYTES, words));
    return text;
}

void expect_reason(const struct av_reason *why)
{
    EXPECT(memchr(why->text, '\0', sizeof why->text));
    expect_one_line(why->text, strlen(why->text));
}

int playpen_call(void (*call)(char **words), char **words)
{
    static char printed[2][8 * PLAYPEN_TEXT_BYTES];
    FILE *const out = stdout;
    FILE *const error = stderr;
    jmp_buf here;
    stdout = fmemopen(printed[0], sizeof printed[0], "w");
    stderr = fmemopen(printed[1], sizeof printed[1], "w");
    exit_status = PLAYPEN_RETURNED;
    way_out = &here;
    if (setjmp(here) == 0)
        call(words);
    way_out = NULL;
    const long length = ftell(stderr);
    fclose(stdout);
    fclose(stderr);
    stdout = out;
    stderr = error;
    if (exit_status > 0 || length > 0) {
        EXPECT(length > 0 && printed[1][length - 1] == '\n');
        expect_one_line(printed[1], (size_t)length - 1);
    }
    return exit_status;
}

/* The linker sends the calls of the code under test to these. */
noreturn void __real_exit(int status);
noreturn void __real__exit(int status);
int __real_setenv(const char *name, const char *value, int overwrite);
noreturn void __wrap_exit(int status);
noreturn void __wrap__exit(int status);
int __wrap_execv(const char *path, char *const words[]);
int __wrap_execvp(const char *path, char *const words[]);
int __wrap_setenv(const char *name, const char *value, int overwrite);

static void leave_call(int status)
{
    exit_status = status;
    if (way_out)
        longjmp(*way_out, 1);
}

void __wrap_exit(int status)
{
    leave_call(status);
    __real_exit(status);
}

void __wrap__exit(int status)
{
    leave_call(status);
    __real__exit(status);
}

int __wrap_execv(const char *path, char *const words[])
{
    (void)path, (void)words;
    target_reached("exec");
    errno = ENOEXEC;
    return -1;
}

int __wrap_execvp(const char *path, char *const words[])
{
    return __wrap_execv(path, words);
}

/* libc's keeps every value for ever. */
int __wrap_setenv(const char *name, const char *value, int overwrite)
{
    static char entries[MOST_VARIABLES][VARIABLE_BYTES];
    if (!is_visited)
        return __real_setenv(name, value, overwrite);
    char entry[VARIABLE_BYTES];
    const size_t length = (size_t)snprintf(entry, sizeof entry, "%s=%s", name, value);
    if (!overwrite && getenv(name))
        return 0;
    unsetenv(name);
    size_t count = 0;
    uint64_t used = 0;
    for (; variables[count]; count++)
        for (unsigned i = 0; i < MOST_VARIABLES; i++)
            used |= (uint64_t)(variables[count] == entries[i]) << i;
    EXPECT(count < MOST_VARIABLES && length < sizeof entry);
    variables[count] = memcpy(entries[__builtin_ctzll(~used)], entry, length + 1);
    variables[count + 1] = NULL;
    return 0;
}
