#include "observe/frame_rules.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

enum { // DW_EH_PE_
    ENCODING_UDATA4 = 0x03,
    ENCODING_SDATA4 = 0x0b,
    ENCODING_DATAREL = 0x30,
};

enum { // DW_CFA_; the last three keep an operand in their low six bits
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { OP_DEREF = 0x06, OP_BREG0 = 0x70 }; // DW_OP_
enum { REMEMBERED_MAX = 4, NO_REGISTER = 0xffff };

// Reads past the end give zero.
struct reader {
    const uint8_t *at, *end;
};

static struct reader read_block(struct reader *reader, uint64_t size) {
    const uint8_t *const start = reader->at;
    reader->at = size < (uint64_t)(reader->end - start) ? start + size : reader->end;
    return (struct reader){start, reader->at};
}

static uint32_t read_fixed(struct reader *reader, size_t size) {
    const struct reader bytes = read_block(reader, size);
    uint32_t value = 0;
    memcpy(&value, bytes.at, (size_t)(bytes.end - bytes.at));
    return value;
}

static uint32_t read_leb128(struct reader *reader, bool with_sign) {
    uint32_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        const uint32_t byte = read_fixed(reader, 1);
        if (shift < 32) value |= (byte & 0x7f) << shift;
        if (byte & 0x80) continue;
        return with_sign && byte & 0x40 && shift < 25 ? value | ~0U << (shift + 7) : value;
    }
}

static uint32_t read_unsigned(struct reader *reader) {
    return read_leb128(reader, false);
}

static int32_t read_signed(struct reader *reader) {
    return (int32_t)read_leb128(reader, true);
}

// The body of the table entry that starts here.
static struct reader entry_at(const uint8_t *start) {
    const uint32_t length = read_fixed(&(struct reader){start, start + 4}, 4);
    return (struct reader){start + 4, start + 4 + (length == UINT32_MAX ? 0 : length)};
}

// Runs the instructions that describe a function, up to the address of interest.
struct machine {
    uintptr_t location, target;
    uint32_t code_factor;
    int32_t data_factor;
    struct frame_rules rules, initial, remembered[REMEMBERED_MAX];
    unsigned depth;
};

static void set_rule(struct machine *machine, uint32_t number, struct register_rule rule) {
    if (number == REGISTER_FRAME) machine->rules.frame = rule;
    if (number == REGISTER_RETURN) machine->rules.return_address = rule;
}

static void set_saved(struct machine *machine, uint32_t number, int32_t factored) {
    set_rule(machine, number, (struct register_rule){RULE_AT_CFA, factored * machine->data_factor});
}

static void set_base(struct frame_rules *rules, unsigned base, int32_t offset, bool indirect) {
    rules->base = base;
    rules->offset = offset;
    rules->indirect = indirect;
}

// Of expressions, only those of a function that realigns its stack are understood: the frame
// pointer plus an offset, perhaps loaded from. Returns whether this is one.
static bool read_expression(struct reader *code, int32_t *offset, bool loaded) {
    struct reader expression = read_block(code, read_unsigned(code));
    if (read_fixed(&expression, 1) != OP_BREG0 + REGISTER_FRAME) return false;
    *offset = read_signed(&expression);
    return (!loaded || read_fixed(&expression, 1) == OP_DEREF) && expression.at == expression.end;
}

// Executes an instruction whose first operand is a register. Returns false if it is unknown.
static bool execute_on_register(struct machine *machine, unsigned opcode, uint32_t number,
                                struct reader *code) {
    struct register_rule rule = {RULE_UNSUPPORTED, 0};
    switch (opcode) {
    case CFA_DEF_CFA:
        set_base(&machine->rules, number, (int32_t)read_unsigned(code), false);
        return true;
    case CFA_DEF_CFA_SF:
        set_base(&machine->rules, number, read_signed(code) * machine->data_factor, false);
        return true;
    case CFA_DEF_CFA_REGISTER:
        set_base(&machine->rules, number, machine->rules.offset, false);
        return true;
    case CFA_OFFSET:
    case CFA_OFFSET_EXTENDED:
        set_saved(machine, number, (int32_t)read_unsigned(code));
        return true;
    case CFA_OFFSET_EXTENDED_SF:
        set_saved(machine, number, read_signed(code));
        return true;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        rule = number == REGISTER_FRAME ? machine->initial.frame : machine->initial.return_address;
        break;
    case CFA_UNDEFINED:
        rule.kind = RULE_UNDEFINED;
        break;
    case CFA_SAME_VALUE:
        rule.kind = RULE_UNCHANGED;
        break;
    case CFA_REGISTER:
        read_unsigned(code);
        break;
    case CFA_EXPRESSION:
        if (read_expression(code, &rule.offset, false)) rule.kind = RULE_AT_FRAME;
        break;
    default:
        return false;
    }
    set_rule(machine, number, rule);
    return true;
}

static bool advance(struct machine *machine, uint32_t factored) {
    machine->location += (uintptr_t)factored * machine->code_factor;
    return true;
}

// Returns false if the next instruction is unknown.
static bool execute(struct machine *machine, struct reader *code) {
    const unsigned opcode = read_fixed(code, 1);
    if ((opcode & 0xc0) == CFA_ADVANCE_LOC) return advance(machine, opcode & 0x3f);
    if (opcode & 0xc0) return execute_on_register(machine, opcode & 0xc0, opcode & 0x3f, code);
    int32_t offset = 0;
    switch (opcode) {
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE: // return addresses lose their signatures regardless
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        return advance(machine, read_fixed(code, 1U << (opcode - CFA_ADVANCE_LOC1)));
    case CFA_REMEMBER_STATE:
        if (machine->depth == REMEMBERED_MAX) return false;
        machine->remembered[machine->depth++] = machine->rules;
        return true;
    case CFA_RESTORE_STATE:
        if (machine->depth == 0) return false;
        machine->rules = machine->remembered[--machine->depth];
        return true;
    case CFA_DEF_CFA_OFFSET:
        machine->rules.offset = (int32_t)read_unsigned(code);
        return true;
    case CFA_DEF_CFA_OFFSET_SF:
        machine->rules.offset = read_signed(code) * machine->data_factor;
        return true;
    case CFA_DEF_CFA_EXPRESSION: {
        const bool understood = read_expression(code, &offset, true);
        set_base(&machine->rules, understood ? REGISTER_FRAME : NO_REGISTER, offset, true);
        return true;
    }
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(code);
        return true;
    default:
        return execute_on_register(machine, opcode, read_unsigned(code), code);
    }
}

static bool run(struct machine *machine, struct reader code) {
    while (code.at < code.end && machine->location <= machine->target) {
        if (!execute(machine, &code)) return false;
    }
    return true;
}

// Returns the size of a pointer in this encoding, or 0 if it varies.
static size_t encoded_size(uint32_t encoding) {
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    return sizes[encoding & 7];
}

// Runs a common information entry. Returns the size of its functions' addresses, or 0 on failure.
static size_t run_common_entry(struct machine *machine, struct reader entry) {
    read_block(&entry, 5); // the id and the version
    const char *letter = (const char *)entry.at;
    read_block(&entry, strnlen(letter, (size_t)(entry.end - entry.at)) + 1);
    machine->code_factor = read_unsigned(&entry);
    machine->data_factor = read_signed(&entry);
    if (read_unsigned(&entry) != REGISTER_RETURN || *letter != 'z') return 0;

    size_t address_size = sizeof(void *);
    struct reader augmentation = read_block(&entry, read_unsigned(&entry));
    for (letter++; augmentation.at < augmentation.end && *letter; letter++) {
        const size_t size = encoded_size(read_fixed(&augmentation, 1));
        if (*letter == 'R') address_size = size;
        if (*letter == 'P') read_block(&augmentation, size);
    }
    if (!run(machine, entry)) return 0;
    machine->initial = machine->rules;
    return address_size;
}

// The sorted table that linkers put in .eh_frame_hdr. Offsets are from its start.
struct index {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct index_entry {
        int32_t function, description;
    } table[];
};

// Returns the last entry for a function that starts at or before `address`, or NULL.
static const struct index_entry *search(const struct index *index, uintptr_t address) {
    if (index->version != 1 || encoded_size(index->frames_encoding) != sizeof index->frames ||
        index->count_encoding != ENCODING_UDATA4 ||
        index->table_encoding != (ENCODING_DATAREL | ENCODING_SDATA4)) {
        return NULL;
    }
    uint32_t before = 0;
    for (uint32_t after = index->count; before < after;) {
        const uint32_t middle = before + (after - before) / 2;
        if ((uintptr_t)index + index->table[middle].function <= address) {
            before = middle + 1;
        } else {
            after = middle;
        }
    }
    return before ? &index->table[before - 1] : NULL;
}

bool brood__frame_rules(uintptr_t address, struct frame_rules *rules) {
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0 || !object.dlfo_eh_frame) return false;
    const uint8_t *const index = object.dlfo_eh_frame;
    const struct index_entry *const found = search(object.dlfo_eh_frame, address);
    if (!found) return false;

    const uintptr_t function = (uintptr_t)index + found->function;
    struct machine machine = {.location = function, .target = address, .rules.function = function};
    struct reader entry = entry_at(index + found->description);
    const uint8_t *const anchor = entry.at;
    const uint32_t distance = read_fixed(&entry, 4);
    const size_t size = distance ? run_common_entry(&machine, entry_at(anchor - distance)) : 0;
    if (size < 4) return false;

    read_block(&entry, size); // the function's address again
    struct reader extent = read_block(&entry, size);
    read_block(&entry, read_unsigned(&entry));
    if (address - function >= read_fixed(&extent, 4) || !run(&machine, entry)) return false;
    *rules = machine.rules;
    return true;
}
