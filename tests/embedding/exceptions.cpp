// C++ exceptions inside tasks. The C++ runtime keeps the exceptions in flight per thread, so each
// of these would see another task's if a switch did not carry them along.
#include "support.h"

#include <exception>
#include <stdexcept>
#include <string>

// C++17 has no designated initializers, so options that are left out draw this warning.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace {

void run_four_on_one_worker(brood_fn fn) {
    brood_group_options options{};
    options.same_worker = true;
    std::string names[] = {"first", "second", "third", "fourth"};
    brood_group group;
    brood_group_open(&group, &options);
    for (std::string &name : names) REQUIRE_OK(brood_spawn(&group, fn, &name));
    CHECK_OK(brood_group_join(&group, 0));
}

void expect_rethrow(const std::string &name) {
    try {
        throw;
    } catch (const std::runtime_error &error) {
        CHECK_STR(error.what(), name.c_str());
    }
}

int block_inside_a_handler(void *arg) {
    const std::string &name = *static_cast<const std::string *>(arg);
    CHECK(!std::current_exception());
    try {
        throw std::runtime_error(name);
    } catch (const std::exception &error) {
        CHECK_OK(brood_sleep(BROOD_US(100) * static_cast<brood_time>(name.size())));
        expect_rethrow(name);
        CHECK_OK(brood_yield());
        CHECK_STR(error.what(), name.c_str());
    }
    CHECK(!std::current_exception());
    return 0;
}

struct BlocksInDestructor {
    ~BlocksInDestructor() {
        CHECK_OK(brood_sleep(BROOD_US(100)));
        CHECK_EQ(std::uncaught_exceptions(), 1);
    }
};

int block_while_unwinding(void *arg) {
    CHECK_EQ(std::uncaught_exceptions(), 0);
    try {
        const BlocksInDestructor blocks;
        throw std::runtime_error(*static_cast<const std::string *>(arg));
    } catch (...) {
        expect_rethrow(*static_cast<const std::string *>(arg));
    }
    return 0;
}

int move_inside_a_handler(void * /*unused*/) {
    try {
        throw std::runtime_error("carried");
    } catch (...) {
        for (unsigned i = 1; i <= brood_worker_count(); i++) {
            CHECK_OK(brood_move(i % brood_worker_count()));
            expect_rethrow("carried");
        }
    }
    return 0;
}

int wait_and_note_the_end(void *ended) {
    const int result = brood_sleep(BROOD_FOREVER);
    *static_cast<bool *>(ended) = true;
    return result;
}

int throw_out_of_the_task(void * /*unused*/) {
    throw std::runtime_error("nobody catches this");
}

void spawn_thrower() {
    brood_spawn_options options{};
    options.name = "culprit";
    brood_group group;
    brood_group_open(&group, nullptr);
    REQUIRE_OK(brood_spawn_with(&group, throw_out_of_the_task, nullptr, &options));
    CHECK_OK(brood_group_join(&group, 0));
}

} // namespace

TASK_TEST(tasks_may_block_inside_handlers) {
    run_four_on_one_worker(block_inside_a_handler);
}

TASK_TEST(tasks_may_block_while_unwinding) {
    run_four_on_one_worker(block_while_unwinding);
}

TASK_TEST(children_do_not_see_the_exception_their_parent_is_handling) {
    try {
        throw std::runtime_error("parent");
    } catch (...) {
        run_four_on_one_worker(block_inside_a_handler);
        expect_rethrow("parent");
    }
}

TASK_TEST(exception_moves_with_its_task) {
    brood_group group;
    brood_group_open(&group, nullptr);
    for (int i = 0; i < 4; i++) REQUIRE_OK(brood_spawn(&group, move_inside_a_handler, nullptr));
    CHECK_OK(brood_group_join(&group, 0));
}

THREAD_TEST(runtime_may_run_inside_the_hosts_handler) {
    try {
        throw std::runtime_error("host");
    } catch (...) {
        std::string name = "guest";
        CHECK_OK(brood_run(test_config(), block_inside_a_handler, &name));
        expect_rethrow("host");
    }
}

TASK_TEST(exception_closes_auto_scopes_and_groups_on_its_way) {
    bool ended = false;
    try {
        BROOD_AUTO_SCOPE(scope, BROOD_SEC(1000));
        BROOD_AUTO_GROUP(group, nullptr);
        REQUIRE_OK(brood_spawn(&group, wait_and_note_the_end, &ended));
        throw std::runtime_error("early");
    } catch (...) {
        expect_rethrow("early");
    }
    CHECK(ended);
    CHECK_EQ(brood_deadline(), BROOD_FOREVER);
}

TASK_TEST(exception_that_escapes_a_task_stops_the_process, .aborts_with = "culprit") {
    try {
        spawn_thrower();
    } catch (...) {
        test_check(false, "the exception stays in the child", TEST_PLACE);
    }
}
