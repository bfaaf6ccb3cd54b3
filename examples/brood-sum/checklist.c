#include "checklist.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

static const char BLANKS[] = " \t";
static const char HEX_DIGITS[] = "0123456789abcdefABCDEF";

static const struct {
    const char *text;
    enum algorithm algorithm;
} TAGS[] = {
    {"SHA256", ALGORITHM_SHA256},
    {"SHA2-256", ALGORITHM_SHA256}, // from `openssl dgst`
    {"XXH128", ALGORITHM_XXH128},
};

static char *skip_blanks(char *text) {
    return text + strspn(text, BLANKS);
}

static unsigned hex_value(char digit) {
    return digit <= '9' ? (unsigned)(digit - '0') : (unsigned)((digit | 0x20) - 'a' + 10);
}

// Reads a run of hexadecimal digits. Returns its end, or NULL if its length is not the algorithm's.
static char *read_sum(char *text, struct checklist_entry *entry) {
    const size_t size = algorithm_sum_size(entry->algorithm);
    if (strspn(text, HEX_DIGITS) != 2 * size) return NULL;
    for (size_t i = 0; i < size; i++, text += 2) {
        entry->sum.bytes[i] = (unsigned char)(hex_value(text[0]) << 4 | hex_value(text[1]));
    }
    return text;
}

// Returns what follows "TAG (", or NULL if the line does not start so.
static char *read_tag(char *text, struct checklist_entry *entry) {
    for (size_t i = 0; i < sizeof TAGS / sizeof *TAGS; i++) {
        const size_t length = strlen(TAGS[i].text);
        if (strncasecmp(text, TAGS[i].text, length) != 0) continue;
        char *bracket = skip_blanks(text + length);
        if (*bracket != '(') continue;
        entry->algorithm = TAGS[i].algorithm;
        return bracket + 1;
    }
    return NULL;
}

// These two return the name, or NULL after setting `problem`.

static char *parse_tagged(char *name, struct checklist_entry *entry) {
    char *bracket = strrchr(name, ')');
    char *equals = bracket != NULL ? skip_blanks(bracket + 1) : NULL;
    if (equals == NULL || *equals != '=') {
        entry->problem = "expected \") = \" after the file name";
        return NULL;
    }
    char *end = read_sum(skip_blanks(equals + 1), entry);
    if (end == NULL || *skip_blanks(end) != '\0') {
        entry->problem = "the checksum does not have the digits that its tag calls for";
        return NULL;
    }
    *bracket = '\0';
    return name;
}

static char *parse_untagged(char *text, struct checklist_entry *entry) {
    const bool is_short = strspn(text, HEX_DIGITS) == 2 * algorithm_sum_size(ALGORITHM_XXH128);
    entry->algorithm = is_short ? ALGORITHM_XXH128 : ALGORITHM_SHA256;
    char *end = read_sum(text, entry);
    if (end == NULL || (*end != '\0' && strchr(BLANKS, *end) == NULL)) {
        entry->problem = "expected a checksum of 64 (sha256) or 32 (xxh128) hexadecimal digits";
        return NULL;
    }
    if (*end != '\0') end++;
    return *end == ' ' || *end == '*' ? end + 1 : end;
}

static bool unescape(char *name) {
    char *to = name;
    for (const char *from = name; *from != '\0'; from++) {
        if (*from != '\\') {
            *to++ = *from;
            continue;
        }
        from++;
        if (*from != '\\' && *from != 'n' && *from != 'r') return false;
        *to++ = (char)(*from == 'n' ? '\n' : *from == 'r' ? '\r' : '\\');
    }
    *to = '\0';
    return true;
}

enum checklist_line checklist_parse(char *line, struct checklist_entry *entry) {
    *entry = (struct checklist_entry){0};
    char *text = skip_blanks(line);
    if (*text == '\0' || *text == '#') return CHECKLIST_BLANK;
    const bool escaped = *text == '\\';
    text += escaped;

    char *name = read_tag(text, entry);
    name = name != NULL ? parse_tagged(name, entry) : parse_untagged(text, entry);
    if (name == NULL) return CHECKLIST_MALFORMED;
    if (*name == '\0') {
        entry->problem = "the file name is missing";
    } else if (escaped && !unescape(name)) {
        entry->problem = "the file name has an escape other than \\\\, \\n and \\r";
    } else {
        entry->name = name;
    }
    return entry->name != NULL ? CHECKLIST_ENTRY : CHECKLIST_MALFORMED;
}
