/* Reading sysfs, for rdma-core's tools and librdmacm. */
#include "verbs/private_abi.h"
#include "verbs/refusal.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char sysfs_root[IBV_SYSFS_PATH_MAX] = "/sys";

static void read_sysfs_root(void)
{
    const char *chosen = secure_getenv("SYSFS_PATH");
    if (!chosen)
        return;
    size_t length = strnlen(chosen, sizeof sysfs_root - 1);
    while (length > 0 && chosen[length - 1] == '/')
        length--;
    memcpy(sysfs_root, chosen, length);
    sysfs_root[length] = '\0';
}

const char *ibv_get_sysfs_path(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_sysfs_root);
    return sysfs_root;
}

/* Returns the length of the text without its final newline, or -1. */
int ibv_read_sysfs_file(const char *directory, const char *file, char *text, size_t size)
{
    if (directory[0] == '\0' || size == 0)
        return av_refuse_with_minus_one(
            AV_WHY(EINVAL, "the directory's name is empty, or the size is 0"));
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof path, "%s/%s", directory, file) >= sizeof path)
        return av_refuse_with_minus_one(ENAMETOOLONG);

    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, text, size);
    const int read_error = errno;
    close(fd);
    if (length < 0)
        return av_refuse_with_minus_one(read_error);

    if (length > 0 && text[length - 1] == '\n')
        length--;
    if ((size_t)length == size)
        return av_refuse_with_minus_one(EOVERFLOW);
    text[length] = '\0';
    return (int)length;
}
