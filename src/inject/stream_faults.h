/* The bad wire before a backend that has no frames of its own to harm: tcp and shm. It stands in
 * for the backend's table, and each piece counts as a frame. */
#ifndef AV_INJECT_STREAM_FAULTS_H
#define AV_INJECT_STREAM_FAULTS_H

#include "core/peer.h"

/* For a peer whose path is open. Does nothing unless it is needed and missing. */
void av_stream_faults_begin(struct av_peer *peer);
/* The path has broken or is closing. */
void av_stream_faults_end(struct av_peer *peer);
uint32_t av_stream_faults_fragment_bytes(uint32_t wanted);

#endif
