/* An image: a label and a folder's files as one checked stream. docs/keeper.md has the format.
 */
#ifndef SCHED_KEEPER_IMAGE_H
#define SCHED_KEEPER_IMAGE_H

#include "sched/keeper/basics.h"

struct image_writer {
    int fd;
    bool is_socket, is_own;
    uint32_t seconds; /* for which the reader may take nothing */
    uint32_t checksum;
    uint64_t bytes;
};

/* The descriptor stays the caller's, and as it is. Writing to a pipe may raise SIGPIPE. */
void image_writer_open(struct image_writer *writer, int fd, uint32_t seconds);
/* All but the end, without which no reader takes it. Links are followed. */
int image_write_body(struct image_writer *writer, const char *label, int folder,
                     struct keeper_why *why);
int image_write_end(struct image_writer *writer, struct keeper_why *why);
void image_writer_close(struct image_writer *writer);

/* Reads no byte beyond the end. Trust the files only if it succeeds. -EBADMSG: it is no image, or
 * is damaged or cut off. -EPROTONOSUPPORT: it is newer. Free the label. */
int image_read(int fd, uint32_t seconds, int folder, char **label, struct keeper_why *why);

#endif
