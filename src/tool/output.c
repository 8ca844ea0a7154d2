#include "tool/output.h"

#include "tool/ending.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Closes the file. */
static int fill(FILE *file, const struct content *content)
{
    if (!file)
        return -errno;
    content->print(file, content->subject);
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

/* With no content, only tries whether a draft can be made. */
static int replace(const char *path, mode_t mode, const struct content *content)
{
    char *resolved = realpath(path, NULL);
    const char *target = resolved ? resolved : path;
    char *draft = format_text("%s.XXXXXX", target);
    const int fd = mkstemp(draft);
    int error = fd < 0 ? -errno : 0;
    if (!error && content) {
        fchmod(fd, mode);
        error = fill(fdopen(fd, "w"), content);
        if (!error && rename(draft, target) < 0)
            error = -errno;
    } else if (!error) {
        close(fd);
    }
    if (fd >= 0 && (error || !content))
        unlink(draft);
    free(draft);
    free(resolved);
    return error;
}

int output_write(const char *path, const struct content *content)
{
    struct stat old;
    if (strcmp(path, "-") == 0) {
        if (content)
            content->print(stdout, content->subject);
        return 0;
    }
    if (stat(path, &old) < 0)
        return errno == ENOENT ? replace(path, usual_mode(), content) : -errno;
    if (S_ISDIR(old.st_mode))
        return -EISDIR;
    if (access(path, W_OK) < 0)
        return -errno;
    if (S_ISREG(old.st_mode))
        return replace(path, old.st_mode & ACCESSPERMS, content);
    return content ? fill(fopen(path, "we"), content) : 0;
}

void output_write_or_die(const char *path, const struct content *content)
{
    const int error = output_write(path, content);
    if (error)
        die(EXIT_OWN_ERROR, "can't write %s: %s", path, strerror(-error));
}

bool are_one_file(const char *path, const char *other_path)
{
    struct stat one;
    struct stat other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && S_ISREG(one.st_mode) &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}
