/* From a verbs process's events to its steps. */
#ifndef AV_PLACE_LOAD_VERBS_EVENTS_H
#define AV_PLACE_LOAD_VERBS_EVENTS_H

#include "place/load/builder.h"
#include "place/load/directory.h"

/* For one rank. Begins as zeroes, but for `directory`. */
struct verbs_reader {
    struct directory *directory;
    struct index numbers;
    struct traced_qp *qps;
    size_t strangers; /* messages to or from a QP that no rank has */
};

void verbs_reader_take(struct verbs_reader *reader, struct builder *builder,
                       const struct av_trace_event *event);
void verbs_reader_free(struct verbs_reader *reader);

#endif
