#include "sched/keeper/launch.h"

#include "sched/keeper/folder.h"
#include "sched/mesh/fields.h"
#include "tool/arrays.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PRIVATE_FILE (S_IRUSR | S_IWUSR)

static void put_words(struct field_writer *out, char *const *words)
{
    uint32_t count = 0;
    while (words && words[count])
        count++;
    put_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        put_text(out, words[i]);
}

static char **take_words(struct field_reader *in)
{
    const uint32_t count = take_u32(in);
    char **words = allocate((size_t)count + 1, sizeof *words);
    for (uint32_t i = 0; i < count; i++)
        words[i] = (char *)(uintptr_t)take_text(in, SIZE_MAX);
    return words;
}

/* Both ends are the same file, run twice, so it needs no version. */
static int order_write(const struct order *order)
{
    int fd = memfd_create("anyverbs-order", MFD_CLOEXEC);
    if (fd < 0 || !order)
        return fd < 0 ? -errno : fd;
    struct field_writer out = {0};
    put_u8(&out, order->wants_namespaces);
    put_u32(&out, order->job.umask);
    put_u64(&out, order->job.output_limit ? order->job.output_limit : KEEPER_DEFAULT_OUTPUT_LIMIT);
    put_text(&out, order->job.directory ? order->job.directory : "/");
    put_words(&out, order->job.argv);
    put_words(&out, order->job.environment);
    const bool is_written = write(fd, out.bytes, out.length) == (ssize_t)out.length;
    free(out.bytes);
    if (!is_written)
        keeper_close(&fd);
    return is_written ? fd : -ENOMEM;
}

const struct order *order_read(int fd)
{
    static struct order order;
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size == 0)
        return NULL;
    static uint8_t *bytes;
    bytes = allocate((size_t)status.st_size, 1);
    struct field_reader in = {.bytes = bytes, .left = (size_t)status.st_size};
    if (pread(fd, bytes, in.left, 0) != status.st_size)
        return NULL;
    order.wants_namespaces = take_u8(&in);
    order.job.umask = take_u32(&in);
    order.job.output_limit = take_u64(&in);
    order.job.directory = take_text(&in, SIZE_MAX);
    order.job.argv = take_words(&in);
    order.job.environment = take_words(&in);
    return in.is_bad ? NULL : &order;
}

/* The one between ends at once, so the caller has nothing to reap. Neither copies our memory. */
static int spawn_grandchild(const posix_spawn_file_actions_t *actions,
                            const posix_spawnattr_t *attributes, char *const *argv)
{
    /* NOLINTBEGIN(*vfork,*Vfork): glibc's posix_spawn leaves the memory that it shares alone */
    const pid_t between = vfork();
    if (between == 0)
        _exit(posix_spawn(NULL, "/proc/self/exe", actions, attributes, argv, environ));
    /* NOLINTEND(*vfork,*Vfork) */
    int status = 0;
    if (between < 0)
        return -errno;
    (void)waitpid(between, &status, 0);
    return WIFEXITED(status) ? -WEXITSTATUS(status) : 0;
}

int launch_role(const char *role, const char *argument, const int *fds, size_t count)
{
    char *const argv[] = {program_invocation_short_name, (char *)(uintptr_t)role,
                          (char *)(uintptr_t)argument, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigset_t before;
    int copies[FD_BEYOND];
    int error = 0;
    (void)posix_spawn_file_actions_init(&actions);
    for (size_t i = 0; i < count; i++) {
        /* Or one might be overwritten before its turn. */
        copies[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, FD_BEYOND);
        if (copies[i] < 0)
            error = -errno;
        else if (!error)
            error = -posix_spawn_file_actions_adddup2(&actions, copies[i], FD_RECORD + (int)i);
    }
    for (int fd = STDIN_FILENO; !error && fd <= STDERR_FILENO; fd++)
        error = -posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    (void)sigfillset(&all);
    (void)posix_spawnattr_init(&attributes);
    (void)posix_spawnattr_setsigdefault(&attributes, &all);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    if (!error)
        error = spawn_grandchild(&actions, &attributes, argv);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    (void)posix_spawnattr_destroy(&attributes);
    (void)posix_spawn_file_actions_destroy(&actions);
    for (size_t i = 0; i < count; i++)
        keeper_close(&copies[i]);
    return error;
}

static int create(int folder, const char *name)
{
    const int fd = openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, PRIVATE_FILE);
    return fd < 0 ? -errno : fd;
}

/* Only a keeper marks the record as begun, and it has the lock from its first moment. So wherever
 * the caller is killed, the next finds either a job or no trace of one. */
static int claim(int folder, int *record, const struct order *order)
{
    *record = create(folder, RECORD_FILE);
    int error = *record < 0 ? *record : record_lock(*record);
    if (error == -EBUSY || (!error && record_read(*record).has_begun))
        return -EEXIST;
    const struct keeper_state state = {order ? KEEPER_RUNNING : KEEPER_RESTORING,
                                       .has_run_here = order != NULL};
    if (!error)
        error = record_write(*record, &(struct record){.state = state});
    const char *const outputs[] = {KEEPER_STDOUT, KEEPER_STDERR};
    for (size_t i = 0; !error && i < COUNT(outputs); i++) {
        int fd = create(folder, outputs[i]);
        error = fd < 0 ? fd : 0;
        keeper_close(&fd);
    }
    return error;
}

int launch_keeper(const char *path, const struct order *order, struct keeper_why *why)
{
    if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        return keeper_fail_errno(why, "can't make the folder %s", path);
    const int folder = folder_open(path);
    int record = -1;
    int error = folder < 0 ? folder : claim(folder, &record, order);
    int fds[] = {record, error ? error : folder_listen(folder, WATCH_SOCKET, SOCK_SEQPACKET),
                 error ? error : folder_listen(folder, CALL_SOCKET, SOCK_STREAM), folder,
                 error ? error : order_write(order)};
    for (size_t i = 0; !error && i < COUNT(fds); i++)
        error = fds[i] < 0 ? fds[i] : 0;
    if (!error)
        error = launch_role(ROLE_KEEPER, path, fds, COUNT(fds));
    for (size_t i = 0; i < COUNT(fds); i++)
        keeper_close(&fds[i]);
    if (error == -EEXIST)
        return keeper_fail(why, EEXIST, "the folder %s has a job already", path);
    return error
               ? keeper_fail(why, -error, "can't start a keeper in %s: %s", path, strerror(-error))
               : 0;
}
