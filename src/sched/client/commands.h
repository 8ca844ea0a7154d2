/* `anyverbs sched` and its commands. NULL ends the words. */
#ifndef AV_SCHED_CLIENT_COMMANDS_H
#define AV_SCHED_CLIENT_COMMANDS_H

#include "tool/usage.h"

#include <stdnoreturn.h>

noreturn void run_sched(char **words);

/* These return the exit status. */
int submit_command(const struct command_line *line);
int status_command(const struct command_line *line);
int wait_command(const struct command_line *line);
int cancel_command(const struct command_line *line);
int suspend_command(const struct command_line *line);
int resume_command(const struct command_line *line);
int migrate_command(const struct command_line *line);
int checkpoint_command(const struct command_line *line);
int restore_command(const struct command_line *line);
int policy_command(const struct command_line *line);

struct session;

/* Copies the job's output to ours until it is over, and returns its status. */
int wait_for_job(struct session *session, const char *id);

#endif
