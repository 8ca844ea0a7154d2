/* Values under keys, in one file that a crash leaves sound. For one thread. */
#ifndef AV_SCHED_AGENT_JOURNAL_H
#define AV_SCHED_AGENT_JOURNAL_H

#include "sched/mesh/fields.h"

enum {
    JOURNAL_KEY_SIZE = 128,
    JOURNAL_LONGEST_VALUE = 16 << 20,
};

struct journal;

/* Makes the file if need be, and drops a last entry that is cut off. Returns NULL and says why. */
struct journal *journal_open(const char *path, char *why, size_t why_size);
void journal_close(struct journal *journal);

/* These return 0 or a negative errno. A put or an erase outlasts the process at once, and the host
 * after a sync. One that fails changes nothing. */
int journal_put(struct journal *journal, const char *key, const struct field_writer *value);
int journal_erase(struct journal *journal, const char *key);
int journal_sync(struct journal *journal);

/* The value is good until the key is put or erased. `is_bad` is set if there is none. */
struct field_reader journal_get(const struct journal *journal, const char *key);
/* For each key that begins with the prefix. `visit` may put and erase. */
void journal_each(struct journal *journal, const char *prefix,
                  void (*visit)(void *context, const char *key, struct field_reader *value),
                  void *context);

#endif
