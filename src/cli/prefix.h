/* The build tree or installed prefix that this command is part of. */
#ifndef AV_CLI_PREFIX_H
#define AV_CLI_PREFIX_H

/* An absolute path, which the caller frees. Dies if nothing is there. */
char *path_in_prefix(const char *relative_path);

#endif
