/* The folder where an agent keeps its journal and its jobs. */
#ifndef AV_SCHED_AGENT_FOLDER_H
#define AV_SCHED_AGENT_FOLDER_H

/* Makes, checks and locks the node's own folder in `parent`, which may be NULL for the default.
 * Returns its absolute path. Dies with the cause. */
char *open_state_folder(const char *parent, const char *node, const char *key_fingerprint);

#endif
