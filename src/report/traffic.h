/* How much travelled, and between whom. */
#ifndef AV_REPORT_TRAFFIC_H
#define AV_REPORT_TRAFFIC_H

#include "report/snapshot.h"

/* Sets the totals of the job, its ranks and their links, and the routes. */
void count_traffic(struct job *job);

/* Sums stop at the greatest number that JSON's readers take. */
void add_count(uint64_t *sum, uint64_t more);
void add_volume(struct av_volume *sum, struct av_volume more);
void add_totals(struct totals *sum, const struct totals *more);

/* The GID, or else "LID 7"; empty if there is neither. */
struct port_text port_text(const struct av_port_name *port);

/* Equal if they are of one QP and one peer. */
int compare_labels(const struct av_flow_label *a, const struct av_flow_label *b);
/* The caller frees the array. */
struct link **links_by_label(const struct rank *rank);

#endif
