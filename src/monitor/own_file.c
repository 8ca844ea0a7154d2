#include "monitor/own_file.h"

#include "core/log.h"
#include "core/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* As `mkdir -p`. Other ranks are at it too, so only the outcome counts. */
static bool make_folder(const char *path, char *resolved)
{
    char part[PATH_MAX];
    for (size_t end = 1; end <= strlen(path) && end < sizeof part; end++) {
        if (path[end] == '/' || path[end] == '\0') {
            (void)snprintf(part, end + 1, "%s", path);
            (void)mkdir(part, ACCESSPERMS);
        }
    }
    return realpath(path, resolved) != NULL;
}

bool av_own_file_place(struct av_own_file *file, const char *folder,
                       const struct av_identity_figures *identity, const char *suffix,
                       const char *what)
{
    if (!make_folder(folder, file->folder)) {
        av_warn("can't make the folder %s, so there is no %s: %s", folder, what,
                av_error_format(errno).text);
        file->folder[0] = '\0';
        return false;
    }
    (void)snprintf(file->name, sizeof file->name, "%s.%d.%" PRIu64 "%s", identity->host,
                   (int)getpid(), identity->started_at, suffix);
    for (char *letter = file->name; *letter != '\0'; letter++)
        if (!isalnum((unsigned char)*letter) && (letter == file->name || !strchr(".-", *letter)))
            *letter = '_';
    return true;
}
