#include "cli/program.h"

#include "cli/vetting.h"
#include "tool/ending.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's limits for "#!" lines. */
enum {
    HEAD_BYTES = 256,
    MAX_INTERPRETERS = 5
};

struct path {
    char text[PATH_MAX];
};

struct file_head {
    char text[HEAD_BYTES + 1];
    size_t length;
};

/* Returns 0 or an errno. */
static int check_executable(const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return errno;
    if (S_ISDIR(file.st_mode))
        return EISDIR;
    return S_ISREG(file.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* Returns 0 or an errno. */
static int find_program(const char *name, struct path *found)
{
    if (strchr(name, '/')) {
        snprintf(found->text, sizeof found->text, "%s", name);
        return check_executable(name);
    }
    const char *folder = getenv("PATH");
    if (!folder)
        folder = "/bin:/usr/bin";
    int error = ENOENT;
    do {
        const int length = (int)strcspn(folder, ":");
        snprintf(found->text, sizeof found->text, "%s%.*s/%s", length ? "" : ".", length, folder,
                 name);
        const int verdict = check_executable(found->text);
        if (verdict == 0)
            return 0;
        /* A folder that we may not search hides nothing that we could name. */
        if (verdict == EACCES && access(found->text, F_OK) == 0)
            error = EACCES;
        folder += length;
    } while (*folder++ == ':');
    return error;
}

bool is_program(const char *name)
{
    struct path found;
    return find_program(name, &found) == 0;
}

static struct file_head read_head(const char *path)
{
    struct file_head head = {0};
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        const ssize_t length = read(fd, head.text, HEAD_BYTES);
        head.length = length > 0 ? (size_t)length : 0;
        close(fd);
    }
    return head;
}

static enum exit_status status_for(int error)
{
    return error == ENOENT || error == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Replaces a script by what will run it, seeing through "env NAME". False if it is no script. */
static bool step_to_interpreter(struct path *file)
{
    struct file_head head = read_head(file->text);
    if (strncmp(head.text, "#!", 2) != 0)
        return false;
    head.text[strcspn(head.text, "\n")] = '\0';
    char *rest = NULL;
    const char *interpreter = strtok_r(head.text + 2, " \t", &rest);
    const char *argument = strtok_r(NULL, " \t", &rest);
    if (!interpreter)
        return false;

    const int error = check_executable(interpreter);
    if (error && strchr(interpreter, '\r'))
        die(status_for(error), "%s has Windows line ends; convert it with dos2unix", file->text);
    if (error)
        die(status_for(error), "%s: its interpreter %s: %s", file->text, interpreter,
            strerror(error));

    const bool is_env =
        strcmp(basename(interpreter), "env") == 0 && argument && !find_obstacle(interpreter);
    if (!is_env || find_program(argument, file) != 0)
        snprintf(file->text, sizeof file->text, "%s", interpreter);
    return true;
}

static void require_enterable(const struct path *program)
{
    struct path file = *program;
    int depth = 0;
    while (depth < MAX_INTERPRETERS && step_to_interpreter(&file))
        depth++;
    const char *obstacle = find_obstacle(file.text);
    if (obstacle && depth > 0)
        die(EXIT_CANNOT_RUN, "%s: its interpreter %s %s", program->text, file.text, obstacle);
    if (obstacle)
        die(EXIT_CANNOT_RUN, "%s %s", program->text, obstacle);
}

static bool is_text(const char *path)
{
    const struct file_head head = read_head(path);
    return strlen(head.text) == head.length;
}

void become_program(char **words)
{
    struct path program;
    int error = find_program(words[0], &program);
    if (error == ENOENT && !strchr(words[0], '/'))
        die(EXIT_NOT_FOUND, "%s: command not found%s", words[0],
            check_executable(words[0]) == 0 ? "; write ./ before a program in this folder" : "");
    if (error)
        die(status_for(error), "%s: %s", words[0], strerror(error));
    require_enterable(&program);

    execv(program.text, words);
    error = errno;
    if (error == ENOEXEC && is_text(program.text)) {
        execvp(program.text, words); /* hands a script with no "#!" line to the shell */
        error = errno;
    }
    if (error == ENOENT)
        die(EXIT_NOT_FOUND, "%s: the dynamic loader that it names is missing", program.text);
    die(status_for(error), "%s: %s", program.text, strerror(error));
}
