#ifndef TEST_CHECK_REGISTRAR_H
#define TEST_CHECK_REGISTRAR_H

#include <infiniband/verbs.h>

__attribute__((visibility("default"))) struct ibv_mr *
registrar_register(struct ibv_pd *pd, void *bytes, size_t length);
__attribute__((visibility("default"))) void registrar_free(void *block);

#endif
