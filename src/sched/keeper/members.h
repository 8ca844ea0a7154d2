/* The job's processes that use the library, and so take commands: the keeper's end of src/control.
 * For the steward alone. */
#ifndef SCHED_KEEPER_MEMBERS_H
#define SCHED_KEEPER_MEMBERS_H

#include "sched/keeper/folder.h"

/* Where connections are to resume, as AV_CONTROL_RESUME says it. Zeroed, it is as before. */
struct site {
    uint32_t flags;
    char text[128];
};

int site_set(struct site *site, const char *interface, const char *backend, struct keeper_why *why);

/* Lets them connect. */
int members_invite(struct keeper_why *why);
/* Readable when one has come or gone; then call members_tend. */
int members_descriptor(void);
void members_tend(void);
/* Returns once none has a connection, since CRIU can't dump that. They keep trying. */
void members_dismiss(void);
/* Of the processes that have the library's thread, connected or not. */
size_t members_expected(void);

/* All or none. On success `*count` is how many were paused. */
int members_pause(uint32_t seconds, uint32_t flags, size_t *count, struct keeper_why *why);
/* Afterwards they are told where to find each other. */
int members_resume(const struct site *site, struct keeper_why *why);
int members_whereabouts(char **whereabouts, struct keeper_why *why);
int members_expect(const char *whereabouts, struct keeper_why *why);

#endif
