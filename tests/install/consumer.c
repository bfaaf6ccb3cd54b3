// A user's program, which check_install.py builds outside the checkout in each supported way.
#include <brood/brood.h>
#include <stdio.h>

static int square(void *arg) {
    int *number = arg;
    *number *= *number;
    return brood_sleep(BROOD_MS(1));
}

static int square_both(void *arg) {
    int *numbers = arg;
    brood_group group;
    brood_group_open(&group, NULL);
    int result = brood_spawn(&group, square, &numbers[0]);
    if (result == 0) result = brood_spawn(&group, square, &numbers[1]);
    return brood_group_join(&group, result);
}

int main(void) {
    int numbers[] = {3, 4};
    const int result = brood_run(NULL, square_both, numbers);
    if (result < 0) {
        fprintf(stderr, "%s\n", brood_error_message(result));
        return 1;
    }
    printf("Brood %s: %d\n", brood_version(), numbers[0] + numbers[1]);
    return 0;
}
