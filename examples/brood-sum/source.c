#include "source.h"

#include "checklist.h"
#include "lines.h"
#include "path.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The batch bounds the count of jobs, but one path in a deep tree can be of any length.
enum { NAME_BYTES_MAX = 4 << 20 };

static int put(struct source *source, const char *name, struct job job) {
    while (source->name_bytes > NAME_BYTES_MAX) {
        brood_event_clear(&source->name_freed);
        const int result = brood_event_wait(&source->name_freed);
        if (result < 0) return result;
    }
    const size_t size = strlen(name) + 1;
    job.name = memcpy(must_reallocate(NULL, size), name, size);
    source->name_bytes += size;
    return brood_batch_put(source->batch, &job);
}

void source_retire(struct source *source, const struct job *job) {
    if (source->name_bytes > NAME_BYTES_MAX) brood_event_set(&source->name_freed);
    source->name_bytes -= strlen(job->name) + 1;
    free(job->name);
}

static int put_error(struct source *source, const char *name, int error) {
    if (error == -ECANCELED) return error;
    return put(source, name, (struct job){.kind = JOB_PROBLEM, .error = error});
}

static int put_problem(struct source *source, const char *name, const char *problem) {
    return put(source, name,
               (struct job){.kind = JOB_PROBLEM, .error = -EINVAL, .problem = problem});
}

static int put_bad_line(struct source *source, const char *list, size_t line, const char *problem) {
    struct text place = {0};
    text_format(&place, "%s:%zu", list, line);
    const int result = put_problem(source, place.bytes, problem);
    text_free(&place);
    return result;
}

static const char STANDARD_INPUT_TAKEN[] = "standard input can be read only once";

static bool take_standard_input(struct source *source) {
    const bool was_free = !source->standard_input_taken;
    source->standard_input_taken = true;
    return was_free;
}

// xxhsum's name for standard input.
static const char XXHSUM_INPUT[] = "stdin";

static int put_standard_input(struct source *source, const char *name, struct job job) {
    if (!take_standard_input(source)) return put_problem(source, name, STANDARD_INPUT_TAKEN);
    job.kind = JOB_STANDARD_INPUT;
    return put(source, name, job);
}

static int put_found(void *context, const char *path, int error) {
    struct source *source = context;
    if (error < 0) return put_error(source, path, error);
    return put(source, path,
               (struct job){.kind = JOB_FOUND, .algorithm = source->options->algorithm});
}

static int put_path(struct source *source, const char *path) {
    const struct job job = {.kind = JOB_NAMED, .algorithm = source->options->algorithm};
    if (strcmp(path, "-") == 0) {
        return put_standard_input(source, job.algorithm == ALGORITHM_XXH128 ? XXHSUM_INPUT : "-",
                                  job);
    }
    const int result = walk(&source->walker, path);
    return result == -ENOTDIR ? put(source, path, job) : result;
}

// A list being read.
struct list {
    const char *name;
    struct lines lines;
    bool has_entries;
};

// A file that is really called "stdin" wins over xxhsum's use of the word.
static bool means_standard_input(const struct checklist_entry *entry) {
    if (strcmp(entry->name, "-") == 0) return true;
    struct statx status;
    return entry->algorithm == ALGORITHM_XXH128 && strcmp(entry->name, XXHSUM_INPUT) == 0 &&
           brood_statx(AT_FDCWD, XXHSUM_INPUT, 0, STATX_TYPE, &status) == -ENOENT;
}

static int put_checked(struct source *source, struct list *list, char *line) {
    struct checklist_entry entry;
    const enum checklist_line kind = checklist_parse(line, &entry);
    if (kind == CHECKLIST_BLANK) return 0;
    list->has_entries = true;
    if (kind == CHECKLIST_MALFORMED) {
        return put_bad_line(source, list->name, list->lines.number, entry.problem);
    }
    if (source->options->algorithm_given && entry.algorithm != source->options->algorithm) {
        return put_bad_line(source, list->name, list->lines.number,
                            "the checksum is not of the algorithm that -a names");
    }
    const struct job job = {
        .kind = JOB_NAMED, .algorithm = entry.algorithm, .verify = true, .expected = entry.sum};
    return (means_standard_input(&entry) ? put_standard_input : put)(source, entry.name, job);
}

static int put_lines(struct source *source, struct list *list) {
    char *line;
    int status;
    while ((status = lines_next(&list->lines, &line)) > 0) {
        if (line[strspn(line, list->lines.terminator == '\n' ? " \t" : "")] == '\0') continue;
        const int result =
            source->options->check ? put_checked(source, list, line) : put_path(source, line);
        if (result < 0) return result;
    }
    if (list->lines.problem != NULL) {
        return put_bad_line(source, list->name, list->lines.number, list->lines.problem);
    }
    if (status < 0) return put_error(source, list->name, status);
    if (source->options->check && !list->has_entries) {
        return put_problem(source, list->name, "no checksum lines found");
    }
    return 0;
}

static int put_list(struct source *source, const char *name) {
    const bool is_standard_input = strcmp(name, "-") == 0;
    if (is_standard_input && !take_standard_input(source)) {
        return put_problem(source, name, STANDARD_INPUT_TAKEN);
    }
    const int fd = is_standard_input ? STDIN_FILENO : path_open(name, O_RDONLY | O_NOCTTY);
    if (fd < 0) return put_error(source, name, fd);

    struct list list = {.name = is_standard_input ? "standard input" : name,
                        .lines = {.fd = fd, .terminator = source->options->zero ? '\0' : '\n'}};
    const int result = put_lines(source, &list);
    lines_free(&list.lines);
    if (!is_standard_input) brood_close(fd);
    return result;
}

void source_init(struct source *source, const struct options *options, unsigned readers) {
    *source =
        (struct source){.options = options, .walker = {.visit = put_found, .context = source}};
    brood_semaphore_init(&source->walker.readers, readers);
}

int source_produce(struct source *source, brood_batch *batch) {
    const struct options *options = source->options;
    source->batch = batch;
    int result = 0;
    for (size_t i = 0; i < options->operand_count && result == 0; i++) {
        result = (options->check ? put_list : put_path)(source, options->operands[i]);
    }
    if (result == 0 && options->files_from != NULL) result = put_list(source, options->files_from);
    return result;
}
