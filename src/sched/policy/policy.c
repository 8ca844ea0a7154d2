#include "sched/policy/config/parts.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/text_file.h"
#include "tool/words.h"
#include "util/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *policy_read_text(const char *name_or_path)
{
    const char *shipped = shipped_policy_text(name_or_path);
    if (shipped)
        return format_text("%s", shipped);
    if (strcmp(name_or_path, "-") != 0 && !strchr(name_or_path, '/') &&
        access(name_or_path, F_OK) != 0) {
        struct av_guess guess = {.typed = name_or_path, .typed_length = strlen(name_or_path)};
        for (size_t i = 0; shipped_policy_name(i); i++)
            av_guess_offer(&guess, shipped_policy_name(i));
        struct words name = say("%s", name_or_path);
        make_printable(name.text);
        die(EXIT_OWN_ERROR, "'%s' is neither a file nor a shipped policy%s", name.text,
            policy_hint(&guess).text);
    }
    const struct text_file file = text_file_read(name_or_path);
    if (strlen(file.text) > MOST_POLICY_BYTES)
        die(EXIT_OWN_ERROR, "%s is larger than a policy's limit of %s", file.name,
            say_bytes(MOST_POLICY_BYTES).text);
    return file.text;
}

static bool build(struct policy *policy, const struct complaint *complaint)
{
    if (!policy_parse(policy, complaint))
        return false;
    bool has_plugins = false;
    for (size_t i = 0; i < policy->part_count; i++) {
        struct part *part = &policy->parts[i];
        if (part->library.key && !plugin_copy(part, complaint))
            return false;
        has_plugins |= part->library.key != NULL;
    }
    return (!has_plugins || policy_try(policy, complaint)) && policy_assemble(policy, complaint);
}

struct policy *policy_load(const char *text, const char *origin, char why[POLICY_WHY_SIZE])
{
    const struct complaint complaint = {origin, why};
    if (strnlen(text, MOST_POLICY_BYTES + 1) > MOST_POLICY_BYTES) {
        policy_complain(&complaint, 1, "a policy has at most %s",
                        say_bytes(MOST_POLICY_BYTES).text);
        return NULL;
    }
    struct policy *policy = allocate(1, sizeof *policy);
    *policy = (struct policy){.text = format_text("%s", text),
                              .words = format_text("%s", text),
                              .origin = format_text("%s", origin),
                              .hash = hash_text(text)};
    if (build(policy, &complaint))
        return policy;
    policy_free(policy);
    return NULL;
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    for (size_t i = 0; i < policy->part_count; i++)
        plugin_close(&policy->parts[i].plugin);
    free(policy->parts);
    free(policy->text);
    free(policy->words);
    free(policy->origin);
    free(policy);
}

const char *policy_name(const struct policy *policy)
{
    return policy->name;
}

const char *policy_text(const struct policy *policy)
{
    return policy->text;
}
