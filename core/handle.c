#include "core/handle.h"

#include "core/errors.h"
#include "core/memory.h"

struct brood_task *brood__handle_create(void) {
    struct brood_task *const handle = brood_allocate(sizeof *handle);
    if (!handle) return NULL;
    *handle = (struct brood_task){.references = 2};
    token_init(&handle->cancel);
    return handle;
}

void brood__handle_finish(struct brood_task *handle, int result, struct error *errors) {
    handle->result = result;
    handle->errors = errors;
    store_release(&handle->done, true);
    brood_event_set(&handle->ended);
    brood_task_release(handle);
}

void brood_task_cancel(brood_task *task) {
    fetch_add(&task->references, 1); // whoever waits for the task may release the handle meanwhile
    brood_token_cancel(&task->cancel);
    brood_task_release(task);
}

int brood_task_wait(brood_task *task, int *result) {
    const int waited = brood_event_wait(&task->ended);
    if (waited < 0) return waited;
    if (task->errors) brood__errors_set(brood__errors_copy(task->errors));
    if (result) *result = task->result;
    return 0;
}

bool brood_task_done(const brood_task *task) {
    return load_acquire(&task->done);
}

void brood_task_release(brood_task *task) {
    if (!task || fetch_sub(&task->references, 1) != 1) return;
    brood__errors_free(task->errors);
    brood_release(task, sizeof *task);
}
