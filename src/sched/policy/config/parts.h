/* What a policy is made of, and the steps of reading one. Each step returns false with a line in
 * the complaint. */
#ifndef AV_SCHED_POLICY_CONFIG_PARTS_H
#define AV_SCHED_POLICY_CONFIG_PARTS_H

#include "sched/policy/policy.h"

#include <anyverbs/policy.h>

enum {
    MOST_PARTS = 64, /* a set of them is one word */
    MOST_PARAMETERS = 32,
    MOST_PORTS = 16,
    POLICY_NAME_SIZE = 64,
};

struct policy_setting {
    const char *key;
    char *value;
    size_t line;
};

struct plugin {
    int copy; /* of the file, which may change while the policy is in force */
    void *handle;
    const struct anyverbs_component *const *components;
};

/* One section. */
struct part {
    enum anyverbs_layer layer;
    const char *name;
    size_t line;
    struct policy_setting use, library, from; /* with no key if absent */
    struct policy_setting settings[MOST_PARAMETERS];
    size_t setting_count;

    struct plugin plugin;
    const struct anyverbs_component *component;
    double parameters[MOST_PARAMETERS];
    uint64_t sources; /* a bit for each part that is wired to this one */
};

struct policy {
    char *text;
    char *words; /* the text, cut into the pieces that the parts point at */
    char *origin;
    const char *name;
    uint64_t hash;
    struct part *parts;
    size_t part_count;
};

struct complaint {
    const char *origin;
    char *why; /* of POLICY_WHY_SIZE */
};

/* Returns false. */
__attribute__((format(printf, 3, 4))) bool policy_complain(const struct complaint *complaint,
                                                           size_t line, const char *format, ...);

struct av_guess;
/* "; did you mean 'x'?", or nothing. */
struct words policy_hint(const struct av_guess *guess);
/* Case, and the choice between a dash and an underscore, don't matter. */
bool is_same_word(const char *a, const char *b);
const char *layer_name(enum anyverbs_layer layer);
uint64_t hash_text(const char *text);

bool policy_parse(struct policy *policy, const struct complaint *complaint);
bool part_read_parameters(struct part *part, const struct complaint *complaint);
/* Finds each part's component, and checks its parameters and wiring. */
bool policy_assemble(struct policy *policy, const struct complaint *complaint);
/* Assembles and runs it in a child, where a shared object can do the agent no harm. */
bool policy_try(struct policy *policy, const struct complaint *complaint);

bool plugin_copy(struct part *part, const struct complaint *complaint);
bool plugin_open(struct part *part, const struct complaint *complaint);
void plugin_close(struct plugin *plugin);

/* NULL if the list has no such type. */
const struct anyverbs_port *find_port(const struct anyverbs_port *ports, const char *type);

#endif
