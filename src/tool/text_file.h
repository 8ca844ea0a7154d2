/* Files as people save them. */
#ifndef AV_TOOL_TEXT_FILE_H
#define AV_TOOL_TEXT_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdnoreturn.h>

enum {
    MOST_TEXT_BYTES = 1 << 30
};

struct text_file {
    const char *name; /* for messages */
    char *text;       /* the caller frees it */
};

/* The path "-" is stdin. The text is UTF-8 if the file has a byte-order mark, and its lines end in
 * '\n'. Dies with the cause. */
struct text_file text_file_read(const char *path);

/* Pages and word processors leave these, and joining files leaves byte-order marks. */
bool is_unicode_space(const char *text);

enum syntax {
    SYNTAX_PLAIN,
    SYNTAX_JSON, /* strings stay as they are, and a comma before a closing bracket goes too */
};

/* Puts a space for each character of a comment, in the shell's style or either of C's, and for
 * each of Unicode's other spaces. So lines and columns stay what they were. */
void blank_comments(const struct text_file *file, enum syntax syntax);

struct file_line {
    const char *file;
    size_t number;
};

__attribute__((format(printf, 2, 3))) noreturn void die_at(struct file_line line,
                                                           const char *format, ...);

#endif
