/* The `link` lines, and the matrix that they make. */
#include "place/hosts/reader.h"

#include "tool/arrays.h"
#include "util/spelling.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ANY_HOST UINT32_MAX

/* What the wildcard lines say of one host, or of all, and which lines said it last. */
struct rule {
    struct link link;
    size_t latency_line, bandwidth_line; /* 0 if none did */
};

static noreturn void refuse_key(const struct setting *setting)
{
    struct av_guess guess = {.typed = setting->key, .typed_length = strlen(setting->key)};
    av_guess_offer(&guess, "latency");
    av_guess_offer(&guess, "bandwidth");
    die_at(setting->place, "unknown key '%s'%s", setting->key,
           guess.best ? say_guess(guess.best).text : "; a link has latency and bandwidth");
}

void read_link_line(struct hosts_reader *reader, struct line *line)
{
    if (!is_plain_word(line, 1) || !is_plain_word(line, 2))
        die_at(line->place, "a link has two ends, each a host or *, as in `link * * latency=20us`");
    if (line->count == 3)
        die_at(line->place, "the link has neither latency= nor bandwidth=");
    struct link link = {NAN, NAN};
    line->next = 3;
    for (struct setting setting; take_setting(line, &setting);) {
        const bool is_latency = has_key(&setting, "latency");
        if (!is_latency && !has_key(&setting, "bandwidth"))
            refuse_key(&setting);
        float *value = is_latency ? &link.latency : &link.bandwidth;
        if (!isnan(*value))
            die_at(line->place, "%s= is there twice; keep one", setting.key);
        *value =
            (float)(is_latency ? setting_seconds(&setting) : setting_bytes_per_second(&setting));
    }
    reader->link_lines =
        grow(reader->link_lines, reader->link_line_count, sizeof *reader->link_lines);
    reader->link_lines[reader->link_line_count++] =
        (struct link_line){{line->words[1], line->words[2]}, link, line->place.number};
}

static uint32_t find_end(struct hosts_reader *reader, const struct link_line *line, size_t end)
{
    const char *name = line->ends[end];
    if (strcmp(name, "*") == 0)
        return ANY_HOST;
    const uint32_t host = find_host(reader, name);
    if (host == NOT_INDEXED)
        die_at((struct file_line){reader->file, line->number},
               "unknown host '%s': no line of the file lists it%s", name,
               name_index_guess(&reader->index, name).text);
    return host;
}

static struct link filled_from(struct link link, struct link fallback)
{
    return (struct link){isnan(link.latency) ? fallback.latency : link.latency,
                         isnan(link.bandwidth) ? fallback.bandwidth : link.bandwidth};
}

static void add_to_rule(struct rule *rule, const struct link_line *line)
{
    rule->link = filled_from(line->link, rule->link);
    if (!isnan(line->link.latency))
        rule->latency_line = line->number;
    if (!isnan(line->link.bandwidth))
        rule->bandwidth_line = line->number;
}

static struct link later_of(const struct rule *a, const struct rule *b)
{
    return (struct link){(a->latency_line > b->latency_line ? a : b)->link.latency,
                         (a->bandwidth_line > b->bandwidth_line ? a : b)->link.bandwidth};
}

/* The rule for all hosts comes after those for each. */
static void fill_the_rest(struct cluster *cluster, const struct rule *rules)
{
    const size_t count = cluster->host_count;
    for (size_t a = 0; a < count; a++) {
        for (size_t b = 0; b < count; b++) {
            struct link *link = &cluster->links[a * count + b];
            if (a == b) {
                *link = filled_from(*link, ASSUMED_LOCAL_LINK);
                continue;
            }
            *link = filled_from(*link, later_of(&rules[a], &rules[b]));
            *link = filled_from(*link, rules[count].link);
            if (cluster->hosts[a].slots > 0 && cluster->hosts[b].slots > 0)
                cluster->has_assumed_links |= isnan(link->latency) || isnan(link->bandwidth);
            *link = filled_from(*link, ASSUMED_LINK);
        }
    }
}

void resolve_links(struct hosts_reader *reader)
{
    struct cluster *cluster = &reader->cluster;
    const size_t count = cluster->host_count;
    struct rule *rules = allocate(count + 1, sizeof *rules);
    for (size_t i = 0; i <= count; i++)
        rules[i].link = (struct link){NAN, NAN};
    cluster->links = allocate(count * count, sizeof *cluster->links);
    for (size_t i = 0; i < count * count; i++)
        cluster->links[i] = (struct link){NAN, NAN};

    for (size_t i = 0; i < reader->link_line_count; i++) {
        const struct link_line *line = &reader->link_lines[i];
        const uint32_t a = find_end(reader, line, 0);
        const uint32_t b = find_end(reader, line, 1);
        if (a == ANY_HOST || b == ANY_HOST)
            add_to_rule(&rules[a != ANY_HOST ? a : b != ANY_HOST ? b : count], line);
        else
            cluster->links[a * count + b] = cluster->links[b * count + a] =
                filled_from(line->link, cluster_link(cluster, a, b));
    }
    fill_the_rest(cluster, rules);
    free(rules);
}
