/* Telling from a program's file whether a preloaded library would get into it. */
#ifndef AV_CLI_VETTING_H
#define AV_CLI_VETTING_H

/* What stands in the way and what to do, as words to follow the file's name. NULL if nothing
 * does, or if the file is no ELF program. */
const char *find_obstacle(const char *path);

#endif
