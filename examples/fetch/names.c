#include "names.h"
#include <curl/curl.h>
#include <limits.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { STEM_MAX = NAME_MAX - 21 }; // leaves room for a dot and any count

struct claim {
    char *name;
    unsigned long repeats; // how many numbered names have been tried after it
};

// Some file systems ignore case.
static int compare_claims(const void *left, const void *right) {
    return strcasecmp(((const struct claim *)left)->name, ((const struct claim *)right)->name);
}

static void free_claim(void *claim) {
    free(((struct claim *)claim)->name);
    free(claim);
}

void free_names(struct names *names) {
    tdestroy(names->tree, free_claim);
}

static bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

// The name cannot leave the directory, hide, look like an option or command a terminal.
static void make_safe(char stem[STEM_MAX + 1], const char *decoded, size_t length) {
    if (length > STEM_MAX) {
        length = STEM_MAX;
        while (length > STEM_MAX - 3 && is_continuation(decoded[length])) length--;
    }
    for (size_t i = 0; i < length; i++) {
        const unsigned char byte = (unsigned char)decoded[i];
        const unsigned char next = (unsigned char)decoded[i + 1];
        stem[i] = byte < ' ' || byte == 0x7f || byte == '/' || byte == '\\' ? '_' : (char)byte;
        if (byte == 0xc2 && next >= 0x80 && next < 0xa0 && i + 1 < length) { // a C1 control
            stem[i] = '_';
            stem[++i] = '_';
        }
    }
    stem[length] = '\0';
    if (stem[0] == '.' || stem[0] == '-') stem[0] = '_';
}

static char *add_claim(struct names *names, const char *name) {
    struct claim *claim = malloc(sizeof *claim);
    if (claim == NULL) return NULL;
    *claim = (struct claim){.name = strdup(name)};
    if (claim->name != NULL && tsearch(claim, &names->tree, compare_claims) != NULL)
        return strdup(name);
    free_claim(claim);
    return NULL;
}

char *claim_name(struct names *names, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *segment = slash != NULL && slash[1] != '\0' ? slash + 1 : "index.html";
    int length = 0;
    char *decoded = curl_easy_unescape(NULL, segment, 0, &length);
    if (decoded == NULL) return NULL;
    char name[NAME_MAX + 1];
    make_safe(name, decoded, (size_t)length);
    curl_free(decoded);

    const struct claim wanted = {.name = name};
    char *suffix = name + strlen(name);
    struct claim *const *found = tfind(&wanted, &names->tree, compare_claims);
    for (struct claim *first = found != NULL ? *found : NULL; found != NULL;) {
        snprintf(suffix, sizeof name - STEM_MAX, ".%lu", ++first->repeats);
        found = tfind(&wanted, &names->tree, compare_claims);
    }
    return add_claim(names, name);
}
