#include "program.h"
#include <stdlib.h>

enum { DEEPEST = 7 };

struct generator {
    struct program *program;
    unsigned short state[3];
    bool locked; // inside a STEP_LOCK, where another would be the caller's bug
};

static unsigned below(struct generator *generator, unsigned limit) {
    return (unsigned)(nrand48(generator->state) >> 4) % limit;
}

// Whole milliseconds that are unlikely to collide, or microseconds that are likely to.
static brood_time duration(struct generator *generator, unsigned scale) {
    if (generator->program->comparable) return BROOD_MS(1 + below(generator, scale * 1000000));
    return below(generator, 2) ? 0 : BROOD_US(10 * below(generator, scale * 4));
}

static enum step_kind choose_kind(struct generator *generator, int depth) {
    static const enum step_kind leaves[] = {STEP_CHECK, STEP_CHECK,  STEP_CHECK,         STEP_CHECK,
                                            STEP_FAIL,  STEP_CANCEL, STEP_MOVE_DEADLINE, STEP_PUT,
                                            STEP_PUT,   STEP_GET,    STEP_SELECT};
    static const enum step_kind branches[] = {
        STEP_SEQUENCE, STEP_SEQUENCE, STEP_SCOPE, STEP_SCOPE,   STEP_SHIELD,  STEP_GROUP,
        STEP_GROUP,    STEP_GROUP,    STEP_TRY,   STEP_FINALLY, STEP_SWALLOW, STEP_LOCK};
    // Each open level may yet need room for four steps.
    const bool room = generator->program->step_count + 4 * DEEPEST < MOST_STEPS;
    const bool branch = room && below(generator, DEEPEST - 2) + 2 > (unsigned)depth;
    for (;;) {
        const enum step_kind kind = branch ? branches[below(generator, TEST_LENGTH(branches))]
                                           : leaves[below(generator, TEST_LENGTH(leaves))];
        if (kind == STEP_LOCK && generator->locked) continue;
        if (kind < STEP_SWALLOW || !generator->program->comparable) return kind;
    }
}

static unsigned body_length(struct generator *generator, enum step_kind kind) {
    if (kind < STEP_SEQUENCE || kind == STEP_SELECT) return 0;
    return kind == STEP_SEQUENCE || kind == STEP_GROUP ? 2 + below(generator, 3) : 1;
}

static struct step *generate_step(struct generator *generator, int depth) {
    struct program *program = generator->program;
    REQUIRE(program->step_count < MOST_STEPS);
    struct step *step = &program->steps[program->step_count];
    *step = (struct step){.id = program->step_count++};
    step->kind = depth == 0 ? STEP_GROUP : choose_kind(generator, depth);
    step->choice = below(generator, 3);
    step->strict = below(generator, 3) == 0;
    step->delay = duration(generator, 1);
    step->rest = duration(generator, 1);
    step->timeout = duration(generator, 4);
    if (program->comparable) {
        if (step->kind == STEP_GROUP) step->strict = false; // see README.md
    } else {
        const bool scope = step->kind == STEP_SCOPE || step->kind == STEP_SHIELD;
        if (scope && below(generator, 2)) step->timeout = BROOD_SEC(1000);
        step->group.policy = (brood_policy)below(generator, 4);
        step->group.limit = below(generator, 4) ? 0 : 1 + below(generator, 2);
        step->group.same_worker = below(generator, 6) == 0;
    }
    if (step->kind == STEP_LOCK) generator->locked = true;
    struct step **end = &step->body;
    for (unsigned left = body_length(generator, step->kind); left > 0; left--) {
        *end = generate_step(generator, depth + 1);
        end = &(*end)->next;
    }
    if (step->kind == STEP_LOCK) generator->locked = false;
    return step;
}

void generate_program(struct program *program, uint64_t seed, bool comparable) {
    const uint64_t spread = seed * UINT64_C(0x9e3779b97f4a7c15);
    struct generator generator = {
        .program = program,
        .state = {(uint16_t)(spread >> 16), (uint16_t)(spread >> 32), (uint16_t)(spread >> 48)}};
    program->seed = seed;
    program->comparable = comparable;
    program->step_count = 0;
    generate_step(&generator, 0);
}
