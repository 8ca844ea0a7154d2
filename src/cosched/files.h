/* The small files of /proc and of cgroups, by their names in an open folder. */
#ifndef COSCHED_FILES_H
#define COSCHED_FILES_H

#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* These return a descriptor, or 0, or else a negative errno. */
int files_open_folder(int folder, const char *name);
int files_write(int folder, const char *name, const char *text);
int files_write_number(int folder, const char *name, unsigned long number);
/* Reads as much as fits, and ends it with a zero. */
int files_read(int folder, const char *name, char *text, size_t room);

/* These return NULL and set errno on failure. */
FILE *files_open(int folder, const char *name);
DIR *files_list(int folder, const char *name);

/* For a list with an id on each line. Returns 0 at its end. */
pid_t files_next_id(FILE *list);
/* Whether `word` is one of those that commas or white space divide `list` into. */
bool files_has_word(const char *list, const char *word);

#endif
