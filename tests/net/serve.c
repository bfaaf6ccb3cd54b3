// The serve helper while it runs.
#include "server.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static brood_stats counters(void) {
    brood_stats stats;
    REQUIRE_OK(brood_runtime_stats(brood_runtime_current(), BROOD_ALL_WORKERS, &stats));
    return stats;
}

// In these two, a worker that the system is slow to run may have its connections stolen.

TASK_TEST(connections_are_spread_evenly_over_the_workers) {
    enum { EACH = 8, OTHER_TASKS = 3 };
    struct server server = {0};
    server_start(&server);
    int clients[8 * EACH];
    int served[8] = {0};
    const unsigned count = EACH * brood_worker_count();
    for (unsigned i = 0; i < count; i++) {
        clients[i] = dial(server.listener.endpoint);
        const int worker = ask(clients[i], ASK_WORKER) - '0';
        REQUIRE(worker >= 0 && worker < 8);
        served[worker]++;
    }
    for (unsigned i = 0; i < brood_worker_count(); i++)
        CHECK_GE(served[i] + counters().steals, EACH - OTHER_TASKS);
    for (unsigned i = 0; i < count; i++) CHECK_OK(brood_close(clients[i]));
    server_stop(&server);
}

TASK_TEST(a_loaded_worker_is_passed_over, .min_workers = 2) {
    struct server server = {0};
    server_start(&server);
    brood_group load;
    brood_group_open(&load, NULL);
    for (int i = 0; i < 50; i++) SPAWN_ON(0, &load, task_wait_forever, NULL);
    settle();
    for (int i = 0; i < 10; i++) {
        const uint64_t steals = counters().steals;
        const int client = dial(server.listener.endpoint);
        CHECK(ask(client, ASK_WORKER) >= '1' || counters().steals > steals);
        CHECK_OK(brood_close(client));
    }
    brood_group_cancel(&load);
    CHECK_OK(brood_group_join(&load, 0));
    server_stop(&server);
}

TASK_TEST(a_client_beyond_the_cap_waits_for_room) {
    struct server server = {.options.max_connections = 2};
    server_start(&server);
    const int first = served_client(&server);
    const int second = served_client(&server);
    const int third = dial(server.listener.endpoint);
    sleep_shielded(BROOD_MS(20));
    CHECK_EQ(server.started, 2);
    CHECK_OK(brood_close(first));
    CHECK_GE(ask(third, ASK_WORKER), '0');
    server_stop(&server);
    CHECK_OK(brood_close(second) | brood_close(third));
}

static void fail_one_of_two(struct server *server) {
    server_start(server);
    const int bystander = served_client(server);
    const int failing = served_client(server);
    CHECK_EQ(ask(failing, FAIL), 0);
    CHECK_GE(ask(bystander, ASK_WORKER), '0');
    CHECK_OK(brood_close(served_client(server)));
    server_stop(server);
    CHECK_OK(brood_close(bystander) | brood_close(failing));
}

TASK_TEST(a_handlers_failure_is_logged_and_ends_only_its_connection) {
    fail_one_of_two(&(struct server){0});
    CHECK_EQ(test_logged("told to fail"), 1);
    CHECK_EQ(test_logged("client 127.0.0.1:"), 1);
}

static atomic_int failures;

static void count_failure(void *server, const brood_error *errors) {
    CHECK(((struct server *)server)->options.on_failure == count_failure);
    CHECK_CONTAINS(errors->message, "told to fail");
    failures++;
}

TASK_TEST(failures_go_to_the_callback_instead_of_the_log) {
    failures = 0;
    fail_one_of_two(&(struct server){.options.on_failure = count_failure});
    CHECK_EQ(failures, 1);
    CHECK_EQ(test_logged(""), 0);
}

static int wait_briefly(brood_connection *connection) {
    char byte;
    const int result = brood_connection_recv_idle(connection, &byte, 1, BROOD_MS(1));
    CHECK_EQ(result, -ETIMEDOUT);
    return result;
}

TASK_TEST(a_silent_client_is_dropped_without_a_log_line) {
    struct server server = {.handler = wait_briefly};
    server_start(&server);
    const int client = dial(server.listener.endpoint);
    CHECK_EQ(next_byte(client), 0);
    server_stop(&server);
    CHECK_EQ(test_logged(""), 0);
    CHECK_OK(brood_close(client));
}

TASK_TEST(a_handler_can_keep_its_socket) {
    struct server server = {0};
    server_start(&server);
    const int client = served_client(&server);
    CHECK_EQ(ask(client, KEEP), KEEP);
    server_stop(&server);
    check_carries(server.kept, client);
    CHECK_OK(brood_close(client) | brood_close(server.kept));
}

static void check_backs_off_and_resumes(unsigned max_connections) {
    struct server server = {.options.max_connections = max_connections};
    const int client = brood_socket(AF_INET, SOCK_STREAM, 0);
    test_set_limit(RLIMIT_NOFILE, 128);
    server_start(&server);
    const int bystander = served_client(&server);
    int spares[128];
    int count = 0;
    while ((spares[count] = dup(client)) >= 0) count++;

    const brood_address *const address = &server.listener.address;
    REQUIRE_OK(brood_connect(client, &address->any, address->length));
    while (test_logged("will keep trying") == 0) sleep_shielded(BROOD_MS(1));
    const uint64_t submissions = counters().submissions;
    sleep_shielded(BROOD_MS(30));
    CHECK_LE(counters().submissions - submissions, 50);
    CHECK_GE(ask(bystander, ASK_WORKER), '0');
    CHECK_EQ(server.started, 1);

    while (count > 0) close(spares[--count]);
    CHECK_GE(ask(client, ASK_WORKER), '0');
    CHECK_EQ(test_logged("will keep trying"), 1);
    server_stop(&server);
    CHECK_OK(brood_close(client) | brood_close(bystander));
}

TASK_TEST(with_no_descriptor_left_it_backs_off_and_resumes, .isolated = true) {
    check_backs_off_and_resumes(0);
}

TASK_TEST(a_capped_server_backs_off_and_resumes_too, .isolated = true) {
    check_backs_off_and_resumes(2);
}

static atomic_bool out_of_memory;

static void *allocate_unless_out(void *context, size_t size) {
    (void)context;
    return out_of_memory ? NULL : malloc(size);
}

static void release(void *context, void *block, size_t size) {
    (void)context, (void)size;
    free(block);
}

static void install_allocator(void) {
    brood_set_allocator(&(brood_allocator){.allocate = allocate_unless_out, .release = release});
}

TASK_TEST(with_no_memory_left_a_client_waits_and_is_not_dropped, .isolated = true,
          .prepare = install_allocator) {
    struct server server = {0};
    server_start(&server);
    const int bystander = served_client(&server);
    out_of_memory = true;
    const int client = brood_dial_addresses(&server.listener.address, 1, NULL);
    while (test_logged("will keep trying") == 0) sleep_shielded(BROOD_MS(1));
    out_of_memory = false;
    CHECK_GE(ask(client, ASK_WORKER), '0');
    server_stop(&server);
    CHECK_OK(brood_close(client) | brood_close(bystander));
}

TASK_TEST(the_largest_cap_is_no_obstacle) {
    struct server server = {.options.max_connections = ~0U};
    server_start(&server);
    for (int i = 0; i < 3; i++) CHECK_OK(brood_close(served_client(&server)));
    server_stop(&server);
}

TASK_TEST(what_is_not_a_listener_is_refused) {
    const int datagrams = listen_on(":0", &(brood_listen_options){.type = SOCK_DGRAM}).fd;
    const int unbound = brood_socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(brood_serve(datagrams, wait_briefly, NULL), -EOPNOTSUPP);
    CHECK_EQ(brood_serve(unbound, wait_briefly, NULL), -EINVAL);
    CHECK_EQ(brood_serve(-1, wait_briefly, NULL), -EBADF);
    CHECK_CONTAINS(brood_error_message(-EBADF), "descriptor -1");
    CHECK_EQ(brood_listen_and_serve("nonsense", wait_briefly, NULL), -EINVAL);
    CHECK_OK(brood_close(datagrams) | brood_close(unbound));
}
