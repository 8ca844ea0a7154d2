#include "sched/agent/folder.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void make_folder(const char *path)
{
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        die(EXIT_OWN_ERROR, "can't make the state folder %s: %s", path, strerror(errno));
}

/* Whoever can change the folder can have commands run. `forbidden` are rights of others. */
static void require_own(const char *path, mode_t forbidden)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        die(EXIT_OWN_ERROR, "%s: %s", path, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        die(EXIT_OWN_ERROR, "the state folder %s is no folder; name another with --state", path);
    if (status.st_uid != geteuid())
        die(EXIT_OWN_ERROR, "the state folder %s belongs to user %u; name another with --state",
            path, status.st_uid);
    if (status.st_mode & forbidden)
        die(EXIT_OWN_ERROR, "the state folder %s is open to other users; run: chmod 700 %s", path,
            path);
}

/* The first outlasts a restart of the host, but a container's root may be read-only. Not TMPDIR,
 * which may be another for the next agent. */
static const char *usual_place(void)
{
    static const char *const places[] = {"/var/tmp", "/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT(places); i++)
        if (access(places[i], W_OK | X_OK) == 0)
            return places[i];
    die(EXIT_OWN_ERROR,
        "none of /var/tmp, /tmp and /dev/shm can be written; name a folder with --state");
}

static char *open_parent(const char *given)
{
    char *path =
        given ? format_text("%s", given) : format_text("%s/anyverbs-%u", usual_place(), geteuid());
    make_folder(path);
    if (!given)
        require_own(path, S_IRWXG | S_IRWXO);
    char *absolute = realpath(path, NULL);
    if (!absolute)
        die(EXIT_OWN_ERROR, "%s: %s", path, strerror(errno));
    require_own(absolute, S_IWGRP | S_IWOTH);
    free(path);
    return absolute;
}

/* The descriptor stays open for good. */
static void lock(const char *folder)
{
    char *path = format_text("%s/lock", folder);
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        die(EXIT_OWN_ERROR, "can't lock %s: %s", path,
            errno == EWOULDBLOCK
                ? "another agent with this address and key has it; name another folder with --state"
                : strerror(errno));
    free(path);
}

char *open_state_folder(const char *parent, const char *node, const char *key_fingerprint)
{
    char *above = open_parent(parent);
    char *folder = format_text("%s/%s-%s", above, node, key_fingerprint);
    char *jobs = format_text("%s/jobs", folder);
    make_folder(folder);
    require_own(folder, S_IRWXG | S_IRWXO);
    lock(folder);
    make_folder(jobs);
    free(jobs);
    free(above);
    return folder;
}
