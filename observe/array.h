// A growing array of equal items. All zero is empty.
#pragma once
#include <brood/memory.h>

#include <string.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

// Appends an item and returns true, or returns false if there is no memory.
#define ARRAY_PUSH(array, item)                                                                    \
    ((array)->items =                                                                              \
         array_grown((array)->items, &(array)->capacity, (array)->count, sizeof *(array)->items),  \
     (array)->count < (array)->capacity && ((array)->items[(array)->count++] = (item), true))

#define ARRAY_FREE(array) brood_release((array)->items, (array)->capacity * sizeof *(array)->items)

// Returns the items, in a larger block if this one is full and there is memory.
static inline void *array_grown(void *items, size_t *capacity, size_t count, size_t item_size) {
    if (count < *capacity) return items;
    const size_t larger = count ? count * 2 : 64;
    void *const block = brood_allocate(larger * item_size);
    if (!block) return items;
    if (items) memcpy(block, items, count * item_size);
    brood_release(items, count * item_size);
    *capacity = larger;
    return block;
}
