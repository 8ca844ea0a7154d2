/* Finds the components and joins them. Messages go only down the file, so none can circle. */
#include "sched/policy/components/components.h"
#include "sched/policy/config/parts.h"
#include "tool/words.h"
#include "util/spelling.h"

#include <string.h>

const struct anyverbs_port *find_port(const struct anyverbs_port *ports, const char *type)
{
    for (; ports && ports->type; ports++)
        if (strcmp(ports->type, type) == 0)
            return ports;
    return NULL;
}

static size_t count_ports(const struct anyverbs_port *ports)
{
    size_t count = 0;
    while (ports && ports[count].type)
        count++;
    return count;
}

static bool is_from_agent(const char *type)
{
    return strcmp(type, "tick") == 0 || strcmp(type, "submission") == 0 ||
           strcmp(type, "letter") == 0;
}

static bool find_component(struct part *part, const struct complaint *complaint)
{
    const char *name = part->use.key ? part->use.value : part->name;
    const struct anyverbs_component *const *next =
        part->library.key ? part->plugin.components : shipped_components;
    struct av_guess guess = {.typed = name, .typed_length = strlen(name)};
    for (; *next; next++) {
        part->component = *next;
        if (is_same_word((*next)->name, name))
            return true;
        av_guess_offer(&guess, (*next)->name);
    }
    return policy_complain(complaint, part->use.key ? part->use.line : part->line,
                           "%.200s has no %s '%.80s'%s",
                           part->library.key ? part->library.value : "this release",
                           layer_name(part->layer), name, policy_hint(&guess).text);
}

static bool check_component(const struct part *part, const struct complaint *complaint)
{
    const struct anyverbs_component *component = part->component;
    if (component->layer != part->layer)
        return policy_complain(complaint, part->line, "'%s' belongs in [%s %s]", component->name,
                               layer_name(component->layer), part->name);
    if (count_ports(component->takes) > MOST_PORTS)
        return policy_complain(complaint, part->line, "'%s' takes more than %d types",
                               component->name, MOST_PORTS);
    if (part->layer != ANYVERBS_MANAGER &&
        (find_port(component->takes, "submission") || find_port(component->takes, "letter")))
        return policy_complain(complaint, part->line,
                               "'%s' takes submissions or letters, as only a manager may",
                               component->name);
    for (const struct anyverbs_port *port = component->gives; port && port->type; port++)
        if (is_from_agent(port->type))
            return policy_complain(complaint, part->line, "'%s' gives '%s', as only the agent may",
                                   component->name, port->type);
    return true;
}

static bool has_something_for(const struct part *source, const struct part *part)
{
    for (const struct anyverbs_port *port = source->component->gives; port && port->type; port++)
        if (find_port(part->component->takes, port->type))
            return true;
    return false;
}

static bool wire_named(const struct policy *policy, struct part *part, const char *name,
                       const struct complaint *complaint)
{
    const size_t line = part->from.line;
    struct av_guess guess = {.typed = name, .typed_length = strlen(name)};
    for (size_t i = 0; i < policy->part_count; i++) {
        const struct part *source = &policy->parts[i];
        av_guess_offer(&guess, source->name);
        if (!is_same_word(source->name, name))
            continue;
        if (source >= part)
            return policy_complain(complaint, line,
                                   "'%s' must stand above '%s', which takes from it", source->name,
                                   part->name);
        if (source->layer > part->layer)
            return policy_complain(complaint, line, "the %s '%s' can't take from the %s '%s'",
                                   layer_name(part->layer), part->name, layer_name(source->layer),
                                   source->name);
        if (!has_something_for(source, part))
            return policy_complain(complaint, line, "'%s' gives nothing that '%s' takes",
                                   source->name, part->name);
        part->sources |= UINT64_C(1) << i;
        return true;
    }
    return policy_complain(complaint, line, "there is no section '%.80s'%s", name,
                           policy_hint(&guess).text);
}

static bool wire(const struct policy *policy, struct part *part, const struct complaint *complaint)
{
    for (const struct part *source = policy->parts; !part->from.key && source < part; source++)
        if (source->layer <= part->layer && has_something_for(source, part))
            part->sources |= UINT64_C(1) << (source - policy->parts);
    for (char *rest = part->from.value; rest;) {
        const char *name = strsep(&rest, ",; \t");
        if (*name != '\0' && !wire_named(policy, part, name, complaint))
            return false;
    }
    return true;
}

static struct words say_who_gives(const char *type)
{
    for (const struct anyverbs_component *const *next = shipped_components; *next; next++)
        if (find_port((*next)->gives, type))
            return say("; [%s %s] gives it", layer_name((*next)->layer), (*next)->name);
    return (struct words){""};
}

static bool check_input(const struct policy *policy, const struct part *part,
                        const struct anyverbs_port *port, const struct complaint *complaint)
{
    const size_t line = part->from.key ? part->from.line : part->line;
    bool is_served = port->is_optional || is_from_agent(port->type);
    for (size_t i = 0; i < policy->part_count; i++) {
        const struct part *source = &policy->parts[i];
        const struct anyverbs_port *given =
            part->sources >> i & 1 ? find_port(source->component->gives, port->type) : NULL;
        if (given && given->item_size != port->item_size)
            return policy_complain(
                complaint, line, "'%s' gives '%s' in items of %zu bytes, but '%s' takes %zu",
                source->name, port->type, given->item_size, part->name, port->item_size);
        is_served |= given != NULL;
    }
    return is_served ||
           policy_complain(complaint, line, "'%s' needs '%s' from a section above it%s", part->name,
                           port->type, say_who_gives(port->type).text);
}

/* An alarm or a proposal that goes nowhere is a mistake that nothing else would show. */
static bool check_is_heard(const struct policy *policy, size_t index,
                           const struct complaint *complaint)
{
    const struct part *part = &policy->parts[index];
    const struct anyverbs_port *gives = part->component->gives;
    if (part->layer == ANYVERBS_PROBE || count_ports(gives) == 0 || find_port(gives, "table"))
        return true;
    for (size_t i = index + 1; i < policy->part_count; i++)
        if (policy->parts[i].sources >> index & 1)
            return true;
    return policy_complain(complaint, part->line, "no section takes the '%s' that '%s' gives",
                           gives->type, part->name);
}

static bool check_placer(const struct policy *policy, const struct complaint *complaint)
{
    const struct part *placer = NULL;
    for (size_t i = 0; i < policy->part_count; i++) {
        const struct part *part = &policy->parts[i];
        if (!find_port(part->component->takes, "submission"))
            continue;
        if (placer)
            return policy_complain(complaint, part->line, "both '%s' and '%s' place jobs; keep one",
                                   placer->name, part->name);
        placer = part;
    }
    return placer ||
           policy_complain(
               complaint, 1,
               "nothing places jobs; add [manager least-loaded] or [manager round-robin]");
}

static bool assemble_part(const struct policy *policy, struct part *part,
                          const struct complaint *complaint)
{
    if ((part->library.key && !plugin_open(part, complaint)) || !find_component(part, complaint) ||
        !check_component(part, complaint) || !part_read_parameters(part, complaint) ||
        !wire(policy, part, complaint))
        return false;
    for (const struct anyverbs_port *port = part->component->takes; port && port->type; port++)
        if (!check_input(policy, part, port, complaint))
            return false;
    return true;
}

bool policy_assemble(struct policy *policy, const struct complaint *complaint)
{
    for (size_t i = 0; i < policy->part_count; i++)
        if (!assemble_part(policy, &policy->parts[i], complaint))
            return false;
    for (size_t i = 0; i < policy->part_count; i++)
        if (!check_is_heard(policy, i, complaint))
            return false;
    return check_placer(policy, complaint);
}
