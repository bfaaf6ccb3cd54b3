#include "observe/symbols.h"

#include "core/memory.h"
#include "observe/peek.h"

#include <brood/errors.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FINGERPRINT_SIZE = 1024 }; // covers the program headers and the build id
#define SECTION_SIZE_MAX ((size_t)1 << 30)

// A section's bytes, and a zero after them.
struct section {
    void *bytes;
    size_t size;
};

// A file's first bytes.
union fingerprint {
    Elf64_Ehdr header;
    char bytes[FINGERPRINT_SIZE];
};

// Nothing keeps another thread from unloading a file, so what the loader has is only peeked at.
struct symbol_table {
    struct symbol_table *next;
    const union fingerprint *image; // where the file is mapped
    union fingerprint fingerprint;
    uintptr_t bias;
    struct section symbols, names;
    size_t function_count; // they come first among the symbols, by address
    char path[PATH_MAX];
};

static bool read_at(int file, void *buffer, size_t size, uint64_t offset) {
    return pread(file, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int file, const Elf64_Shdr *header, struct section *section) {
    if (header->sh_size > SECTION_SIZE_MAX) return false;
    section->size = header->sh_size;
    section->bytes = brood__allocate_zeroed(section->size + 1);
    return section->bytes && read_at(file, section->bytes, section->size, header->sh_offset);
}

static bool read_header(int file, const Elf64_Ehdr *elf, unsigned index, Elf64_Shdr *header) {
    return index < elf->e_shnum &&
           read_at(file, header, sizeof *header, elf->e_shoff + index * sizeof *header);
}

static int compare_addresses(const void *left, const void *right) {
    const Elf64_Addr first = ((const Elf64_Sym *)left)->st_value;
    const Elf64_Addr second = ((const Elf64_Sym *)right)->st_value;
    return (first > second) - (first < second);
}

// GCC gives some functions a second name, for calls from their own file.
static bool is_alias(const struct symbol_table *table, const Elf64_Sym *symbol) {
    return strstr((const char *)table->names.bytes + symbol->st_name, ".localalias") != NULL;
}

static void sort_functions(struct symbol_table *table) {
    Elf64_Sym *const symbols = table->symbols.bytes;
    for (size_t i = 0; i < table->symbols.size / sizeof *symbols; i++) {
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_size > 0 &&
            symbols[i].st_name < table->names.size && !is_alias(table, &symbols[i])) {
            symbols[table->function_count++] = symbols[i];
        }
    }
    qsort(symbols, table->function_count, sizeof *symbols, compare_addresses);
}

static bool matches(const struct symbol_table *table, const union fingerprint *fingerprint) {
    return memcmp(table->fingerprint.bytes, fingerprint->bytes, FINGERPRINT_SIZE) == 0;
}

// Takes the full table, or the dynamic one from a stripped file.
static void read_symbols(struct symbol_table *table, int file) {
    union fingerprint start;
    if (!read_at(file, &start, sizeof start, 0) || !matches(table, &start))
        return; // it has been upgraded since it was loaded
    const Elf64_Ehdr *const elf = &table->fingerprint.header;
    Elf64_Shdr chosen = {0};
    Elf64_Shdr header;
    for (unsigned i = 0; chosen.sh_type != SHT_SYMTAB && read_header(file, elf, i, &header); i++) {
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) chosen = header;
    }
    if (chosen.sh_type && read_header(file, elf, chosen.sh_link, &header) &&
        read_section(file, &chosen, &table->symbols) &&
        read_section(file, &header, &table->names)) {
        sort_functions(table);
    }
}

static void read_file(struct symbol_table *table) {
    static const char program[] = "/proc/self/exe";
    const bool is_program = !*table->path;
    if (is_program && readlink(program, table->path, sizeof table->path - 1) < 0)
        memcpy(table->path, program, sizeof program);
    const int file = open(is_program ? program : table->path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    read_symbols(table, file);
    close(file);
}

static bool open_quietly(struct peeker *peeker) {
    const int result = brood__peeker_open(peeker);
    if (result < 0) brood_errors_drop(result);
    return result == 0;
}

static bool peek_text(const struct peeker *peeker, char *copy, size_t room, const char *text) {
    for (size_t at = 0; at < room && PEEK(peeker, &copy[at], text + at); at++) {
        if (!copy[at]) return true;
    }
    return false;
}

// The loader unmaps a file before it frees its records, so the fingerprint, last, vouches for them.
static bool identify(struct symbol_table *table, const struct dl_find_object *object) {
    struct peeker peeker;
    if (!open_quietly(&peeker)) return false;
    struct link_map map = {0};
    table->image = object->dlfo_map_start;
    const bool loaded = PEEK(&peeker, &map, object->dlfo_link_map) &&
                        peek_text(&peeker, table->path, sizeof table->path, map.l_name) &&
                        PEEK(&peeker, &table->fingerprint, table->image);
    table->bias = map.l_addr;
    brood__peeker_close(&peeker);
    return loaded;
}

// Returns NULL if there is no memory, or the file is gone.
static struct symbol_table *table_for(struct symbols *symbols,
                                      const struct dl_find_object *object) {
    struct symbol_table *table = symbols->tables;
    while (table && table->image != object->dlfo_map_start) table = table->next;
    if (table || !(table = brood__allocate_zeroed(sizeof *table))) return table;
    if (!identify(table, object)) {
        brood_release(table, sizeof *table);
        return NULL;
    }
    read_file(table);
    table->next = symbols->tables;
    return symbols->tables = table;
}

static int compare_with_extent(const void *key, const void *item) {
    const uintptr_t address = *(const uintptr_t *)key;
    const Elf64_Sym *const symbol = item;
    return address < symbol->st_value ? -1 : address - symbol->st_value >= symbol->st_size;
}

struct place brood__symbols_find(struct symbols *symbols, uintptr_t address) {
    struct dl_find_object object;
    const struct symbol_table *const table =
        _dl_find_object((void *)address, &object) == 0 ? table_for(symbols, &object) : NULL;
    if (!table) return (struct place){.in_file = address};

    struct place place = {.file = table->path, .in_file = address - table->bias};
    if (table->function_count == 0) return place;
    const Elf64_Sym *const symbol =
        bsearch(&place.in_file, table->symbols.bytes, table->function_count, sizeof *symbol,
                compare_with_extent);
    if (symbol) {
        place.function = (const char *)table->names.bytes + symbol->st_name;
        place.in_function = place.in_file - symbol->st_value;
    }
    return place;
}

const char *brood__symbols_name(struct symbols *symbols, uintptr_t address, char *buffer,
                                size_t size) {
    const struct place place = brood__symbols_find(symbols, address);
    if (place.function) return place.function;
    snprintf(buffer, size, "%s+%#" PRIxPTR, place.file ? basename(place.file) : "", place.in_file);
    return buffer;
}

static void drop_table(struct symbol_table **referrer) {
    struct symbol_table *const table = *referrer;
    *referrer = table->next;
    brood_release(table->symbols.bytes, table->symbols.size + 1);
    brood_release(table->names.bytes, table->names.size + 1);
    brood_release(table, sizeof *table);
}

void brood__symbols_drop_unloaded(struct symbols *symbols) {
    struct peeker peeker;
    if (!symbols->tables || !open_quietly(&peeker)) return;
    for (struct symbol_table **referrer = &symbols->tables; *referrer;) {
        union fingerprint mapped;
        if (PEEK(&peeker, &mapped, (*referrer)->image) && matches(*referrer, &mapped)) {
            referrer = &(*referrer)->next;
        } else {
            drop_table(referrer);
        }
    }
    brood__peeker_close(&peeker);
}

void brood__symbols_free(struct symbols *symbols) {
    while (symbols->tables) drop_table(&symbols->tables);
}
