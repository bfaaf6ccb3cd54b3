// The epoll driver's guess that a short receive has emptied a socket. A wrong guess loses nothing,
// since the audit repeats the edge, so it shows only as a wait.
#include "fixtures.h"

#include <poll.h>

static void let_the_worker_collect_edges(void) {
    for (const uint64_t sleeps = current_stats().sleeps; current_stats().sleeps == sleeps;)
        CHECK_OK(brood_sleep(BROOD_US(300)));
}

TASK_TEST(end_that_shares_an_edge_with_the_last_bytes_takes_no_wait, .workers = 1,
          .config.driver = BROOD_DRIVER_EPOLL) {
    const struct channel channel = open_channel(TCP_SOCKET);
    char bytes[16];
    while (current_stats().submissions < 8) // enough waits for the registration to be trusted
        CHECK_EQ(BRIEFLY(brood_recv(channel.near, bytes, sizeof bytes, 0)), -ETIMEDOUT);
    CHECK_EQ(write(channel.far, "abc", 3), 3);
    CHECK_OK(shutdown(channel.far, SHUT_WR));
    CHECK_EQ(poll(&(struct pollfd){channel.near, POLLRDHUP, 0}, 1, -1), 1);
    let_the_worker_collect_edges();

    const uint64_t waits = current_stats().submissions;
    CHECK_EQ(brood_recv(channel.near, bytes, sizeof bytes, 0), 3);
    CHECK_EQ(brood_recv(channel.near, bytes, sizeof bytes, 0), 0);
    CHECK_EQ(current_stats().submissions, waits);
    close_channel(channel);
}
