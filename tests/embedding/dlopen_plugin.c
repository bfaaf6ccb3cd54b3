// A plug-in that uses two workers from its constructor, while its loader holds the loader's lock.
#include <brood/brood.h>

int plugin_result = -1;

static int move_to_second_worker(void *unused) {
    (void)unused;
    return brood_move(1);
}

__attribute__((constructor)) static void start(void) {
    plugin_result = brood_run(&(brood_config){.workers = 2}, move_to_second_worker, NULL);
}
