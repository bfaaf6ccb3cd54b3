// The model of cancellation: a frame for each open scope and group, beside the real one.
//
// Other workers act while a task looks, so a frame gives two bounds. It *may be* cancelled from
// just before anything that could cancel it, and it *is* cancelled from just after a cancel has
// returned. A call may report cancellation only inside the first, and must inside the second.
#pragma once
#include "tasks.h"

struct frame {
    struct frame *outer;
    brood_scope *scope; // one of these two
    brood_group *group;
    bool shielded;
    bool is_race; // a BROOD_FIRST_SUCCESS group
    atomic_bool cancel_begun, cancel_returned;
    atomic_bool deadline_moved;
    _Atomic brood_time earliest_deadline; // that it has ever had
    brood_time first_deadline;
    atomic_bool
        cut_short_from_outside; // a call inside was cancelled, and only an outer frame could have
};

// Of this frame and the outer ones that it can see. `frame` may be NULL.
bool may_be_cancelled(const struct frame *frame);
bool is_cancelled(const struct frame *frame);

void frame_cancel(struct frame *frame);
void frame_set_deadline(struct frame *frame, brood_time deadline);

// Marks the frames that cannot have caused the cancellation of a call inside `frame`. It stops at a
// race, whose winner may yet make up for that call: the race's join goes on from there.
void note_cut_short(struct frame *frame);

// Checks the result of a blocking call, given is_cancelled() from before it. Returns the result.
int judge_call(struct frame *frame, bool was_cancelled, int result);

// Makes a blocking call inside `frame` and judges it.
#define JUDGED(frame, call)                                                                        \
    ({                                                                                             \
        const bool was_cancelled = is_cancelled(frame);                                            \
        judge_call(frame, was_cancelled, call);                                                    \
    })

// Is brood_check(), which must also notice any deadline that has passed.
int judged_check(struct frame *frame);

void frame_enter_scope(struct frame *frame, struct frame *outer, brood_scope *scope,
                       brood_time timeout, bool shielded);

// Exits the scope, checks rule 9, and turns its own cancel into success.
int frame_exit_scope(struct frame *frame, int result);
