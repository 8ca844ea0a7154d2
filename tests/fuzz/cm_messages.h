/* The connection manager's messages, as a peer that the fuzzer plays would send them. */
#ifndef TESTS_FUZZ_CM_MESSAGES_H
#define TESTS_FUZZ_CM_MESSAGES_H

#include "cm/manager.h"
#include "cm/name.h"

/* 127.0.0.2, with this QP number. */
struct av_cm_place cm_peer_place(uint32_t qp_number);

/* Both return the length. The first is mostly what the connection's state calls for. */
size_t cm_message_for(const struct av_cm_connection *connection, uint8_t bytes[AV_MAD_BYTES]);
size_t cm_request_for(const struct av_cm_name *listener, uint8_t bytes[AV_MAD_BYTES]);

#endif
