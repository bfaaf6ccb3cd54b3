// libFuzzer's entry to the checksum-list parser. Whatever parses must parse the same once it is
// written out again in the tagged form.
#include "examples/brood-sum/checklist.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(int holds) {
    if (!holds) abort();
}

static char *write_tagged(const struct checklist_entry *entry) {
    char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    require(stream != NULL);
    fprintf(stream, "\\%s (", entry->algorithm == ALGORITHM_SHA256 ? "SHA256" : "XXH128");
    for (const char *at = entry->name; *at != '\0'; at++) {
        if (*at == '\\' || *at == '\n') fputc('\\', stream);
        fputc(*at == '\n' ? 'n' : *at, stream);
    }
    fputs(") = ", stream);
    for (size_t i = 0; i < algorithm_sum_size(entry->algorithm); i++) {
        fprintf(stream, "%02X", entry->sum.bytes[i]);
    }
    require(fclose(stream) == 0);
    return line;
}

static void check_round_trip(const struct checklist_entry *entry) {
    char *line = write_tagged(entry);
    struct checklist_entry again;
    require(checklist_parse(line, &again) == CHECKLIST_ENTRY);
    require(again.algorithm == entry->algorithm && strcmp(again.name, entry->name) == 0);
    require(memcmp(again.sum.bytes, entry->sum.bytes, sizeof again.sum.bytes) == 0);
    free(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *line = strndup(size > 0 ? (const char *)data : "", size);
    require(line != NULL);
    struct checklist_entry entry;
    const enum checklist_line kind = checklist_parse(line, &entry);
    require((kind == CHECKLIST_MALFORMED) == (entry.problem != NULL));
    if (kind == CHECKLIST_ENTRY) {
        require(entry.name > line && entry.name < line + size && *entry.name != '\0');
        check_round_trip(&entry);
    }
    free(line);
    return 0;
}
