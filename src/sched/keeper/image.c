#include "sched/keeper/image.h"

#include "tool/arrays.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/types.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define MAGIC "AVIMAGE\n"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

enum {
    VERSION = 1,
    LONGEST_CHUNK = KEEPER_LONGEST_LABEL,
    DATA_BYTES = 256 << 10, /* stays in the processor's cache between the checksum and the write */
    LONGEST_NAME = 100,
};

enum chunk_kind {
    CHUNK_LABEL = 1,
    CHUNK_FILE,
    CHUNK_DATA,
    CHUNK_END,
};

struct start {
    char magic[sizeof MAGIC - 1];
    __be32 version;
};

struct chunk_head {
    __be32 kind, length;
};

static bool await(int fd, short event, uint32_t seconds)
{
    int ready;
    while ((ready = poll(&(struct pollfd){fd, event, 0}, 1, (int)seconds * 1000)) < 0 &&
           errno == EINTR)
        continue;
    return ready != 0;
}

/* A pipe is opened anew, since O_NONBLOCK would hold for the caller too. */
void image_writer_open(struct image_writer *writer, int fd, uint32_t seconds)
{
    struct stat status = {0};
    char path[32];
    (void)fstat(fd, &status);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const int own = S_ISFIFO(status.st_mode) ? open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    *writer = (struct image_writer){.fd = own < 0 ? fd : own,
                                    .is_socket = S_ISSOCK(status.st_mode),
                                    .is_own = own >= 0,
                                    .seconds = seconds};
}

void image_writer_close(struct image_writer *writer)
{
    if (writer->is_own)
        keeper_close(&writer->fd);
}

static int emit(struct image_writer *writer, const void *bytes, size_t length,
                struct keeper_why *why)
{
    if (length > 0)
        writer->checksum = (uint32_t)crc32_z(writer->checksum, bytes, length);
    writer->bytes += length;
    for (const char *rest = bytes; length > 0;) {
        const ssize_t written = writer->is_socket
                                    ? send(writer->fd, rest, length, MSG_DONTWAIT | MSG_NOSIGNAL)
                                    : write(writer->fd, rest, length);
        if (written >= 0) {
            rest += written;
            length -= (size_t)written;
        } else if (errno != EAGAIN && errno != EINTR) {
            return keeper_fail_errno(why, "can't write the image");
        } else if (!await(writer->fd, POLLOUT, writer->seconds)) {
            return keeper_fail(why, ETIMEDOUT, "the image's reader took nothing for %" PRIu32 " s",
                               writer->seconds);
        }
    }
    return 0;
}

/* The checksum leaves out those before it: a CRC that has taken in itself forgets all else. */
static int write_chunk(struct image_writer *writer, enum chunk_kind kind, const void *bytes,
                       size_t length, struct keeper_why *why)
{
    const struct chunk_head head = {htobe32(kind), htobe32((uint32_t)length)};
    int error = emit(writer, &head, sizeof head, why);
    if (!error)
        error = emit(writer, bytes, length, why);
    const uint32_t checksum = writer->checksum;
    if (!error)
        error = emit(writer, &(__be32){htobe32(checksum)}, sizeof(__be32), why);
    writer->checksum = checksum;
    return error;
}

static int write_file(struct image_writer *writer, int folder, const char *name, void *buffer,
                      struct keeper_why *why)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? keeper_fail_errno(why, "can't open %s for the image", name)
                       : write_chunk(writer, CHUNK_FILE, name, strlen(name), why);
    for (ssize_t got; !error && (got = read(fd, buffer, DATA_BYTES)) != 0;)
        error = got < 0 ? keeper_fail_errno(why, "can't read %s for the image", name)
                        : write_chunk(writer, CHUNK_DATA, buffer, (size_t)got, why);
    keeper_close(&fd);
    return error;
}

int image_write_body(struct image_writer *writer, const char *label, int folder,
                     struct keeper_why *why)
{
    DIR *listing = keeper_list(folder, ".");
    if (!listing)
        return keeper_fail_errno(why, "can't list the image's files");
    void *buffer = allocate(DATA_BYTES, 1);
    int error = emit(writer, &(struct start){MAGIC, htobe32(VERSION)}, sizeof(struct start), why);
    if (!error)
        error = write_chunk(writer, CHUNK_LABEL, label, strlen(label), why);
    for (const char *name; !error && (name = keeper_next_name(listing));)
        error = write_file(writer, folder, name, buffer, why);
    free(buffer);
    (void)closedir(listing);
    return error;
}

int image_write_end(struct image_writer *writer, struct keeper_why *why)
{
    return write_chunk(writer, CHUNK_END, NULL, 0, why);
}

struct reader {
    int fd;
    uint32_t seconds;
    uint64_t done;
    uint32_t checksum;
    struct keeper_why *why;
    /* The last chunk, with a zero after it. */
    uint32_t kind, length;
    char *bytes;
};

static int take(struct reader *reader, void *bytes, size_t length)
{
    for (char *rest = bytes; length > 0;) {
        if (!await(reader->fd, POLLIN, reader->seconds))
            return keeper_fail(reader->why, ETIMEDOUT,
                               "nothing of the image came for %" PRIu32 " s, after %" PRIu64
                               " bytes",
                               reader->seconds, reader->done);
        const ssize_t got = read(reader->fd, rest, length);
        if (got == 0)
            return keeper_fail(reader->why, EBADMSG, "the image is cut off after %" PRIu64 " bytes",
                               reader->done);
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return keeper_fail_errno(reader->why, "can't read the image");
        if (got < 0)
            continue;
        reader->checksum = (uint32_t)crc32_z(reader->checksum, (const uint8_t *)rest, (size_t)got);
        reader->done += (size_t)got;
        rest += got;
        length -= (size_t)got;
    }
    return 0;
}

static int damaged(const struct reader *reader, const char *how)
{
    return keeper_fail(reader->why, EBADMSG, "the image is damaged before byte %" PRIu64 ": %s",
                       reader->done, how);
}

static int read_chunk(struct reader *reader)
{
    struct chunk_head head = {0};
    __be32 stated = 0;
    int error = take(reader, &head, sizeof head);
    if (error)
        return error;
    reader->kind = be32toh(head.kind);
    reader->length = be32toh(head.length);
    if (reader->length > LONGEST_CHUNK)
        return damaged(reader, "a chunk is too long");
    reader->bytes[reader->length] = '\0';
    error = take(reader, reader->bytes, reader->length);
    const uint32_t checksum = reader->checksum;
    if (!error)
        error = take(reader, &stated, sizeof stated);
    reader->checksum = checksum;
    return error || be32toh(stated) == checksum ? error : damaged(reader, "a checksum is wrong");
}

static int read_label(struct reader *reader, char **label)
{
    struct start start = {0};
    int error = take(reader, &start, sizeof start);
    const size_t compared = reader->done < sizeof start.magic ? reader->done : sizeof start.magic;
    if (memcmp(start.magic, MAGIC, compared) != 0)
        return keeper_fail(reader->why, EBADMSG, "this is no image of a job");
    if (!error && be32toh(start.version) != VERSION)
        return keeper_fail(reader->why, EPROTONOSUPPORT,
                           "the image is of version %" PRIu32 ", and this anyverbs reads only %d",
                           be32toh(start.version), VERSION);
    if (!error)
        error = read_chunk(reader);
    if (!error && (reader->kind != CHUNK_LABEL || strlen(reader->bytes) != reader->length))
        error = damaged(reader, "it has no label");
    if (!error)
        *label = memcpy(allocate(reader->length + 1, 1), reader->bytes, reader->length);
    return error;
}

static int create_file(const struct reader *reader, int folder, int *file)
{
    const char *name = reader->bytes;
    if (reader->length == 0 || reader->length > LONGEST_NAME || name[0] == '.' ||
        strspn(name, NAME_LETTERS) != reader->length)
        return keeper_fail(reader->why, EBADMSG,
                           "the image has a file with the unsafe name '%.100s'", name);
    keeper_close(file);
    *file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*file < 0 && errno == EEXIST)
        return keeper_fail(reader->why, EBADMSG, "the image has the file '%s' twice", name);
    return *file < 0 ? keeper_fail_errno(reader->why, "can't unpack the image's %s", name) : 0;
}

static int store_data(const struct reader *reader, int file)
{
    for (size_t done = 0; done < reader->length;) {
        const ssize_t written = write(file, reader->bytes + done, reader->length - done);
        if (written < 0)
            return keeper_fail_errno(reader->why, "can't unpack the image");
        done += (size_t)written;
    }
    return 0;
}

static int read_files(struct reader *reader, int folder)
{
    int file = -1;
    int error;
    while ((error = read_chunk(reader)) == 0 && reader->kind != CHUNK_END) {
        if (reader->kind == CHUNK_FILE)
            error = create_file(reader, folder, &file);
        else if (reader->kind == CHUNK_DATA && file >= 0)
            error = store_data(reader, file);
        else
            error = damaged(reader, "a chunk is out of place");
        if (error)
            break;
    }
    keeper_close(&file);
    return error;
}

int image_read(int fd, uint32_t seconds, int folder, char **label, struct keeper_why *why)
{
    struct reader reader = {fd, seconds, .why = why, .bytes = allocate(LONGEST_CHUNK + 1, 1)};
    char *found = NULL;
    int error = read_label(&reader, &found);
    if (!error)
        error = read_files(&reader, folder);
    free(reader.bytes);
    if (error)
        free(found);
    else
        *label = found;
    return error;
}
