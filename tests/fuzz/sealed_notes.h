/* The lookup's notes where either end has the key. */
#ifndef TESTS_FUZZ_SEALED_NOTES_H
#define TESTS_FUZZ_SEALED_NOTES_H

/* Plays one input. The agent must be running. */
void play_sealed_notes(void);

#endif
