#include "core/hosts_file.h"

#include "core/numbers.h"
#include "core/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_FILE_BYTES = AV_MAX_HOSTS_FILE_MIB << 20,
    BUCKET_BITS = 16,
    BUCKETS = 1 << BUCKET_BITS
};

/* Sized for every LID; the pages that a short file leaves untouched cost nothing. */
struct av_hosts_table {
    struct av_hosts_entry by_lid[AV_MAX_HOST_LID + 1]; /* line 0: not listed */
    uint16_t lid_by_address[BUCKETS];                  /* open addressing; 0: free */
    size_t count;
};

_Static_assert((int)BUCKETS > (int)AV_MAX_HOST_LID, "a search must end at a free bucket");

static size_t bucket_of(const struct av_hosts_table *table, const struct av_address *address)
{
    const uint32_t golden_ratio = 0x9e3779b9;
    uint32_t hash = 0;
    for (const uint8_t *at = address->bytes; at < address->bytes + sizeof address->bytes;)
        hash = (hash ^ hash >> 15 ^ av_take32(&at)) * golden_ratio;
    size_t bucket = hash >> (32 - BUCKET_BITS);
    while (table->lid_by_address[bucket] &&
           !av_address_equal(&table->by_lid[table->lid_by_address[bucket]].address, address))
        bucket = (bucket + 1) % BUCKETS;
    return bucket;
}

const struct av_hosts_entry *av_hosts_find_lid(const struct av_hosts_table *table, uint16_t lid)
{
    return table && lid <= AV_MAX_HOST_LID && table->by_lid[lid].line ? &table->by_lid[lid] : NULL;
}

const struct av_hosts_entry *av_hosts_find_address(const struct av_hosts_table *table,
                                                   const struct av_address *address)
{
    return table ? av_hosts_find_lid(table, table->lid_by_address[bucket_of(table, address)])
                 : NULL;
}

static int parse_lid(const char *word, uint16_t *lid, struct av_reason *why)
{
    uint64_t number = 0;
    const char *rest = av_read_number(word, &number);
    if (!rest || *rest != '\0' || number == 0 || number > AV_MAX_HOST_LID)
        return av_fail(why, EINVAL,
                       "'%.60s' is not a LID; a line is a number from 1 to %d (%#x), "
                       "a space and an address",
                       word, AV_MAX_HOST_LID, (unsigned)AV_MAX_HOST_LID);
    *lid = (uint16_t)number;
    return 0;
}

static bool is_of_one_host(const struct av_address *address)
{
    if (!av_address_is_ipv4(address))
        return address->bytes[0] != 0xff && !av_address_equal(address, &(struct av_address){{0}});
    const uint32_t number = ntohl(av_address_ipv4(address));
    return number != INADDR_ANY && number != INADDR_BROADCAST && !IN_MULTICAST(number);
}

static int parse_address(const char *word, struct av_address *address, struct av_reason *why)
{
    __be32 ipv4;
    if (!word)
        return av_fail(why, EINVAL, "the LID needs an address after it");
    if (inet_pton(AF_INET, word, &ipv4) == 1)
        *address = av_address_from_ipv4(ipv4);
    else if (inet_pton(AF_INET6, word, address->bytes) != 1)
        return av_fail(why, EINVAL, "'%.60s' is not an IP address such as 192.0.2.7 or 2001:db8::7",
                       word);
    if (!is_of_one_host(address))
        return av_fail(why, EINVAL, "%s is not the address of one host", word);
    return 0;
}

static int add_host(struct av_hosts_table *table, const char *lid_word, const char *address_word,
                    uint32_t line, struct av_reason *why)
{
    struct av_hosts_entry entry = {.line = line};
    if (parse_lid(lid_word, &entry.lid, why) < 0 ||
        parse_address(address_word, &entry.address, why) < 0)
        return -EINVAL;

    const struct av_hosts_entry *earlier = av_hosts_find_lid(table, entry.lid);
    if (earlier)
        return av_fail(why, EINVAL, "LID %s is already on line %u", lid_word, earlier->line);
    earlier = av_hosts_find_address(table, &entry.address);
    if (earlier)
        return av_fail(why, EINVAL, "%s is already on line %u", address_word, earlier->line);

    table->by_lid[entry.lid] = entry;
    table->lid_by_address[bucket_of(table, &entry.address)] = entry.lid;
    table->count++;
    return 0;
}

static int parse_line(struct av_hosts_table *table, char *text, uint32_t line,
                      struct av_reason *why)
{
    text[strcspn(text, "#")] = '\0';
    char *rest = NULL;
    const char *first = strtok_r(text, BLANKS, &rest);
    if (!first)
        return 0;
    const char *second = strtok_r(NULL, BLANKS, &rest);
    const char *third = strtok_r(NULL, BLANKS, &rest);

    if (strcasecmp(first, "version") != 0) {
        if (add_host(table, first, second, line, why) < 0)
            return -EINVAL;
    } else if (!second || strcmp(second, "1") != 0) {
        return av_fail(why, EINVAL, "this release reads only \"version 1\"");
    }
    if (third)
        return av_fail(why, EINVAL, "unexpected '%.60s'; start a comment with #", third);
    return 0;
}

static int parse_text(struct av_hosts_table *table, char *text, const char *path,
                      struct av_reason *why)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    for (uint32_t line = 1; *text != '\0'; line++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (*end == '\r');
        next += *next == '\n';
        *end = '\0';
        struct av_reason fault;
        if (parse_line(table, text, line, &fault) < 0)
            return av_fail(why, EINVAL, "%.300s:%u: %s", path, line, fault.text);
        text = next;
    }
    /* More likely a script that failed than a wish for the subnet's numbers. */
    if (table->count == 0)
        return av_fail(why, EINVAL, "the hosts file %.300s has no line of \"LID address\"", path);
    return 0;
}

static int cannot_read(const char *path, int error, struct av_reason *why)
{
    return av_fail(why, error, "can't read the hosts file %.300s: %s", path,
                   av_error_format(error).text);
}

/* `text` has room for one byte more than the largest file. */
static int read_text(int fd, char *text, const char *path, struct av_reason *why)
{
    struct stat about;
    if (fstat(fd, &about) < 0)
        return cannot_read(path, errno, why);
    if (!S_ISREG(about.st_mode))
        return av_fail(why, EINVAL, "the hosts file %.300s is not a regular file", path);

    size_t length = 0;
    for (ssize_t got = 1; got != 0;) {
        got = read(fd, text + length, MAX_FILE_BYTES + 1 - length);
        if (got < 0 && errno != EINTR)
            return cannot_read(path, errno, why);
        length += got > 0 ? (size_t)got : 0;
        if (length > MAX_FILE_BYTES)
            return av_fail(why, EFBIG, "the hosts file %.300s is larger than the limit of %d MiB",
                           path, AV_MAX_HOSTS_FILE_MIB);
    }
    if (memchr(text, '\0', length))
        return av_fail(why, EINVAL,
                       "the hosts file %.300s has NUL bytes; save it as UTF-8 text, not UTF-16",
                       path);
    text[length] = '\0';
    return 0;
}

int av_hosts_table_load(const char *path, struct av_hosts_table **table, struct av_reason *why)
{
    /* Without O_NONBLOCK, opening a FIFO would hang before we could refuse it. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return cannot_read(path, errno, why);

    char *text = calloc(1, MAX_FILE_BYTES + 1);
    struct av_hosts_table *loaded = calloc(1, sizeof *loaded);
    int status = -ENOMEM;
    if (!text || !loaded) {
        cannot_read(path, ENOMEM, why);
    } else {
        status = read_text(fd, text, path, why);
        if (status == 0)
            status = parse_text(loaded, text, path, why);
    }
    close(fd);
    free(text);
    if (status < 0)
        free(loaded);
    else
        *table = loaded;
    return status;
}

void av_hosts_table_free(struct av_hosts_table *table)
{
    free(table);
}
