// Simulates comparable programs and prints each, with its outcomes, as a line of JSON for
// against_trio.py. Usage: model-trace FIRST_SEED COUNT
#include "program.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int64_t milliseconds(brood_time time) {
    return (time + BROOD_US(500)) / BROOD_MS(1);
}

static void print_outcome(const struct step *step) {
    printf("[%" PRId64 ",", milliseconds(step->ended));
    if (step->result == -EIO) {
        const char *separator = "[";
        for (int id = 0; id < MOST_STEPS; id++) {
            if (!step->failures[id]) continue;
            printf("%s%d", separator, id);
            separator = ",";
        }
        printf("]]");
    } else {
        printf("\"%s\"]", step->result == 0 ? "ok" : "cancelled");
    }
}

static void print_step(const struct step *step) {
    static const char *const kinds[STEP_KINDS] = {
        [STEP_CHECK] = "check",       [STEP_FAIL] = "fail",
        [STEP_CANCEL] = "cancel",     [STEP_MOVE_DEADLINE] = "move_deadline",
        [STEP_PUT] = "put",           [STEP_GET] = "get",
        [STEP_SEQUENCE] = "sequence", [STEP_SCOPE] = "scope",
        [STEP_SHIELD] = "shield",     [STEP_GROUP] = "group",
        [STEP_TRY] = "try",           [STEP_FINALLY] = "finally"};
    printf("{\"kind\":\"%s\",\"id\":%d,\"choice\":%u,\"strict\":%d,", kinds[step->kind], step->id,
           step->choice, step->strict);
    printf("\"delay\":%" PRId64 ",\"rest\":%" PRId64 ",\"timeout\":%" PRId64 ",\"body\":[",
           milliseconds(step->delay), milliseconds(step->rest), milliseconds(step->timeout));
    for (const struct step *part = step->body; part; part = part->next) {
        print_step(part);
        if (part->next) putchar(',');
    }
    printf("],\"outcome\":");
    if (step->ran)
        print_outcome(step);
    else
        printf("null");
    putchar('}');
}

int main(int argc, char **argv) {
    static struct program program;
    REQUIRE(argc == 3);
    const uint64_t first = strtoull(argv[1], NULL, 10);
    const uint64_t count = strtoull(argv[2], NULL, 10);
    for (uint64_t seed = first; seed - first < count; seed++) {
        const brood_config config = {
            .workers = 1 + (unsigned)(seed % 4), .driver = BROOD_DRIVER_SIMULATED, .seed = seed};
        generate_program(&program, seed, true);
        REQUIRE_OK(brood_run(&config, run_program, &program));
        print_step(program.steps);
        putchar('\n');
    }
    return test_has_failed() ? EXIT_FAILURE : EXIT_SUCCESS;
}
