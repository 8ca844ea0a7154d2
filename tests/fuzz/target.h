/* What a fuzz target gives its driver, libFuzzer or driver.c, and what all targets share. */
#ifndef TESTS_FUZZ_TARGET_H
#define TESTS_FUZZ_TARGET_H

#include "input.h"

#include <stdnoreturn.h>

struct target {
    void (*prepare)(void); /* once; may be NULL */
    void (*run)(void);     /* one input */
    /* Deep places that the quick test must come to; NULL ends them. */
    const char *const *milestones;
    bool needs_namespaces; /* of its own, with nothing but loopback */
    bool has_threads;      /* whose descriptors outlast an input */
};

extern const struct target target;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* Only driver.c sets this. */
extern void (*target_milestone_hook)(const char *name);
void target_reached(const char *milestone);

noreturn void target_skip(const char *why);
noreturn void target_fail(const char *file, int line, const char *claim);
#define EXPECT(claim) ((claim) ? (void)0 : target_fail(__FILE__, __LINE__, #claim))

/* Not empty, and with no control character. */
void expect_one_line(const char *text, size_t length);

#endif
