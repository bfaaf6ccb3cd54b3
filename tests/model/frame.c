#include "frame.h"

static struct frame *visible_outer(const struct frame *frame) {
    return frame->shielded ? NULL : frame->outer;
}

static bool itself_may_be_cancelled(const struct frame *frame) {
    return frame->cancel_begun || frame->earliest_deadline <= brood_now();
}

bool may_be_cancelled(const struct frame *frame) {
    return frame && (itself_may_be_cancelled(frame) || may_be_cancelled(visible_outer(frame)));
}

bool is_cancelled(const struct frame *frame) {
    return frame && (frame->cancel_returned || is_cancelled(visible_outer(frame)));
}

void frame_cancel(struct frame *frame) {
    frame->cancel_begun = true;
    if (frame->scope)
        brood_scope_cancel(frame->scope);
    else
        brood_group_cancel(frame->group);
    frame->cancel_returned = true;
}

void frame_set_deadline(struct frame *frame, brood_time deadline) {
    frame->deadline_moved = true;
    brood_time earliest = frame->earliest_deadline;
    while (deadline < earliest &&
           !atomic_compare_exchange_weak(&frame->earliest_deadline, &earliest, deadline)) {
    }
    if (frame->scope)
        brood_scope_set_deadline(frame->scope, deadline);
    else
        brood_group_set_deadline(frame->group, deadline);
}

void note_cut_short(struct frame *frame) {
    for (; frame && !itself_may_be_cancelled(frame); frame = visible_outer(frame)) {
        frame->cut_short_from_outside = true;
        if (frame->is_race) return;
    }
}

int judge_call(struct frame *frame, bool was_cancelled, int result) {
    if (was_cancelled) CHECK_EQ(result, -ECANCELED);
    if (result != -ECANCELED) return result;
    CHECK(may_be_cancelled(frame));
    note_cut_short(frame);
    return result;
}

int judged_check(struct frame *frame) {
    const brood_time before = brood_now();
    const int result = JUDGED(frame, brood_check());
    for (; result == 0 && frame; frame = visible_outer(frame))
        CHECK(frame->deadline_moved || before < frame->first_deadline);
    return result;
}

void frame_enter_scope(struct frame *frame, struct frame *outer, brood_scope *scope,
                       brood_time timeout, bool shielded) {
    *frame = (struct frame){.outer = outer, .scope = scope, .shielded = shielded};
    frame->earliest_deadline = brood_after(timeout);
    (shielded ? brood_scope_enter_shielded : brood_scope_enter)(scope, timeout);
    frame->first_deadline = brood_after(timeout);
}

int frame_exit_scope(struct frame *frame, int result) {
    const bool outer_was_cancelled = is_cancelled(visible_outer(frame));
    const int exit_result = brood_scope_exit(frame->scope, result);
    CHECK_EQ(brood_scope_cancelled(frame->scope), frame->cancel_begun);
    if (brood_scope_expired(frame->scope)) CHECK_LE(frame->earliest_deadline, brood_now());
    if (exit_result != result) {
        CHECK(result == -ECANCELED && exit_result == -ETIMEDOUT);
        CHECK(brood_scope_expired(frame->scope) && !outer_was_cancelled);
    }
    if (exit_result != -ECANCELED) return exit_result;
    if (frame->cancel_begun) return frame->shielded ? 0 : judged_check(frame->outer);
    CHECK(may_be_cancelled(visible_outer(frame)));
    return exit_result;
}
