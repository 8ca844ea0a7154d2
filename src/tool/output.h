/* Writing a file whole or not at all. */
#ifndef AV_TOOL_OUTPUT_H
#define AV_TOOL_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

struct content {
    void (*print)(FILE *stream, const void *subject);
    const void *subject;
};

/* The path "-" is stdout. With no content, it only tries whether the file could be written. Returns
 * 0 or a negative errno. */
int output_write(const char *path, const struct content *content);
void output_write_or_die(const char *path, const struct content *content);

bool are_one_file(const char *path, const char *other_path);

#endif
