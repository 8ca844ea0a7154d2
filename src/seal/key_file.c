#include "seal/key_file.h"

#include "core/system.h"
#include "core/text.h"
#include "seal/key.h"
#include "seal/key_text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Has pages of its own, which core dumps leave out. */
struct known_file {
    struct known_file *next;
    bool others_can_read;
    bool is_stretched;
    uint8_t digest[AV_KEY_BYTES]; /* of the secret, until then */
    struct av_key key;
    char path[PATH_MAX];
};

/* Never shrinks: a thread may be using a key while another calls exit. */
static struct known_file *_Atomic known_files;

const char *av_key_file_named(void)
{
    const char *path = secure_getenv("ANYVERBS_KEY_FILE");
    return path && path[0] != '\0' ? path : NULL;
}

int av_key_file_forbid(const char *backend, struct av_reason *why)
{
    if (!av_key_file_named())
        return 0;
    return av_fail(
        why, EINVAL,
        "--key-file can't protect the traffic of %s; use --backend auto, tcp, udp or raw, "
        "or do without the key",
        backend);
}

static int vet(int fd, struct known_file *file, struct av_reason *why)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return av_fail(why, EINVAL, "can't read it: %s", av_error_format(errno).text);
    if (S_ISDIR(status.st_mode))
        return av_fail(why, EINVAL, "it is a folder; name the key file in it");
    if (!S_ISREG(status.st_mode))
        return av_fail(why, EINVAL,
                       "it is a pipe or a device, and every process must read the same key; "
                       "save the key in a regular file");
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return av_fail(why, EINVAL, "other users can change it; run chmod 600 '%.300s'",
                       file->path);
    file->others_can_read = status.st_mode & (S_IRGRP | S_IROTH);
    return 0;
}

static long read_up_to(int fd, uint8_t *bytes, size_t room, struct av_reason *why)
{
    size_t length = 0;
    while (length < room) {
        const long got = av_system_result(read(fd, bytes + length, room - length));
        if (got == 0)
            break;
        if (got > 0)
            length += (size_t)got;
        else if (got != -EINTR)
            return av_fail(why, EINVAL, "can't read it: %s", av_error_format((int)-got).text);
    }
    return (long)length;
}

static int digest_secret(int fd, struct known_file *file, struct av_reason *why)
{
    const size_t room = AV_LARGEST_KEY_FILE + 1;
    uint8_t *bytes = malloc(room);
    if (!bytes)
        return av_fail(why, ENOMEM, "out of memory");
    long length = read_up_to(fd, bytes, room, why);
    if (length >= 0)
        length = av_key_text_extract(bytes, (size_t)length, why);
    if (length >= 0)
        (void)file->key.sodium.hash(file->digest, sizeof file->digest, bytes, (size_t)length, NULL,
                                    0);
    explicit_bzero(bytes, room);
    free(bytes);
    return length < 0 ? (int)length : 0;
}

static int read_file(struct known_file *file, struct av_reason *why)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return av_fail(why, EINVAL,
                       "there is no such file; copy the other hosts' key there, or make one "
                       "with " AV_KEY_RECIPE);
    if (fd < 0)
        return av_fail(why, av_is_shortage(errno) ? errno : EINVAL, "can't read it: %s",
                       av_error_format(errno).text);
    int error = vet(fd, file, why);
    if (!error)
        error = av_sodium_load(&file->key.sodium, why);
    if (!error)
        error = digest_secret(fd, file, why);
    av_close(&fd);
    return error;
}

/* Returns NULL on failure, with a negative errno in `*error`. */
static struct known_file *get_to_know(const char *path, int *error, struct av_reason *why)
{
    for (struct known_file *file = known_files; file; file = file->next)
        if (strcmp(file->path, path) == 0)
            return file;
    struct known_file *file =
        mmap(NULL, sizeof *file, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (file == MAP_FAILED) {
        *error = av_fail(why, ENOMEM, "out of memory");
        return NULL;
    }
    (void)madvise(file, sizeof *file, MADV_DONTDUMP);
    (void)snprintf(file->path, sizeof file->path, "%s", path);
    const int cancel_state = av_forbid_cancel();
    *error = read_file(file, why);
    av_allow_cancel(cancel_state);
    if (*error) {
        munmap(file, sizeof *file);
        return NULL;
    }
    while (!atomic_compare_exchange_weak(&known_files, &file->next, file))
        continue;
    return file;
}

int av_key_file_check(const char *value, struct av_reason *why)
{
    int error = 0;
    return get_to_know(value, &error, why) ? 0 : error;
}

int av_key_file_open(const char *path, const struct av_key **key, struct av_reason *why)
{
    int error = 0;
    struct known_file *file = get_to_know(path, &error, why);
    if (!file)
        return error;
    if (!file->is_stretched) {
        if (av_key_stretch(&file->key, file->digest) != 0)
            return av_fail(why, ENOMEM, "out of memory for the key");
        file->is_stretched = true;
        explicit_bzero(file->digest, sizeof file->digest);
        if (file->others_can_read)
            av_warn("warning: other users can read the key file; run chmod 600 '%.300s'", path);
    }
    *key = &file->key;
    return 0;
}
