// Runs a fuzz target, without libFuzzer, on each input of its corpus and on every prefix of one.
#include "support.h"

#include <glob.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void replay(const char *path) {
    uint8_t input[4096];
    FILE *const file = fopen(path, "re");
    REQUIRE(file != NULL);
    const size_t size = fread(input, 1, sizeof input, file);
    CHECK(feof(file));
    CHECK_OK(fclose(file));
    for (size_t length = 0; length <= size; length++)
        CHECK_OK(LLVMFuzzerTestOneInput(input, length));
}

// A target aborts where its checks fail.
PLAIN_TEST(corpus_passes_the_targets_checks) {
    glob_t inputs;
    REQUIRE_OK(glob(CORPUS "/*", 0, NULL, &inputs));
    for (size_t i = 0; i < inputs.gl_pathc; i++) {
        puts(inputs.gl_pathv[i]);
        replay(inputs.gl_pathv[i]);
    }
    globfree(&inputs);
}
