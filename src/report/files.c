#include "report/files.h"

#include "cli/report.h"
#include "monitor/report_text.h"
#include "report/reader.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHO_WRITES \
    "; `anyverbs run --report DIR` leaves a file for each process that uses the device or MPI"

enum {
    FIRST_ROOM = 16 * 1024,
    FILE_LIMIT_MIB = 256,
};

bool has_report_suffix(const char *name)
{
    const size_t length = strlen(name);
    const size_t suffix_length = strlen(AV_REPORT_SUFFIX);
    return length >= suffix_length && strcmp(name + length - suffix_length, AV_REPORT_SUFFIX) == 0;
}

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

/* A name with a dot first is that of a file still being written. */
static int is_report(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && has_report_suffix(entry->d_name);
}

/* Returns how many report files it has. */
static int load_folder(struct loaded *loaded, const char *folder)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_report, alphasort);
    if (count < 0)
        die(EXIT_OWN_ERROR, "can't read the folder %s: %s", folder, strerror(errno));
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s%s%s", folder, slash, entries[i]->d_name);
        struct stat status;
        if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
            leave_out(loaded, path, "it is not a plain file");
        else
            load_file(loaded, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return count;
}

struct loaded load_reports(char *const *paths, size_t path_count)
{
    struct loaded loaded = {0};
    for (size_t i = 0; i < path_count; i++) {
        struct stat status;
        if (stat(paths[i], &status) < 0)
            die(EXIT_OWN_ERROR, "can't read %s: %s%s", paths[i], strerror(errno),
                errno == ENOENT ? WHO_WRITES : "");
        if (!S_ISDIR(status.st_mode))
            load_file(&loaded, paths[i]);
        else if (load_folder(&loaded, paths[i]) == 0)
            remark("%s has no files named *%s" WHO_WRITES, paths[i], AV_REPORT_SUFFIX);
    }
    if (loaded.count == 0)
        exit(EXIT_OWN_ERROR);
    return loaded;
}
