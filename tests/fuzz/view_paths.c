/* Paths that a program gives to the calls that the view takes over. */
#include "files.h"

#include "playpen.h"
#include "view/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static uint32_t missing_folders;

/* A system that has some of these folders, and nothing else. */
int __wrap_av_kernel_stat(int folder, const char *path, struct stat *status, int flags);
int __wrap_av_kernel_stat(int folder, const char *path, struct stat *status, int flags)
{
    static const char *const folders[] = {"/", "/sys", "/sys/class", "/dev", "/sys/class/misc"};
    (void)folder, (void)flags;
    size_t length = strlen(path);
    length -= length > 1 && path[length - 1] == '/';
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (!(missing_folders >> i & 1) && strlen(folders[i]) == length &&
            memcmp(folders[i], path, length) == 0) {
            *status = (struct stat){.st_ino = i + 1, .st_mode = S_IFDIR, .st_nlink = 2};
            return 0;
        }
    }
    errno = ENOENT;
    return -1;
}

static const struct av_entry *choose_entry(void)
{
    size_t count = 0;
    while (av_entry_at(count))
        count++;
    return av_entry_at(input_below(count));
}

void play_view_path(void)
{
    static const char *const words[] = {
        "",       "/",           "/..",    "/../..",     "/.", "/x",          "/device",
        "/ports", "/anyverbs0",  "/class", "/subsystem", "/1", "/infiniband", "/rdma_cm",
        "/sys",   "/uverbs-any", "/dev",   NULL};
    static struct av_destination destination;
    static struct av_destination again;
    char path[PLAYPEN_TEXT_BYTES] = "";
    missing_folders = input_byte() & ~1U;
    if (!av_entry_path(choose_entry(), path))
        path[0] = '\0';
    input_text(path, strlen(path), sizeof path, words);
    const char *start = path + (input_rarely() ? input_below(strlen(path)) : 0);
    (void)av_path_may_be_ours(AT_FDCWD, start, input_either() ? ENOENT : 0);
    const enum av_path_end end = av_path_walk(AT_FDCWD, start, input_either(), &destination);
    if (end == AV_PATH_IS_OURS) {
        /* An entry's own path leads to it. */
        EXPECT(av_entry_path(destination.entry, path));
        EXPECT(av_path_walk(AT_FDCWD, path, false, &again) == end);
        EXPECT(again.entry == destination.entry);
        target_reached("our entry");
    } else if (end == AV_PATH_LEADS_OUT) {
        EXPECT(destination.path[0] == '/' && memchr(destination.path, '\0', PATH_MAX));
        target_reached("way out");
    } else {
        EXPECT(end == AV_PATH_IS_THEIRS || destination.error > 0);
    }
}
