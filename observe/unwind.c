#include "observe/unwind.h"

#include "observe/frame_rules.h"

enum { WINDOW_SIZE = 1024, FRAME_SEARCH_SIZE = 256 << 10 };
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1) // above it, aarch64 signs return addresses

struct walk {
    const struct peeker *peeker;
    struct registers registers;
    uintptr_t window_at; // aligned, so that the window never straddles two mappings; 0: empty
    uintptr_t window[WINDOW_SIZE / sizeof(uintptr_t)];
};

static bool read_word(struct walk *walk, uintptr_t address, uintptr_t *word) {
    const uintptr_t start = address - address % WINDOW_SIZE;
    if (!start || address % sizeof *word) return false;
    if (start != walk->window_at) {
        walk->window_at = PEEK(walk->peeker, &walk->window, (void *)start) ? start : 0;
        if (!walk->window_at) return false;
    }
    *word = walk->window[address % WINDOW_SIZE / sizeof *word];
    return true;
}

// Returns the target of the direct call that ends at `address`, or 0 if there is none.
static uintptr_t called_before(const struct peeker *peeker, uintptr_t address) {
#if defined(__x86_64__)
    struct __attribute__((packed)) {
        uint8_t opcode;
        int32_t distance;
    } call = {0};
    if (!PEEK(peeker, &call, (void *)(address - sizeof call)) || call.opcode != 0xe8) return 0;
    return address + call.distance;
#else
    uint32_t call = 0;
    if (!PEEK(peeker, &call, (void *)(address - 4)) || call >> 26 != 0x25) return 0;
    return address - 4 + ((int32_t)(call << 6) >> 4);
#endif
}

// Whether `function` could return to `address`. Dead calls leave return addresses on the stack too,
// but most of those follow a call to some other function.
static bool could_return_to(const struct peeker *peeker, uintptr_t function, uintptr_t address) {
    struct frame_rules rules;
    if (!brood__frame_rules(address - 1, &rules) || rules.function == address) return false;
    const uintptr_t callee = called_before(peeker, address);
    return callee == function || !brood__frame_rules(callee, &rules) || rules.function != callee;
}

// Works out the frame pointer of a function that needs one, from where its return address lies.
static bool find_frame_pointer(struct walk *walk, const struct frame_rules *rules) {
    struct registers *const registers = &walk->registers;
    if (rules->indirect || rules->return_address.kind != RULE_AT_CFA) return false;
    const uintptr_t end = registers->stack + FRAME_SEARCH_SIZE;
    for (uintptr_t frame = (registers->stack + 15) / 16 * 16; frame < end; frame += 16) {
        uintptr_t word = 0;
        if (!read_word(walk, frame + rules->offset + rules->return_address.offset, &word)) break;
        if (could_return_to(walk->peeker, rules->function, word & ADDRESS_MASK)) {
            registers->frame = frame;
            registers->frame_unknown = false;
            return true;
        }
    }
    return false;
}

// Replaces `*value` with the caller's value of that register. Returns false if it cannot be had.
static bool restore(struct walk *walk, struct register_rule rule, uintptr_t cfa, uintptr_t *value) {
    if (rule.kind == RULE_AT_CFA) return read_word(walk, cfa + rule.offset, value);
    if (rule.kind == RULE_AT_FRAME)
        return read_word(walk, walk->registers.frame + rule.offset, value);
    return rule.kind == RULE_UNCHANGED;
}

// Moves to the caller's frame. Returns false if there is no telling where that is.
static bool step(struct walk *walk, const struct frame_rules *rules) {
    struct registers *const registers = &walk->registers;
    const bool framed = rules->base == REGISTER_FRAME;
    if (!framed && rules->base != REGISTER_STACK) return false;
    if (framed && registers->frame_unknown && !find_frame_pointer(walk, rules)) return false;
    uintptr_t cfa = (framed ? registers->frame : registers->stack) + rules->offset;
    if (rules->indirect && !read_word(walk, cfa, &cfa)) return false;

    uintptr_t resume_at = registers->link;
    if (cfa < registers->stack || !restore(walk, rules->return_address, cfa, &resume_at) ||
        !restore(walk, rules->frame, cfa, &registers->frame) || !resume_at) {
        return false;
    }
    registers->instruction = (resume_at & ADDRESS_MASK) - 1;
    registers->stack = cfa;
    registers->link = 0;
    if (rules->frame.kind != RULE_UNCHANGED) registers->frame_unknown = false;
    return true;
}

void brood__unwind(const struct peeker *peeker, struct registers registers,
                   struct backtrace *backtrace) {
    struct walk walk = {.peeker = peeker, .registers = registers};
    struct frame_rules rules;
    backtrace->depth = 0;
    backtrace->complete = false;
    do {
        backtrace->frames[backtrace->depth++] = walk.registers.instruction;
        if (!brood__frame_rules(walk.registers.instruction, &rules)) return;
        backtrace->complete =
            rules.return_address.kind == RULE_UNDEFINED || backtrace->depth == FRAMES_MAX;
    } while (!backtrace->complete && step(&walk, &rules));
}
