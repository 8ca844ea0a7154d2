#include "probe/output.h"

#include "cli/report.h"
#include "probe/hosts_text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Closes the file. */
static int fill(FILE *file, const struct cluster *cluster)
{
    if (!file)
        return -errno;
    print_hosts(file, cluster);
    /* Pipes and terminals can't be synced. */
    const bool has_failed =
        fflush(file) != 0 || ferror(file) || (fsync(fileno(file)) < 0 && errno != EINVAL);
    const int error = has_failed ? -errno : 0;
    return fclose(file) != 0 && !error ? -errno : error;
}

static mode_t usual_mode(void)
{
    const mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

/* With no cluster, only tries whether a draft can be made. */
static int replace(const char *path, mode_t mode, const struct cluster *cluster)
{
    char *resolved = realpath(path, NULL);
    const char *target = resolved ? resolved : path;
    char *draft = format_text("%s.XXXXXX", target);
    const int fd = mkstemp(draft);
    int error = fd < 0 ? -errno : 0;
    if (!error && cluster) {
        fchmod(fd, mode);
        error = fill(fdopen(fd, "w"), cluster);
        if (!error && rename(draft, target) < 0)
            error = -errno;
    } else if (!error) {
        close(fd);
    }
    if (fd >= 0 && (error || !cluster))
        unlink(draft);
    free(draft);
    free(resolved);
    return error;
}

int output_write(const char *path, const struct cluster *cluster)
{
    struct stat old;
    if (stat(path, &old) < 0)
        return errno == ENOENT ? replace(path, usual_mode(), cluster) : -errno;
    if (S_ISDIR(old.st_mode))
        return -EISDIR;
    if (access(path, W_OK) < 0)
        return -errno;
    if (S_ISREG(old.st_mode))
        return replace(path, old.st_mode & ACCESSPERMS, cluster);
    return cluster ? fill(fopen(path, "we"), cluster) : 0;
}

int output_check(const char *path)
{
    return output_write(path, NULL);
}
