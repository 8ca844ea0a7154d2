/* The parts of the reader of hosts files. */
#ifndef AV_PLACE_HOSTS_READER_H
#define AV_PLACE_HOSTS_READER_H

#include "place/hosts.h"
#include "place/hosts/settings.h"
#include "place/name_index.h"

enum {
    LONGEST_HOST_NAME = 255
};

/* It waits for the end of the file, since its hosts may come later. */
struct link_line {
    const char *ends[2];
    struct link link; /* NAN for what it doesn't give */
    size_t number;
};

struct hosts_reader {
    const char *file;
    struct cluster cluster;
    struct name_index index; /* in lower case */
    struct link_line *link_lines;
    size_t link_line_count;
    const char **excluded;
    size_t excluded_count;
};

/* names.c. Case never matters, and `find_host` is as lenient as `cluster_find`. */
struct host *find_or_add_host(struct hosts_reader *reader, const char *name,
                              struct file_line place);
uint32_t find_host(struct hosts_reader *reader, const char *name);
bool is_address(const char *name);

/* host_lines.c */
void read_host_line(struct hosts_reader *reader, struct line *line);
void read_rank_line(struct hosts_reader *reader, struct line *line);

/* link_lines.c */
void read_link_line(struct hosts_reader *reader, struct line *line);
void resolve_links(struct hosts_reader *reader);

#endif
