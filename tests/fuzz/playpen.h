/* Where code runs that reads files and variables, prints, exits and execs: a scratch folder, and a
 * process in which the last two only end the call. */
#ifndef TESTS_FUZZ_PLAYPEN_H
#define TESTS_FUZZ_PLAYPEN_H

#include "core/log.h"
#include "target.h"

enum {
    PLAYPEN_TEXT_BYTES = 5000, /* longer than a path may be */
    PLAYPEN_RETURNED = -1,
};

void playpen_prepare(void);
/* Calls `play` in the folder, with no variable set but PATH, which names that. */
void playpen_visit(void (*play)(void));

/* In the folder, which has only the files "a", "b", "env" and "d/stat". */
void playpen_write(const char *name, const void *bytes, size_t length);
/* Leaves no path in the text that leads out of the folder. */
void playpen_confine(char *text, size_t length);
/* A confined text, which lasts for the next few dozen calls. */
char *playpen_text(const char *start, const char *const *words);

/* Returns the status that the call exits with, or PLAYPEN_RETURNED. What it prints on stderr must
 * be one line. */
int playpen_call(void (*call)(char **words), char **words);

void expect_reason(const struct av_reason *why);

#endif
