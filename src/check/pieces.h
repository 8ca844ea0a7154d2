/* The memory of open requests: who else uses it, and whether it changes. All need the lock. */
#ifndef AV_CHECK_PIECES_H
#define AV_CHECK_PIECES_H

#include "check/records.h"

struct av_request_name {
    char text[128];
};

/* As in "SEND 0x7 of QP 0x4d2". */
struct av_request_name av_request_name(const struct av_request *request);

/* The request must have room for `count` pieces. The first `skipped` bytes are left out. */
void av_pieces_take(struct av_request *request, const struct ibv_sge *sges, size_t count,
                    uint32_t skipped);
/* Stops watching them. */
void av_pieces_drop(struct av_request *request);
/* The same, where the device is known to have read or filled them. Reports a changed source. */
void av_pieces_finish(struct av_request *request);

struct av_piece *av_piece_find(enum av_piece_use use, uint64_t first, uint64_t last,
                               av_range_filter *filter, const void *argument);

#endif
