/* Turning the keeper's job into an image, and an image into its job. For the steward. */
#ifndef SCHED_KEEPER_GHOST_H
#define SCHED_KEEPER_GHOST_H

#include "sched/keeper/image.h"

/* Writes all but the image's end. The job may be left stopped even if this fails. */
int ghost_export(struct image_writer *writer, const char *label, size_t paused_members,
                 struct keeper_why *why);
/* The clone is stopped. */
int ghost_import(int image, uint32_t seconds, char **label, bool *is_suspended,
                 struct keeper_why *why);

#endif
