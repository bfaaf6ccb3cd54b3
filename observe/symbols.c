#include "observe/symbols.h"

#include "core/memory.h"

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

struct symbol_table {
    struct symbol_table *next;
    const void *image; // where the file is mapped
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

// Takes the full table, or the dynamic one from a stripped file.
static void read_symbols(struct symbol_table *table, int file) {
    char start[FINGERPRINT_SIZE];
    if (!read_at(file, start, sizeof start, 0) || memcmp(start, table->image, sizeof start) != 0)
        return; // it has been upgraded since it was loaded
    const Elf64_Ehdr *const elf = table->image;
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

// Returns NULL if there is no memory.
static struct symbol_table *table_for(struct symbols *symbols,
                                      const struct dl_find_object *object) {
    struct symbol_table *table = symbols->tables;
    while (table && table->image != object->dlfo_map_start) table = table->next;
    if (table || !(table = brood__allocate_zeroed(sizeof *table))) return table;
    table->next = symbols->tables;
    symbols->tables = table;
    table->image = object->dlfo_map_start;
    table->bias = object->dlfo_link_map->l_addr;

    const char *const library = object->dlfo_link_map->l_name;
    const char *const path = *library ? library : "/proc/self/exe";
    if (*library || readlink(path, table->path, sizeof table->path - 1) < 0)
        snprintf(table->path, sizeof table->path, "%s", path);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        read_symbols(table, file);
        close(file);
    }
    return table;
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

void brood__symbols_free(struct symbols *symbols) {
    while (symbols->tables) {
        struct symbol_table *const table = symbols->tables;
        symbols->tables = table->next;
        brood_release(table->symbols.bytes, table->symbols.size + 1);
        brood_release(table->names.bytes, table->names.size + 1);
        brood_release(table, sizeof *table);
    }
}
