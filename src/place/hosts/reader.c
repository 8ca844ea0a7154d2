/* The hosts file; see docs/hosts.md. */
#include "place/hosts/reader.h"

#include "tool/ending.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void read_version(const struct line *line)
{
    const char *number = line->words[line->count - 1];
    char *end = NULL;
    const double version = strtod(number, &end);
    if (version > HOSTS_VERSION)
        die_at(line->place,
               "the file has version %s, and this anyverbs reads version %d; use a newer one, or "
               "make the file again with `anyverbs probe`",
               number, HOSTS_VERSION);
    if (version != HOSTS_VERSION || *end != '\0' || line->count > (is_plain_word(line, 1) ? 2 : 3))
        die_at(line->place, "the line should read `version %d`", HOSTS_VERSION);
}

/* A host may be called `version`, `link` or `rank`, so the rest of the line decides. */
static void read_line(struct hosts_reader *reader, struct line *line)
{
    const char *first = line->words[0];
    const char *second = line->count > 1 ? line->words[1] : "";
    if (strcasecmp(first, "version") == 0 && (is_plain_word(line, 1) || *second == '='))
        read_version(line);
    else if (strcasecmp(first, "link") == 0 &&
             (is_plain_word(line, 1) || strcasecmp(second, "latency") == 0 ||
              strcasecmp(second, "bandwidth") == 0))
        read_link_line(reader, line);
    else if (strcmp(first, "rank") == 0 && *second >= '0' && *second <= '9' &&
             !is_plain_word(line, 1))
        read_rank_line(reader, line);
    else
        read_host_line(reader, line);
}

static void finish_hosts(struct hosts_reader *reader)
{
    struct cluster *cluster = &reader->cluster;
    if (cluster->host_count == 0)
        die(EXIT_OWN_ERROR, "%s lists no host; write a line such as `node1 slots=4` for each",
            reader->file);
    for (struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count; host++) {
        host->has_cpus = host->cpus > 0;
        if (!host->has_cpus)
            host->cpus = host->cores > 0 && host->cores < host->slots ? host->cores
                         : host->slots > 0                            ? host->slots
                                                                      : 1;
    }
    for (size_t i = 0; i < reader->excluded_count; i++) {
        const uint32_t number = find_host(reader, reader->excluded[i]);
        if (number != NOT_INDEXED) {
            cluster->hosts[number].slots = 0;
            cluster->hosts[number].has_slots = true;
        }
    }
}

struct cluster cluster_read(const char *path)
{
    const struct text_file file = text_file_read(path);
    blank_comments(&file, SYNTAX_PLAIN);
    struct hosts_reader reader = {.file = file.name};
    struct line line = {.place = {file.name, 1}};
    for (char *rest = file.text; rest; line.place.number++) {
        split_line(&line, strsep(&rest, "\n"));
        if (line.count > 0)
            read_line(&reader, &line);
    }
    finish_hosts(&reader);
    resolve_links(&reader);
    name_index_free(&reader.index);
    free(reader.link_lines);
    free(reader.excluded);
    free(file.text);
    return reader.cluster;
}

void cluster_free(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->host_count; i++) {
        free(cluster->hosts[i].name);
        free(cluster->hosts[i].user);
    }
    free(cluster->hosts);
    free(cluster->links);
    *cluster = (struct cluster){0};
}
