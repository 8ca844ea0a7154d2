/* Constants that the oldest headers that we build with lack. */
#ifndef AV_UTIL_NEWER_VERBS_H
#define AV_UTIL_NEWER_VERBS_H

enum {
    AV_WR_ATOMIC_WRITE = 15,
    AV_WC_ATOMIC_WRITE = 9,
    AV_QP_EX_WITH_ATOMIC_WRITE = 1 << 12,
};

#endif
