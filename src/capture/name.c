#include "capture/name.h"

#include "core/log_setting.h"
#include "core/system.h"
#include "core/text.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
    MOST_NAMESAKES = 99999,
    /* It holds the program's memory and its keys. */
    PRIVATE_MODE = 0600,
};

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_filled(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_size > 0;
}

static int check_access(const char *path, int rights, struct av_reason *why)
{
    if (faccessat(AT_FDCWD, path, rights, AT_EACCESS) == 0)
        return 0;
    return av_fail(why, EINVAL, "can't write to %.200s: %s", path, av_error_format(errno).text);
}

int av_capture_check_name(const char *pattern, struct av_reason *why)
{
    char path[PATH_MAX];
    if (strcmp(pattern, "-") == 0)
        return av_fail(why, EINVAL, "the standard output is the program's; name a file or a FIFO");
    const int error = av_log_path(pattern, path, why);
    if (error)
        return error;
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode) && !S_ISCHR(status.st_mode))
        return av_fail(why, EINVAL, "%s; name a file, such as trace.%%p.pcap",
                       S_ISDIR(status.st_mode) ? "it is a folder" : "it is a disk or a socket");
    if (exists && !is_filled(&status))
        return check_access(path, W_OK, why);
    path[last_part(path) - path] = '\0';
    return check_access(path[0] ? path : ".", W_OK | X_OK, why);
}

/* Returns -EEXIST for a file that is somebody else's. */
static int claim(const char *path)
{
    /* Opening a FIFO must not wait for a reader, though writing to it does. */
    const int how = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    struct stat status;
    int fd = open(path, how | O_CREAT | O_EXCL, PRIVATE_MODE);
    const bool is_new = fd >= 0;
    if (!is_new && errno == EEXIST) {
        if (stat(path, &status) == 0 && is_filled(&status))
            return -EEXIST;
        fd = open(path, how);
    }
    if (fd < 0)
        return -errno;
    /* Where the file system has no locks, only having made the file shows that it is ours. */
    const bool is_ours = flock(fd, LOCK_EX | LOCK_NB) == 0 || (is_new && errno != EWOULDBLOCK);
    int result = -EEXIST;
    /* Above stderr, which the program may have closed. */
    if (fstat(fd, &status) == 0 && (is_ours || S_ISCHR(status.st_mode)) && !is_filled(&status) &&
        fcntl(fd, F_SETFL, 0) == 0)
        result = (int)av_system_result(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    av_close(&fd);
    return result;
}

/* trace.pcap becomes trace.2.pcap. */
static bool add_number(const char *wanted, unsigned number, char path[PATH_MAX])
{
    const char *dot = strrchr(last_part(wanted), '.');
    const char *ending = dot && dot != last_part(wanted) ? dot : strchr(wanted, '\0');
    return snprintf(path, PATH_MAX, "%.*s.%u%s", (int)(ending - wanted), wanted, number, ending) <
           PATH_MAX;
}

int av_capture_claim_name(const char *pattern, char path[PATH_MAX], struct av_reason *why)
{
    char wanted[PATH_MAX];
    const int error = av_log_path(pattern, wanted, why);
    if (error)
        return error;
    memcpy(path, wanted, strlen(wanted) + 1);
    int fd = claim(path);
    for (unsigned number = 2; fd == -EEXIST && number <= MOST_NAMESAKES; number++)
        fd = add_number(wanted, number, path) ? claim(path) : -ENAMETOOLONG;
    if (fd < 0)
        return av_fail(why, -fd, "can't capture to %.300s: %s", path,
                       fd == -ENXIO ? "nothing reads from it" : av_error_format(-fd).text);
    if (strcmp(path, wanted) != 0)
        av_warn("%.200s is taken, so process %d captures to %.200s", wanted, getpid(), path);
    return fd;
}
