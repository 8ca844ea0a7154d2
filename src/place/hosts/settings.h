/* The words of a line of a hosts file, and the values of its KEY=VALUE settings. */
#ifndef AV_PLACE_HOSTS_SETTINGS_H
#define AV_PLACE_HOSTS_SETTINGS_H

#include "tool/text_file.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    MOST_WORDS = 64
};

struct line {
    struct file_line place;
    const char *words[MOST_WORDS]; /* an '=' is a word of its own */
    size_t count;
    size_t next; /* the first that hasn't been taken */
};

struct setting {
    struct file_line place;
    const char *key, *value;
    const char *unit; /* the word after the value, unless that is a key; or NULL */
};

/* Cuts the text up where it lies. */
void split_line(struct line *line, char *text);
/* Whether that word is there, and is neither a key nor an '='. */
bool is_plain_word(const struct line *line, size_t index);
/* False at the end of the line. */
bool take_setting(struct line *line, struct setting *setting);

/* Case, and the choice between a dash and an underscore, don't matter. */
bool has_key(const struct setting *setting, const char *key);

/* Each dies with the cause and the fix. */
void refuse_unit(const struct setting *setting);
uint32_t setting_count(const struct setting *setting);
double setting_factor(const struct setting *setting);
double setting_seconds(const struct setting *setting);
double setting_bytes_per_second(const struct setting *setting);

#endif
