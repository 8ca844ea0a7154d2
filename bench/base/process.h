/* Child processes, and the signals that end a run. */
#ifndef BENCH_BASE_PROCESS_H
#define BENCH_BASE_PROCESS_H

#include "base/basics.h"

#include <limits.h>
#include <sys/types.h>

/* From now on SIGINT, SIGTERM and SIGHUP only end `await_event`, and set `interruption`. */
void defer_signals(void);
/* The signal that asked us to stop, or 0. */
int interruption(void);
/* Ends the process by that signal, if there was one. */
void obey_interruption(void);
/* Waits for a signal, the end of a child, or input on `fd` unless that is -1. True for input. */
bool await_event(int fd, uint64_t timeout);

/* The child has ordinary signals, and is killed if its parent ends. */
pid_t fork_child(void);

/* Looks in PATH, and in the sbin folders that an ordinary user's PATH lacks. */
bool find_program(const char *name, char path[PATH_MAX]);

struct command {
    const char *name;
    pid_t pid;
    int log; /* holds stderr, and stdout unless that was sent elsewhere */
};

/* No shell is involved: `line` is cut at its spaces. `input` and `output` may be -1. */
bool command_start(struct command *command, const char *name, const char *line, int input,
                   int output, struct reason *why);
bool command_has_ended(const struct command *command);
/* Waits for the end, and copies the end of the log to `log` unless that is NULL. */
bool command_finish(struct command *command, char *log, size_t log_size, struct reason *why);
PRINTF_LIKE(3) bool run_command(struct reason *why, const char *name, const char *format, ...);

/* A pattern for mkdtemp. */
#define SCRATCH_FOLDER "/tmp/anyverbs-bench.XXXXXX"
/* With all that is in it. */
void remove_folder(const char *path);

#endif
