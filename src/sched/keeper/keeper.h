/* A job's keeper: a process that outlives the agent, owns the job's processes, and keeps their
 * output and exit status in the job's folder.
 *
 * Calls return 0 or a negative errno, and then one line in `why`. None takes or raises a signal, or
 * leaves a child to reap. */
#ifndef SCHED_KEEPER_KEEPER_H
#define SCHED_KEEPER_KEEPER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A keeper is this same program, run anew. Its main function must begin with
 *     if (keeper_is_called(argc, argv))
 *         return keeper_main(argc, argv); */
bool keeper_is_called(int argc, char **argv);
int keeper_main(int argc, char **argv);

/* Files in the job's folder. They only grow, are complete once the job is over, and exist once
 * keeper_start or keeper_restore has succeeded. The caller may keep files of its own there whose
 * names begin with "agent". */
#define KEEPER_STDOUT "stdout"
#define KEEPER_STDERR "stderr"

#define KEEPER_DEFAULT_OUTPUT_LIMIT (UINT64_C(1) << 30)

struct keeper_why {
    char text[512];
};

struct keeper_job {
    char *const *argv;        /* ends in NULL; argv[0] is sought in the job's own PATH */
    char *const *environment; /* ends in NULL */
    const char *directory;
    mode_t umask;
    uint64_t output_limit; /* of each file, beyond which output is dropped; 0 for the default */
};

enum keeper_phase {
    KEEPER_RUNNING,
    KEEPER_SUSPENDED,
    KEEPER_PAUSED,    /* it runs, but its connections wait */
    KEEPER_DUMPING,   /* becomes DUMPED, or goes on */
    KEEPER_DUMPED,    /* stopped, with an image handed out: waits for go_on or retire */
    KEEPER_RESTORING, /* becomes RESTORED or RETIRED */
    KEEPER_RESTORED,  /* a stopped clone: waits for go_on or retire */
    /* The rest are final, and no process is left. */
    KEEPER_ENDED,
    KEEPER_RETIRED, /* also a clone that was discarded, or could not be restored */
    KEEPER_LOST,    /* its keeper was killed, or the host restarted */
};

static inline bool keeper_is_over(enum keeper_phase phase)
{
    return phase >= KEEPER_ENDED;
}

struct keeper_state {
    enum keeper_phase phase;
    int wait_status;        /* if ENDED, as from waitpid. A command that can't start says why on its
                             * stderr, and exits with 126 or 127 */
    bool is_movable;        /* it has namespaces of its own */
    bool is_suspended;      /* also while it is being moved */
    bool has_run_here;      /* false for a clone that was never told to go on */
    uint64_t dropped_bytes; /* of output, for the limit or a full disk; exact once it is over */
};

/* ---- For the event loop: these don't block. One thread at a time may use a `struct keeper`. ----
 */

struct keeper;

/* Makes the folder (an absolute path, whose parent exists) if need be, and starts the job, unless
 * one was ever started or restored there: then it attaches. The job is movable if keeper_can_move
 * says yes by then. */
int keeper_start(const char *folder, const struct keeper_job *job, struct keeper **keeper,
                 struct keeper_why *why);
/* -ENOENT: no job was ever started there, and none is about to be. */
int keeper_attach(const char *folder, struct keeper **keeper, struct keeper_why *why);
/* The job goes on. */
void keeper_detach(struct keeper *keeper);
/* Deletes the folder with all in it, and may take as long as that does. -EBUSY: its keeper lives.
 */
int keeper_remove(const char *folder);

/* Readable when the state may have changed, until keeper_read_state. Stop watching it once the job
 * is over: then it stays readable. */
int keeper_descriptor(const struct keeper *keeper);
void keeper_read_state(struct keeper *keeper, struct keeper_state *state);

/* The job's processes as this host's /proc knows them, the command first. Free `*pids`. */
int keeper_processes(const char *folder, pid_t **pids, size_t *count);

/* These three only ask; the state shows the outcome. -ESRCH: the job is over.
 * A signal goes to all of the job's processes. SIGTERM, SIGINT, SIGHUP and SIGCONT also resume a
 * suspended job. A DUMPED or RESTORED one stays stopped, so that only SIGKILL acts at once. */
int keeper_signal(struct keeper *keeper, int signal);
int keeper_suspend(struct keeper *keeper);
int keeper_resume(struct keeper *keeper);

/* Starts to find out, in the background, whether CRIU works here, by a real dump and restore. The
 * answer is kept in `folder`, which is the caller's own, until the host restarts or CRIU changes.
 */
void keeper_begin_probe(const char *folder);
/* 0 if jobs can be moved. -EINPROGRESS: not known yet; jobs that start meanwhile get namespaces if
 * CRIU is installed and the rights suffice. -ENOTSUP: they can't. Any thread. */
int keeper_can_move(struct keeper_why *why);

/* About how long an image would be now. It reads a little of /proc for each process. */
int keeper_image_size(const char *folder, uint64_t *bytes);

/* ---- For worker threads: these block. A keeper serves them one by one, and finishes one whose
 * caller has died. -ESRCH: the job is over. ---- */

/* Pauses the job's connections, and has its peers wait for up to `seconds`; a job without any has
 * nothing to do. It goes on by itself after that time, unless it is dumped. If this fails (as
 * anyverbs_pause does), all goes on. */
int keeper_pause(const char *folder, uint32_t seconds, bool is_with_peers, struct keeper_why *why);

/* Writes an image to a file, pipe or socket, having paused the job alone for `seconds` if it was
 * not paused. On success the job is DUMPED. On failure, no whole image was written and the job goes
 * on. A reader that takes nothing for `seconds` is a failure. `label` is any text of the caller's,
 * of up to KEEPER_LONGEST_LABEL bytes. `bytes` may be NULL. The descriptor stays the caller's. */
#define KEEPER_LONGEST_LABEL (1U << 20)
int keeper_dump(const char *folder, int image, const char *label, uint32_t seconds, uint64_t *bytes,
                struct keeper_why *why);

/* Reads exactly one image, and makes a RESTORED clone in a folder that never had a job (-EEXIST).
 * `*label`, unless `label` is NULL, is the dump's; free it. A writer that sends nothing for
 * `seconds` is a failure. After a failure no process is left; keeper_remove the folder. Then
 * keeper_attach. */
int keeper_restore(const char *folder, int image, uint32_t seconds, char **label,
                   struct keeper_why *why);

/* Lets a PAUSED, DUMPED or RESTORED job go on, or be SUSPENDED if it was; a running one is left as
 * it is. Its connections resume as by anyverbs_resume(interface, backend). If they can't, the job
 * has still begun to run: it is PAUSED, and its keeper tries again every second. */
int keeper_go_on(const char *folder, const char *interface, const char *backend,
                 struct keeper_why *why);

/* Kills a DUMPED original or a RESTORED clone, and waits until it is gone. Succeeds if it is
 * RETIRED already. -EBUSY: it is neither. */
int keeper_retire(const char *folder, struct keeper_why *why);

/* As anyverbs_whereabouts, for all of a running job's processes. Free the text. */
int keeper_whereabouts(const char *folder, char **whereabouts, struct keeper_why *why);
/* As anyverbs_expect. A job that is stopped is told when it goes on. */
int keeper_expect(const char *folder, const char *whereabouts, struct keeper_why *why);

#endif
