/* Words for people: why something failed, handed to the caller or printed on stderr. */
#ifndef AV_CORE_LOG_H
#define AV_CORE_LOG_H

enum {
    AV_REASON_BYTES = 512
};

/* One line with no final newline: the cause, then what to do about it. */
struct av_reason {
    char text[AV_REASON_BYTES];
};

/* Fills `why` and returns `-error`. */
__attribute__((format(printf, 3, 4))) int av_fail(struct av_reason *why, int error,
                                                  const char *format, ...);

/* Prints "anyverbs: ..." as one line on stderr. Leaves errno alone. */
__attribute__((format(printf, 1, 2))) void av_warn(const char *format, ...);

#endif
