/* The three ways by which pieces come with no frames round them. Each plays one input. */
#ifndef TESTS_FUZZ_PIECES_H
#define TESTS_FUZZ_PIECES_H

void prepare_bare_stream(void);
void play_bare_stream(void);
void play_tcp(void);
void play_multicast(void);

#endif
