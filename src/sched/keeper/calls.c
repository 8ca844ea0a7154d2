/* The calls that block: each is one question to the keeper. */
#include "sched/keeper/folder.h"
#include "sched/keeper/launch.h"
#include "sched/keeper/members.h"

#include <stdlib.h>
#include <string.h>

struct call {
    struct av_control_head head;
    const char *text;
    const int *image;
};

static int exchange(const char *path, const struct call *call, struct av_control_head *answer,
                    char **text)
{
    int folder = folder_open(path);
    int fd = folder < 0 ? folder : folder_connect(folder, CALL_SOCKET, SOCK_STREAM);
    int error = fd < 0 ? fd : av_control_send(fd, call->head, call->text);
    if (!error && call->image)
        error = send_descriptor(fd, *call->image);
    if (!error)
        error = av_control_receive(fd, answer, text);
    keeper_close(&fd);
    keeper_close(&folder);
    return error;
}

/* `result` may be NULL. */
static int ask(const char *folder, struct call call, char **result, struct keeper_why *why)
{
    struct av_control_head answer = {0};
    char *text = NULL;
    int error = exchange(folder, &call, &answer, &text);
    if (error == -EPIPE || error == -ECONNREFUSED || error == -ECONNRESET || error == -ENOENT)
        return keeper_fail(why, ESRCH, "the job is over");
    if (error)
        return keeper_fail(why, -error, "can't ask the job's keeper: %s", strerror(-error));
    if (answer.number != 0)
        error = keeper_fail(why, (int)answer.number, "%s", text);
    if (!error && result)
        *result = text;
    else
        free(text);
    return error;
}

int keeper_pause(const char *folder, uint32_t seconds, bool is_with_peers, struct keeper_why *why)
{
    const struct av_control_head head = {AV_CONTROL_PAUSE, seconds,
                                         is_with_peers ? AV_CONTROL_WITH_PEERS : 0};
    return ask(folder, (struct call){.head = head}, NULL, why);
}

int keeper_dump(const char *folder, int image, const char *label, uint32_t seconds, uint64_t *bytes,
                struct keeper_why *why)
{
    if (label && strlen(label) > KEEPER_LONGEST_LABEL)
        return keeper_fail(why, EMSGSIZE, "an image's label can have %u bytes, not %zu",
                           KEEPER_LONGEST_LABEL, strlen(label));
    char *size = NULL;
    const int error =
        ask(folder, (struct call){{CALL_DUMP, seconds, 0}, label, &image}, &size, why);
    if (size && bytes)
        *bytes = strtoull(size, NULL, 10);
    free(size);
    return error;
}

/* A keeper that has answered for the last time takes a moment to end. */
static struct keeper_state await_end(const char *folder)
{
    struct record record = {0};
    while (record_of_folder(folder, &record) == 0 && !keeper_is_over(record.state.phase))
        keeper_nap(1);
    return record.state;
}

int keeper_restore(const char *folder, int image, uint32_t seconds, char **label,
                   struct keeper_why *why)
{
    int error = launch_keeper(folder, NULL, why);
    if (error)
        return error;
    error = ask(folder, (struct call){{CALL_RESTORE, seconds, 0}, NULL, &image}, label, why);
    struct keeper_why unused;
    if (error)
        (void)keeper_retire(folder, &unused);
    return error;
}

int keeper_go_on(const char *folder, const char *interface, const char *backend,
                 struct keeper_why *why)
{
    struct site site;
    const int error = site_set(&site, interface, backend, why);
    return error ? error
                 : ask(folder, (struct call){{AV_CONTROL_RESUME, 0, site.flags}, site.text, NULL},
                       NULL, why);
}

int keeper_retire(const char *folder, struct keeper_why *why)
{
    const int error = ask(folder, (struct call){.head.kind = CALL_RETIRE}, NULL, why);
    if (error && error != -ESRCH)
        return error;
    return await_end(folder).phase == KEEPER_RETIRED ? 0
                                                     : keeper_fail(why, ESRCH, "the job is over");
}

int keeper_whereabouts(const char *folder, char **whereabouts, struct keeper_why *why)
{
    return ask(folder, (struct call){.head.kind = AV_CONTROL_WHEREABOUTS}, whereabouts, why);
}

int keeper_expect(const char *folder, const char *whereabouts, struct keeper_why *why)
{
    return ask(folder, (struct call){.head.kind = AV_CONTROL_EXPECT, .text = whereabouts}, NULL,
               why);
}
