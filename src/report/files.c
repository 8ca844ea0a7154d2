#include "report/files.h"

#include "monitor/report_text.h"
#include "report/reader.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/paths.h"
#include "tool/words.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHO_WRITES \
    "; `anyverbs run --report DIR` leaves a file for each process that uses the device or MPI"

enum {
    FIRST_ROOM = 16 * 1024,
    FILE_LIMIT_MIB = 256,
};

/* Returns 0 or a negative errno. The caller frees the bytes either way. */
static int read_all(int fd, char **bytes, size_t *length)
{
    size_t room = FIRST_ROOM;
    *bytes = allocate(room, 1);
    for (;;) {
        const ssize_t count = read(fd, *bytes + *length, room - *length);
        if (count <= 0)
            return count == 0 ? 0 : -errno;
        *length += (size_t)count;
        if (*length == (size_t)FILE_LIMIT_MIB << 20)
            return -EFBIG;
        if (*length == room) {
            *bytes = grow(*bytes, room, 1);
            room *= 2;
        }
    }
}

static bool read_file(const char *path, struct av_figures *figures, struct fault *fault)
{
    char *bytes = NULL;
    size_t length = 0;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const int status = fd < 0 ? -errno : read_all(fd, &bytes, &length);
    if (fd >= 0)
        close(fd);
    if (status == -EFBIG)
        snprintf(fault->text, sizeof fault->text, "it has %d MiB or more", FILE_LIMIT_MIB);
    else if (status < 0)
        snprintf(fault->text, sizeof fault->text, "%s", strerror(-status));
    const bool is_read = status == 0 && read_report(bytes, length, figures, fault);
    free(bytes);
    return is_read;
}

static void leave_out(struct loaded *loaded, const char *path, const char *why)
{
    remark("can't use %s: %s", path, why);
    loaded->unread_count++;
}

static void load_file(struct loaded *loaded, const char *path)
{
    struct av_figures figures;
    struct fault fault;
    if (!read_file(path, &figures, &fault)) {
        leave_out(loaded, path, fault.text);
        return;
    }
    loaded->processes = grow(loaded->processes, loaded->count, sizeof figures);
    loaded->processes[loaded->count++] = figures;
}

static void load_path(struct loaded *loaded, const char *path)
{
    struct paths files = {0};
    if (!paths_add(&files, path, AV_REPORT_SUFFIX))
        die(EXIT_OWN_ERROR, "can't read %s: %s%s", path, strerror(errno),
            errno == ENOENT ? WHO_WRITES : "");
    if (files.count == 0)
        remark("%s has no files named *%s" WHO_WRITES, path, AV_REPORT_SUFFIX);
    for (size_t i = 0; i < files.count; i++) {
        const char *name = files.names[i];
        struct stat status;
        /* A pipe is read only where it is named. */
        if (strcmp(name, path) != 0 && stat(name, &status) == 0 && !S_ISREG(status.st_mode))
            leave_out(loaded, name, "it is not a plain file");
        else
            load_file(loaded, name);
    }
    paths_free(&files);
}

struct loaded load_reports(char *const *paths, size_t path_count)
{
    struct loaded loaded = {0};
    for (size_t i = 0; i < path_count; i++)
        load_path(&loaded, paths[i]);
    if (loaded.count == 0)
        exit(EXIT_OWN_ERROR);
    return loaded;
}
