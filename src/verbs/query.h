/* The queries that programs reach through `struct verbs_context`. The size is that of the struct
 * in the header that the program was built with. */
#ifndef AV_VERBS_QUERY_H
#define AV_VERBS_QUERY_H

#include <infiniband/verbs.h>

int av_verbs_query_device_ex(struct ibv_context *context,
                             const struct ibv_query_device_ex_input *input,
                             struct ibv_device_attr_ex *attr, size_t size);
int av_verbs_query_port(struct ibv_context *context, uint8_t port_num, struct ibv_port_attr *attr,
                        size_t size);

#endif
