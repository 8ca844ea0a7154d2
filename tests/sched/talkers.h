/* Stock verbs programs as jobs. */
#ifndef TEST_SCHED_TALKERS_H
#define TEST_SCHED_TALKERS_H

#include "jobs.h"
#include "monitor/survey.h"

#include <libgen.h>

/* Its output fills a pipe, so that it stands in mid-run, connected, until the file GATE exists. */
#define GATED(command)                                                   \
    "{ " command " || echo failed >&2; } | { read -r line; echo begun; " \
    "until [ -e $GATE ]; do sleep 0.05; done; grep -c 'ping data'; }"
#define RPING_SERVER "exec \"$COMMAND\" run -- rping -s -S 1000 -V"
#define RPING_CLIENT(address) \
    GATED("\"$COMMAND\" run -- rping -c -a " address " -C 201 -S 1000 -v -V")

static inline void shell(const char *command)
{
    if (system(command) != 0) /* NOLINT(cert-env33-c) */
        FAIL("failed: %s", command);
}

static inline void find_anyverbs(void)
{
    char *own = realpath("/proc/self/exe", NULL);
    CHECK_MADE(own);
    CHECK_SYS(setenv("SELF", own, 1));
    char *path = format_text("%s/../../bin/anyverbs", dirname(own));
    CHECK_SYS(setenv("COMMAND", path, 1));
    free(path);
    free(own);
}

/* In a file such as /proc/net/unix, which is of the calling thread's network. */
static inline bool file_has(const char *path, const char *part)
{
    char *text = keeper_read_file(AT_FDCWD, path, NULL);
    const bool has_it = text && strstr(text, part);
    free(text);
    return has_it;
}

static inline bool has_door(void)
{
    return file_has("/proc/thread-self/net/unix", "anyverbs/cm/door");
}

static inline uint64_t published_messages(pid_t pid)
{
    struct av_figures figures;
    uint64_t messages = 0;
    const struct av_sheet *sheet = av_survey_attach(pid);
    CHECK_MADE(sheet);
    CHECK_EQ(av_survey_read(sheet, pid, &figures), 0);
    for (uint32_t i = 0; i < figures.flow_count; i++)
        messages += figures.flows[i].counts.received.messages;
    av_figures_free(&figures);
    av_survey_detach(sheet);
    return messages;
}

static inline void finish_rping(struct job *server, struct job *client)
{
    touch(getenv("GATE"));
    await_success(client);
    CHECK_SAYS(file_of(client, KEEPER_STDOUT), "begun\n200\n");
    if (strstr(file_of(client, KEEPER_STDERR), "failed"))
        FAIL("%s", file_of(client, KEEPER_STDERR));
    await_phase(server, KEEPER_ENDED);
    CHECK_SAYS(file_of(server, KEEPER_STDERR), "DISCONNECT EVENT");
    forget(server);
    forget(client);
}

#endif
