/* The launcher's PMIx server, through whichever libpmix is at hand. */
#ifndef AV_PROBE_PMIX_H
#define AV_PROBE_PMIX_H

#include <stdint.h>

/* Returns NULL, or why it can't be had. From then on, a call that takes longer than `seconds` ends
 * the program. */
const char *pmix_open(unsigned seconds);
/* Does nothing unless it is open. */
void pmix_close(void);

/* 0 if it is unknown. */
uint32_t pmix_job_size(void);
/* The caller frees it. NULL if it is unknown. */
char *pmix_host_of(uint32_t rank);

/* Rank 0 publishes one text, and the others wait for it, and free it. Both die on an error. */
void pmix_publish(const char *text);
char *pmix_look_up(void);

#endif
