// Runs a random program on the real runtime and checks the contract at every step.
//
// A step's failure is -EIO with its id as the message; cancellation is always -ECANCELED.
#include "frame.h"
#include "program.h"
#include <stdlib.h>

struct world {
    const struct program *program;
    brood_time start;
    brood_queue *queues[QUEUES];
    atomic_int in_queues[MOST_STEPS]; // by item: puts less gets
    brood_mutex mutex;
    bool locked;
};

static int run_step(struct world *world, struct step *step, struct frame *frame);

static int fail(const struct step *step) {
    return brood_fail(-EIO, "%d", step->id);
}

static int judged_sleep(struct frame *frame, brood_time duration) {
    const brood_time until = brood_after(duration);
    const int result = JUDGED(frame, brood_sleep(duration));
    if (result == 0) CHECK_GE(brood_now(), until);
    return result;
}

// Makes the step's queue or mutex call. Returns 0, -ECANCELED, or -ETIMEDOUT if it gave up.
static int try_patiently(struct world *world, const struct step *step, struct frame *outer) {
    brood_queue *queue = world->queues[step->choice % QUEUES];
    int item = step->id;
    brood_select_case cases[QUEUES] = {{.queue = world->queues[0], .get = &item},
                                       {.queue = world->queues[1], .get = &item}};
    brood_scope scope;
    struct frame frame;
    frame_enter_scope(&frame, outer, &scope, step->timeout, false);
    const int result = JUDGED(&frame, step->kind == STEP_PUT    ? brood_queue_put(queue, &item)
                                      : step->kind == STEP_GET  ? brood_queue_get(queue, &item)
                                      : step->kind == STEP_LOCK ? brood_mutex_lock(&world->mutex)
                                                                : brood_select(cases, QUEUES));
    if (result >= 0 && step->kind != STEP_LOCK)
        world->in_queues[item] += step->kind == STEP_PUT ? 1 : -1;
    return frame_exit_scope(&frame, result < 0 ? result : 0);
}

static int act(struct world *world, const struct step *step, struct frame *frame) {
    struct frame *target = frame;
    for (unsigned up = 0; up < step->choice && target && target->outer; up++)
        target = target->outer;
    switch (step->kind) {
    case STEP_CHECK:
        return judged_check(frame);
    case STEP_FAIL:
        return fail(step);
    case STEP_CANCEL:
        frame_cancel(target);
        return 0;
    case STEP_MOVE_DEADLINE:
        frame_set_deadline(target, brood_after(step->timeout));
        return 0;
    default:
        return try_patiently(world, step, frame) == -ECANCELED ? -ECANCELED : 0;
    }
}

static int run_leaf(struct world *world, const struct step *step, struct frame *frame) {
    const bool comparable = world->program->comparable;
    int result = step->delay > 0 || step->strict ? judged_sleep(frame, step->delay) : 0;
    if (result == 0) result = act(world, step, frame);
    if (result == 0 && (comparable || step->choice == 0)) result = judged_sleep(frame, step->rest);
    return result;
}

static int timeout_as_outcome(const struct step *step, int result) {
    if (result != -ETIMEDOUT) return result;
    return step->strict ? fail(step) : 0;
}

static int run_scope(struct world *world, const struct step *step, struct frame *outer) {
    brood_scope scope;
    struct frame frame;
    frame_enter_scope(&frame, outer, &scope, step->timeout, step->kind == STEP_SHIELD);
    return timeout_as_outcome(step, frame_exit_scope(&frame, run_step(world, step->body, &frame)));
}

static int run_locked(struct world *world, const struct step *step, struct frame *frame) {
    int result = try_patiently(world, step, frame);
    if (result < 0) return timeout_as_outcome(step, result);
    CHECK(!world->locked);
    world->locked = true;
    result = run_step(world, step->body, frame);
    world->locked = false;
    brood_mutex_unlock(&world->mutex);
    return result;
}

// What the model knows of one group.
struct tally {
    struct world *world;
    const struct step *step;
    struct frame frame;
    unsigned home;
    atomic_uint running, ended, successes;
    atomic_uint child_errors, supervised_errors;
};

struct child {
    struct tally *tally;
    struct step *step;
};

static int run_child(void *arg) {
    const struct child *child = arg;
    struct tally *tally = child->tally;
    const brood_group_options *options = &tally->step->group;
    const unsigned running = ++tally->running;
    if (options->limit) CHECK_LE(running, options->limit);
    if (options->same_worker) CHECK_EQ(brood_worker_index(), tally->home);

    const int result = run_step(tally->world, child->step, &tally->frame);
    if (result == 0) tally->successes++;
    if (result == -EIO) tally->child_errors += count_errors(0);
    if (result == 0 ? options->policy == BROOD_FIRST_SUCCESS
                    : result == -EIO && options->policy == BROOD_FAIL_FAST)
        tally->frame.cancel_begun = true;
    tally->running--;
    tally->ended++;
    return result;
}

static void count_supervised(void *tally, const brood_error *errors) {
    for (; errors; errors = errors->next) ((struct tally *)tally)->supervised_errors++;
}

static void judge_join(const struct tally *tally, unsigned opener_errors, int result) {
    const brood_policy policy = tally->step->group.policy;
    const bool won = policy == BROOD_FIRST_SUCCESS && tally->successes > 0;
    const unsigned supervised = policy == BROOD_SUPERVISE ? tally->child_errors : 0;
    const unsigned errors = won ? 0 : opener_errors + tally->child_errors - supervised;
    CHECK_EQ(tally->supervised_errors, supervised);
    if (tally->frame.is_race && !won && tally->frame.cut_short_from_outside)
        note_cut_short(tally->frame.outer);
    if (errors > 0) {
        if (CHECK_EQ(result, -EIO)) CHECK_EQ(count_errors(0), errors);
    } else if (result == -ECANCELED) {
        CHECK(may_be_cancelled(policy == BROOD_FIRST_SUCCESS && !won ? &tally->frame
                                                                     : tally->frame.outer));
    } else {
        CHECK(won || !tally->frame.cut_short_from_outside);
        if (result == -ETIMEDOUT)
            CHECK_LE(tally->frame.earliest_deadline, brood_now());
        else
            CHECK_OK(result);
    }
}

static int spawn_child(struct tally *tally, struct child *child) {
    const struct step *step = child->step;
    const bool placed = step->rest > 0 && !tally->step->group.same_worker;
    const brood_spawn_options options = {
        .worker = BROOD_ON_WORKER((unsigned)step->id % brood_worker_count())};
    brood_group *group = tally->frame.group;
    const int result = placed ? brood_spawn_with(group, run_child, child, &options)
                              : brood_spawn(group, run_child, child);
    CHECK(result == 0 || tally->step->group.limit > 0);
    return judge_call(&tally->frame, false, result);
}

static int run_group(struct world *world, const struct step *step, struct frame *outer) {
    brood_group group;
    struct tally tally = {.world = world, .step = step, .home = brood_worker_index()};
    tally.frame = (struct frame){.outer = outer,
                                 .group = &group,
                                 .is_race = step->group.policy == BROOD_FIRST_SUCCESS,
                                 .earliest_deadline = BROOD_FOREVER,
                                 .first_deadline = BROOD_FOREVER};
    brood_group_options options = step->group;
    options.on_failure = count_supervised;
    options.context = &tally;
    brood_group_open(&group, &options);

    struct child children[4];
    struct step *member = step->body;
    unsigned spawned = 0;
    int result = 0;
    for (; result == 0 && member->next; member = member->next) {
        children[spawned] = (struct child){&tally, member};
        result = spawn_child(&tally, &children[spawned]);
        spawned += result == 0;
    }
    if (result == 0) result = run_step(world, member, &tally.frame);
    const unsigned opener_errors = result == -EIO ? count_errors(0) : 0;
    if (result == -EIO && (options.policy == BROOD_FAIL_FAST || options.policy == BROOD_SUPERVISE))
        tally.frame.cancel_begun = true;

    result = brood_group_join(&group, result);
    CHECK_EQ(tally.ended, spawned);
    judge_join(&tally, opener_errors, result);
    // The check makes leaving a group a checkpoint, as it is in Trio.
    if (result == -ECANCELED || (result == 0 && world->program->comparable))
        return judged_check(outer);
    return timeout_as_outcome(step, result);
}

static int run_kind(struct world *world, const struct step *step, struct frame *frame) {
    int result = 0;
    switch (step->kind) {
    case STEP_SEQUENCE:
        for (struct step *part = step->body; part && result == 0; part = part->next)
            result = run_step(world, part, frame);
        return result;
    case STEP_SCOPE:
    case STEP_SHIELD:
        return run_scope(world, step, frame);
    case STEP_GROUP:
        return run_group(world, step, frame);
    case STEP_LOCK:
        return run_locked(world, step, frame);
    case STEP_TRY:
    case STEP_SWALLOW:
        result = run_step(world, step->body, frame);
        return result == (step->kind == STEP_TRY ? -EIO : -ECANCELED) ? 0 : result;
    case STEP_FINALLY:
        result = run_step(world, step->body, frame);
        sleep_shielded(step->delay);
        return step->strict ? fail(step) : result;
    default:
        return run_leaf(world, step, frame);
    }
}

static int run_step(struct world *world, struct step *step, struct frame *frame) {
    CHECK(!step->ran);
    step->ran = true;
    step->result = run_kind(world, step, frame);
    step->ended = brood_now() - world->start;
    CHECK(step->result == 0 || step->result == -ECANCELED || step->result == -EIO);
    for (const brood_error *error = brood_errors(); step->result == -EIO && error;
         error = error->next) {
        CHECK_EQ(error->code, -EIO);
        step->failures[strtoul(error->message, NULL, 10) % MOST_STEPS] = true;
    }
    return step->result;
}

int run_program(void *program) {
    struct program *running = program;
    struct world world = {.program = running, .start = brood_now()};
    for (size_t i = 0; i < QUEUES; i++) world.queues[i] = int_queue(i + 1);
    CHECK(run_step(&world, running->steps, NULL) != -ECANCELED);
    for (size_t i = 0; i < QUEUES; i++) {
        CHECK_LE(brood_queue_length(world.queues[i]), i + 1);
        for (int item; brood_queue_try_get(world.queues[i], &item) == 0;) world.in_queues[item]--;
        brood_queue_destroy(world.queues[i]);
    }
    for (int item = 0; item < MOST_STEPS; item++) CHECK_EQ(world.in_queues[item], 0);
    return 0;
}
