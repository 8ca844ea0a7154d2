/* A policy: a text that wires components, read and checked. */
#ifndef AV_SCHED_POLICY_POLICY_H
#define AV_SCHED_POLICY_POLICY_H

#include <stddef.h>

#define DEFAULT_POLICY "least-loaded"

enum {
    MOST_POLICY_BYTES = 32 * 1024,
    POLICY_WHY_SIZE = 512,
};

/* NULL past the last, and for a name that is not shipped. */
const char *shipped_policy_name(size_t index);
const char *shipped_policy_text(const char *name);

/* For the command: the text of a shipped policy or of a file ("-" is stdin), which the caller
 * frees. Dies with the cause. */
char *policy_read_text(const char *name_or_path);

/* Returns NULL with a printable line in `why`, which begins "ORIGIN:LINE: ". Any thread may call
 * it. Only a text that names shared objects takes time: they are first tried in a child, for up to
 * 5 s. */
struct policy *policy_load(const char *text, const char *origin, char why[POLICY_WHY_SIZE]);
void policy_free(struct policy *policy);

const char *policy_name(const struct policy *policy);
const char *policy_text(const struct policy *policy);

#endif
