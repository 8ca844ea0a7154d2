#include "sched/keeper/probe.h"

#include "sched/keeper/criu.h"
#include "sched/keeper/folder.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Two lines: the circumstances, and then YES or why not. */
#define ANSWER_FILE "criu-probe"
#define YES "yes"

enum {
    FD_ANSWER = 3,
    PATIENCE_SECONDS = 120,
};

static struct {
    pthread_mutex_t lock;
    int verdict;
    struct keeper_why why;
    int answer;
    char circumstances[256];
} probe = {PTHREAD_MUTEX_INITIALIZER, -ENOTSUP, {"CRIU has not been tried"}, -1, ""};

static bool is_hosts_root(void)
{
    char *map = keeper_read_file(AT_FDCWD, "/proc/self/uid_map", NULL);
    const bool is_root = geteuid() == 0 && (!map || strstr(map, " 4294967295"));
    free(map);
    return is_root;
}

static int describe_circumstances(void)
{
    char program[PATH_MAX];
    struct stat status = {0};
    const int error = criu_find(program, &probe.why);
    if (error)
        return error;
    if (!is_hosts_root())
        return keeper_fail(&probe.why, ENOTSUP, "CRIU needs root, outside any user namespace");
    (void)stat(program, &status);
    char *boot = keeper_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", NULL);
    char *own = keeper_read_file(AT_FDCWD, "/proc/self/status", NULL);
    const char *rights = own ? strstr(own, "CapEff:\t") : NULL;
    (void)snprintf(probe.circumstances, sizeof probe.circumstances, "1 %.36s %.16s %lld %lld",
                   boot ? boot : "", rights ? rights + strlen("CapEff:\t") : "",
                   (long long)status.st_size, (long long)status.st_mtime);
    free(own);
    free(boot);
    return 0;
}

/* Returns -EINPROGRESS if it has none for these circumstances. */
static int read_answer(void)
{
    char text[sizeof probe.circumstances + sizeof probe.why.text + 2] = "";
    const size_t length = strlen(probe.circumstances);
    (void)!pread(probe.answer, text, sizeof text - 1, 0);
    char *answer = text + length + 1;
    char *end = strchr(answer, '\n');
    if (strncmp(text, probe.circumstances, length) != 0 || text[length] != '\n' || !end)
        return keeper_fail(&probe.why, EINPROGRESS, "CRIU is being tried");
    *end = '\0';
    return strcmp(answer, YES) == 0 ? 0 : keeper_fail(&probe.why, ENOTSUP, "%s", answer);
}

static int begin(const char *folder)
{
    if (describe_circumstances() != 0)
        return -ENOTSUP;
    char *path = format_text("%s/" ANSWER_FILE, folder);
    int locked = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    keeper_close(&probe.answer);
    probe.answer = locked < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    int error = probe.answer < 0 ? -errno : 0;
    /* With the lock taken, one that an earlier agent began is still at it. */
    if (!error && read_answer() == -EINPROGRESS && record_lock(locked) == 0)
        error = launch_role(ROLE_PROBE, probe.circumstances, &locked, 1);
    if (error)
        error = keeper_fail(&probe.why, ENOTSUP, "can't try CRIU: %s: %s", path, strerror(-error));
    keeper_close(&locked);
    free(path);
    return error ? error : -EINPROGRESS;
}

void keeper_begin_probe(const char *folder)
{
    (void)pthread_mutex_lock(&probe.lock);
    probe.verdict = begin(folder);
    (void)pthread_mutex_unlock(&probe.lock);
}

int keeper_can_move(struct keeper_why *why)
{
    (void)pthread_mutex_lock(&probe.lock);
    if (probe.verdict == -EINPROGRESS) {
        const bool is_under_way = record_is_locked(probe.answer);
        probe.verdict = read_answer();
        if (probe.verdict == -EINPROGRESS && !is_under_way)
            probe.verdict = keeper_fail(&probe.why, ENOTSUP, "the trial of CRIU was cut short");
        if (probe.verdict != -EINPROGRESS)
            keeper_close(&probe.answer);
    }
    const int verdict = probe.verdict;
    *why = verdict ? probe.why : (struct keeper_why){""};
    (void)pthread_mutex_unlock(&probe.lock);
    return verdict;
}

/* Returns false if the time is up first. */
static bool await_end(struct keeper *keeper, struct keeper_state *state)
{
    for (keeper_read_state(keeper, state); !keeper_is_over(state->phase);
         keeper_read_state(keeper, state))
        if (poll(&(struct pollfd){keeper_descriptor(keeper), POLLIN, 0}, 1,
                 PATIENCE_SECONDS * 1000) == 0)
            return false;
    return true;
}

/* Returns whether the job ended by that signal. */
static bool end_job(const char *folder, int signal)
{
    struct keeper *keeper;
    struct keeper_why unused;
    struct keeper_state state = {0};
    if (keeper_attach(folder, &keeper, &unused) != 0)
        return false;
    (void)keeper_signal(keeper, signal);
    const bool is_over = await_end(keeper, &state);
    keeper_detach(keeper);
    return is_over && state.phase == KEEPER_ENDED && state.wait_status == signal;
}

static bool has_spoken(const char *folder)
{
    char *path = format_text("%s/" KEEPER_STDOUT, folder);
    struct stat status;
    const bool has_output = stat(path, &status) == 0 && status.st_size > 0;
    free(path);
    return has_output;
}

static int start_subject(const char *folder, struct keeper_why *why)
{
    static char shell[] = "/bin/sh";
    static char option[] = "-c";
    static char script[] = "echo ready; exec sleep 600";
    char *const argv[] = {shell, option, script, NULL};
    const struct order order = {{argv, environ, "/", S_IRWXG | S_IRWXO, 0}, true};
    struct record record = {0};
    const int error = launch_keeper(folder, &order, why);
    while (!error && !has_spoken(folder) && record_of_folder(folder, &record) == 0 &&
           !keeper_is_over(record.state.phase))
        keeper_nap(1);
    if (!error && (record_of_folder(folder, &record) != 0 || !record.state.is_movable))
        return keeper_fail(why, ENOTSUP, "a job can't have PID, mount and time namespaces here");
    return error;
}

static int try_move(const char *original, const char *clone, struct keeper_why *why)
{
    int image = memfd_create("anyverbs-probe", MFD_CLOEXEC);
    int error =
        image < 0 ? keeper_fail_errno(why, "can't make a file") : start_subject(original, why);
    if (!error)
        error = keeper_dump(original, image, "", PATIENCE_SECONDS, NULL, why);
    if (!error) {
        (void)lseek(image, 0, SEEK_SET);
        error = keeper_restore(clone, image, PATIENCE_SECONDS, NULL, why);
    }
    if (!error)
        error = keeper_go_on(clone, NULL, NULL, why);
    if (!error && !end_job(clone, SIGTERM))
        error = keeper_fail(why, ENOTSUP, "a restored process doesn't go on");
    keeper_close(&image);
    (void)end_job(original, SIGKILL);
    (void)end_job(clone, SIGKILL);
    return error;
}

int probe_main(const char *circumstances)
{
    char folder[] = "/tmp/anyverbs-probe-XXXXXX";
    struct keeper_why why;
    (void)fcntl(FD_ANSWER, F_SETFD, FD_CLOEXEC);
    closefrom(FD_ANSWER + 1);
    (void)!ftruncate(FD_ANSWER, 0);
    (void)!nice(5);
    int error = mkdtemp(folder) ? 0 : keeper_fail_errno(&why, "can't make a folder in /tmp");
    if (!error) {
        char *original = format_text("%s/original", folder);
        char *clone = format_text("%s/clone", folder);
        error = try_move(original, clone, &why);
        (void)keeper_remove_tree(AT_FDCWD, folder);
        free(original);
        free(clone);
    }
    (void)dprintf(FD_ANSWER, "%s\n%s%s\n", circumstances,
                  error ? "the trial of CRIU failed: " : YES, error ? why.text : "");
    return 0;
}
