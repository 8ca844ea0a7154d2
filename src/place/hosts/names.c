/* What a host may be called, and when two names mean the same. */
#include "place/hosts/reader.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <strings.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum likeness {
    UNLIKE,
    OTHER_DOMAIN,
    LACKS_DOMAIN,
    SAME_NAME,
};

struct folded_name {
    char text[LONGEST_HOST_NAME + 2]; /* so one that is too long equals no other */
};

static struct folded_name fold(const char *name)
{
    struct folded_name folded = {""};
    for (size_t i = 0; name[i] != '\0' && i + 1 < sizeof folded.text; i++)
        folded.text[i] = (char)tolower((unsigned char)name[i]);
    return folded;
}

bool is_address(const char *name)
{
    struct in6_addr address;
    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

static void check_name(const char *name, struct file_line place)
{
    if (is_address(name))
        return;
    if (strpbrk(name, "[,"))
        die_at(
            place,
            "'%s' looks like a list of hosts; give each a line, as `scontrol show hostnames` does",
            name);
    if (*name == '+')
        die_at(place, "'%s' counts in an allocation that is unknown here; write the host's name",
               name);
    if (strlen(name) > LONGEST_HOST_NAME)
        die_at(place, "a host's name has at most %d characters", LONGEST_HOST_NAME);
    if (strspn(name, LETTERS_AND_DIGITS "_") == 0 ||
        name[strspn(name, LETTERS_AND_DIGITS "_-.")] != '\0' || strstr(name, ".."))
        die_at(place,
               "'%s' is no host's name or address; a name has letters and digits, and '-', '_' or "
               "'.' between them",
               name);
}

struct host *find_or_add_host(struct hosts_reader *reader, const char *name, struct file_line place)
{
    struct cluster *cluster = &reader->cluster;
    const uint32_t known = name_index_find(&reader->index, fold(name).text);
    if (known != NOT_INDEXED)
        return &cluster->hosts[known];
    check_name(name, place);
    if (cluster->host_count == MOST_HOSTS)
        die_at(place, "more hosts than the limit of %d", MOST_HOSTS);
    name_index_put(&reader->index, fold(name).text, (uint32_t)cluster->host_count);
    cluster->hosts = grow(cluster->hosts, cluster->host_count, sizeof *cluster->hosts);
    struct host *host = &cluster->hosts[cluster->host_count++];
    *host = (struct host){.name = format_text("%s", name), .speed = 1, .line = place.number};
    return host;
}

uint32_t find_host(struct hosts_reader *reader, const char *name)
{
    uint32_t number = name_index_find(&reader->index, fold(name).text);
    const struct host *alike = number == NOT_INDEXED ? cluster_find(&reader->cluster, name) : NULL;
    if (alike) {
        number = (uint32_t)(alike - reader->cluster.hosts);
        name_index_put(&reader->index, fold(name).text, number);
    }
    return number;
}

static enum likeness compare_names(const char *a, const char *b)
{
    if (strcasecmp(a, b) == 0)
        return SAME_NAME;
    const size_t length = strcspn(a, ".");
    if (length != strcspn(b, ".") || strncasecmp(a, b, length) != 0 || is_address(a) ||
        is_address(b))
        return UNLIKE;
    return a[length] == '\0' || b[length] == '\0' ? LACKS_DOMAIN : OTHER_DOMAIN;
}

const struct host *cluster_find(const struct cluster *cluster, const char *name)
{
    const char *at = strrchr(name, '@');
    const struct host *best = NULL;
    enum likeness closest = UNLIKE;
    for (size_t i = 0; i < cluster->host_count && closest != SAME_NAME; i++) {
        const enum likeness likeness = compare_names(at ? at + 1 : name, cluster->hosts[i].name);
        if (likeness >= closest) {
            best = likeness > closest ? &cluster->hosts[i] : NULL;
            closest = likeness;
        }
    }
    return best;
}
