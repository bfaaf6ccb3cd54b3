// The modelled memory: one arena, in which no address is used twice in a run, and a check of every
// access to it. The code under test is compiled for ThreadSanitizer, but linked with the hooks
// below in place of its library.
#include "core/compiler.h"
#include "internal.h"

#include <stdalign.h>
#include <string.h>

enum { WORD = 8, HEAP_SIZE = 1 << 20, ARENA_SIZE = 16 << 20, CELLS_MAX = 1 << 14, PAGE = 1 << 16 };

// One stamp for each byte of a word.
typedef stamp stamps __attribute__((vector_size(WORD * sizeof(stamp))));

// What has been done to a word. An atomic access counts as a read: it races only with plain writes.
struct cell {
    union {
        stamps all;
        int16_t at[WORD];
    } objects;
    unsigned users; // by bit: the threads whose stamps are valid
    struct {
        stamps written, read;
    } by[THREADS_MAX];
};

static alignas(PAGE) char arena[ARENA_SIZE]; // the heap, then mappings
static bool freed[HEAP_SIZE / WORD];
static size_t heap_used, arena_used, bytes_held;

// A sparse set, so that a run starts without clearing anything.
static uint16_t cell_of_word[ARENA_SIZE / WORD];
static uint32_t word_of_cell[CELLS_MAX];
static struct cell cells[CELLS_MAX];
static unsigned cell_count;

bool memory_is_modelled(const void *at) {
    return (uintptr_t)at - (uintptr_t)arena < ARENA_SIZE;
}

static bool has_cell(size_t word) {
    return cell_of_word[word] < cell_count && word_of_cell[cell_of_word[word]] == word;
}

ALWAYS_INLINE struct cell *cell_for(size_t word) {
    if (word < HEAP_SIZE / WORD && freed[word]) explorer_fail("use after free");
    if (!has_cell(word)) {
        if (cell_count == CELLS_MAX) explorer_fail("too much memory touched");
        word_of_cell[cell_count] = (uint32_t)word;
        cell_of_word[word] = (uint16_t)cell_count;
        cells[cell_count].users = 0;
        cells[cell_count++].objects.all = (stamps){0};
    }
    return &cells[cell_of_word[word]];
}

static void check_ordered(stamps accesses, unsigned thread, const void *at) {
    const stamps unordered = accesses > views[running].ordered[thread];
    uint64_t halves[2];
    memcpy(halves, &unordered, sizeof halves);
    if (!(halves[0] | halves[1])) return;
    unsigned byte = 0;
    while (!unordered[byte]) byte++;
    explorer_fail("data race at %p: thread %u now, and thread %u at or just before step %d", at,
                  running, thread, accesses[byte]);
}

// The bytes lie in one word.
ALWAYS_INLINE struct cell *touch_word(const void *at, size_t size, bool write) {
    const size_t offset = (size_t)((const char *)at - arena);
    const stamps byte = (stamps){0, 1, 2, 3, 4, 5, 6, 7} - (stamp)(offset % WORD);
    const stamps mask = (byte >= 0) & (byte < (stamp)size);
    struct cell *const cell = cell_for(offset / WORD);
    const unsigned self = 1U << running;
    for (unsigned others = cell->users & ~self; others; others &= others - 1) {
        const unsigned other = (unsigned)__builtin_ctz(others);
        check_ordered(cell->by[other].written & mask, other, at);
        if (write) check_ordered(cell->by[other].read & mask, other, at);
    }
    if (!(cell->users & self)) cell->by[running].written = cell->by[running].read = (stamps){0};
    cell->users |= self;
    stamps *const own = write ? &cell->by[running].written : &cell->by[running].read;
    *own = (*own & ~mask) | (mask & next_stamp);
    if (write) cell->objects.all &= ~mask;
    return cell;
}

ALWAYS_INLINE void touch(const char *at, size_t size, bool write) {
    if ((uintptr_t)at < PAGE) explorer_fail("null pointer");
    if (!memory_is_modelled(at)) return;
    for (size_t part = 0; size > 0; at += part, size -= part) {
        part = WORD - (uintptr_t)at % WORD;
        if (part > size) part = size;
        touch_word(at, part, write);
    }
}

void memory_write(const void *at, size_t size) {
    touch(at, size, true);
}

int16_t *memory_atomic(const void *at, size_t size) {
    return &touch_word(at, size, false)->objects.at[(uintptr_t)at % WORD];
}

static void *take(size_t *used, size_t limit, size_t size, size_t alignment) {
    void *const block = &arena[*used];
    *used += (size / alignment + 1) * alignment;
    REQUIRE(*used <= limit);
    bytes_held += size;
    return block;
}

static void *allocate(void *context, size_t size) {
    (void)context;
    return take(&heap_used, HEAP_SIZE, size, alignof(max_align_t));
}

// Freeing counts as a write, so it also fails if an earlier use could have come later.
static void release(void *context, void *block, size_t size) {
    (void)context;
    const size_t first = (size_t)((char *)block - arena) / WORD;
    if (freed[first]) explorer_fail("double free");
    for (size_t word = first; word <= first + size / WORD; word++) {
        if (has_cell(word)) touch_word(&arena[word * WORD], WORD, true);
        freed[word] = true;
    }
    bytes_held -= size;
}

void *memory_map(size_t size) {
    return take(&arena_used, ARENA_SIZE, size, PAGE);
}

void memory_unmap(size_t size) {
    bytes_held -= size;
}

void memory_check_leaks(void) {
    if (bytes_held != 0) explorer_fail("leak of %zu bytes", bytes_held);
}

void memory_reset(void) {
    brood_set_allocator(&(brood_allocator){.allocate = allocate, .release = release});
    memset(freed, 0, heap_used / WORD);
    heap_used = bytes_held = cell_count = 0;
    arena_used = HEAP_SIZE;
}

#define HOOK(name, parameters, body)                                                               \
    void __tsan_##name parameters;                                                                 \
    void __tsan_##name parameters {                                                                \
        body;                                                                                      \
    }
#define HOOKS_OF_SIZE(size)                                                                        \
    HOOK(read##size, (const char *at), touch(at, size, false))                                     \
    HOOK(write##size, (const char *at), touch(at, size, true))

HOOKS_OF_SIZE(1)
HOOKS_OF_SIZE(2)
HOOKS_OF_SIZE(4)
HOOKS_OF_SIZE(8)
HOOKS_OF_SIZE(16)
HOOK(read_range, (const char *at, size_t size), touch(at, size, false))
HOOK(write_range, (const char *at, size_t size), touch(at, size, true))
HOOK(func_entry, (const void *caller), (void)caller)
HOOK(func_exit, (void), )
HOOK(init, (void), )
