#include "tool/arrays.h"

#include "tool/ending.h"

#include <stdlib.h>

void *allocate(size_t count, size_t size)
{
    void *array = calloc(count > 0 ? count : 1, size);
    if (!array)
        die(EXIT_OWN_ERROR, "out of memory");
    return array;
}

void *grow(void *array, size_t count, size_t size)
{
    if (array && (count & (count - 1)) != 0)
        return array;
    array = reallocarray(array, count > 0 ? 2 * count : 1, size);
    if (!array)
        die(EXIT_OWN_ERROR, "out of memory");
    return array;
}

void sort(void *array, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(array, count, size, compare);
}
