/// @file
/// Tasks with structured concurrency, on every core, over io_uring.
///
/// This header includes all the others but brood/tls.h. Build with
/// `pkg-config --cflags --libs brood`, and read brood-base.h(3) for the rules that all calls share.
///
/// Start from brood_run(). Tasks are made by brood_spawn() and owned by a group, from
/// brood_group_open() to brood_group_join(). Deadlines come from brood_scope_enter() and
/// BROOD_WITHIN(). For a stream of items there is brood_batch_run(), and for a server
/// brood_listen_and_serve(). `apropos brood` lists the rest.
#pragma once
#include <brood/base.h>
#include <brood/batch.h>
#include <brood/blocking.h>
#include <brood/calls.h>
#include <brood/clock.h>
#include <brood/dump.h>
#include <brood/errors.h>
#include <brood/file.h>
#include <brood/group.h>
#include <brood/memory.h>
#include <brood/net.h>
#include <brood/poll.h>
#include <brood/process.h>
#include <brood/queue.h>
#include <brood/runtime.h>
#include <brood/scope.h>
#include <brood/serve.h>
#include <brood/signal.h>
#include <brood/simulation.h>
#include <brood/socket.h>
#include <brood/stats.h>
#include <brood/stream.h>
#include <brood/sync.h>
#include <brood/task.h>
#include <brood/ticker.h>
#include <brood/token.h>
