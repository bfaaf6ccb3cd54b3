// Name lookup, against the resolver of resolver.h.
#include "resolver.h"
#include "tasks.h"

#include <string.h>

// Returns the addresses with spaces between them, or the error's message.
static const char *found_for(const char *endpoint, size_t capacity, int family) {
    static char list[512];
    brood_address addresses[8];
    const int count =
        brood_lookup(endpoint, addresses, capacity, &(brood_lookup_options){.family = family});
    if (count < 0) return brood_error_message(count);
    char *end = list;
    for (int i = 0; i < count; i++) {
        if (i > 0) *end++ = ' ';
        end += strlen(brood_address_format(&addresses[i], end));
    }
    return list;
}

static int look_up(void *endpoint) {
    brood_address address;
    return brood_lookup(endpoint, &address, 1, NULL);
}

TASK_TEST(literals_never_reach_the_resolver) {
    const int calls = resolver_calls;
    CHECK_STR(found_for("192.0.2.1:80", 8, 0), "192.0.2.1:80");
    CHECK_STR(found_for("unix:/a", 8, 0), "unix:/a");
    CHECK_STR(found_for(":80", 8, 0), "127.0.0.1:80 [::1]:80");
    CHECK_STR(found_for(":80", 8, AF_INET6), "[::1]:80");
    CHECK_STR(found_for(":80", 1, 0), "127.0.0.1:80");
    CHECK_EQ(resolver_calls, calls);
}

TASK_TEST(the_systems_hosts_file_is_honoured) {
    CHECK_STR(found_for("localhost:80", 8, 0), "127.0.0.1:80");
}

TASK_TEST(the_systems_services_file_is_honoured) {
    struct stat status;
    if (stat("/etc/services", &status) != 0) SKIP("there is no /etc/services");
    CHECK_STR(found_for(":https", 8, 0), "127.0.0.1:443");
}

TASK_TEST(addresses_keep_the_resolvers_order_without_repeats) {
    CHECK_STR(found_for("b6ba.test:1", 8, 0), "127.0.0.2:1 [::1]:1 127.0.0.1:1");
    CHECK_STR(found_for("b6ba.test:1", 8, AF_INET), "127.0.0.2:1 127.0.0.1:1");
}

TASK_TEST(a_full_list_keeps_a_place_for_the_other_family) {
    CHECK_STR(found_for("abcd6e.test:1", 3, 0), "127.0.0.1:1 127.0.0.2:1 [::1]:1");
}

TASK_TEST(a_failure_names_the_endpoint_and_says_whether_to_retry) {
    CHECK_EQ(look_up((void *)"nowhere.invalid:80"), -ENOENT);
    CHECK_CONTAINS(brood_error_message(-ENOENT), "look up nowhere.invalid:80: Name or service");
    CHECK_EQ(look_up((void *)":no-such-service"), -ENOENT);
    CHECK_EQ(look_up((void *)"later.test:80"), -EAGAIN);
    CHECK_CONTAINS(found_for("127.0.0.1:1", 8, AF_INET6), "no address of that family");
    CHECK_CONTAINS(found_for(":1", 0, 0), "room");
}

TASK_TEST(a_cancelled_task_looks_nothing_up) {
    const int calls = resolver_calls;
    CHECK_EQ(brood_wait_for(0, look_up, (void *)"a.test:1"), -ETIMEDOUT);
    CHECK_EQ(brood_wait_for(0, look_up, (void *)":1"), -ETIMEDOUT);
    CHECK_EQ(resolver_calls, calls);
}

// Returns with `count` resolver calls stuck, and their callers gone.
static int abandon_lookups(void *count) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 2 * AS_INT(count); i++) SPAWN(&group, look_up, (void *)"hang.test:1");
    while (resolver_hanging < AS_INT(count)) sleep_shielded(BROOD_MS(1));
    brood_group_set_deadline(&group, brood_after(BROOD_MS(1)));
    CHECK_EQ(brood_group_join(&group, 0), -ETIMEDOUT);
    return 0;
}

TASK_TEST(stuck_lookups_obey_deadlines_and_leave_the_pool_free, .config.blocking_threads = 2) {
    abandon_lookups(AS_ARG(2));
    CHECK_EQ(brood_to_thread(task_return, AS_ARG(7)), 7);
    const int fd = brood_open(test_path("file"), O_WRONLY | O_CREAT, 0600);
    CHECK_EQ(brood_write(fd, "x", 1), 1);
    CHECK_OK(brood_close(fd));
    CHECK_EQ(resolver_hanging, 2);
    resolver_release();
    CHECK_EQ(look_up((void *)"a.test:1"), 1);
}

THREAD_TEST(a_stuck_lookup_does_not_hold_up_the_runtimes_end) {
    CHECK_OK(brood_run(test_config(), abandon_lookups, AS_ARG(1)));
    CHECK_GE(resolver_hanging, 1);
    resolver_release();
}
