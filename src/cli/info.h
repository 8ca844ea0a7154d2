/* What `anyverbs info` shows. */
#ifndef AV_CLI_INFO_H
#define AV_CLI_INFO_H

/* Dies, after showing what it can, if a program would find no device. */
void print_info(void);

#endif
