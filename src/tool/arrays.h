/* Arrays on the heap. Running out of memory ends the program. */
#ifndef AV_TOOL_ARRAYS_H
#define AV_TOOL_ARRAYS_H

#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Filled with zeroes. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);

/* Makes room for one more in an array of `count`, which began as NULL and grew only here. */
__attribute__((returns_nonnull)) void *grow(void *array, size_t count, size_t size);

/* As qsort, but an empty array may be NULL. */
void sort(void *array, size_t count, size_t size, int (*compare)(const void *, const void *));

#endif
