/// @file
/// Brood: tasks with structured concurrency, on every core, over io_uring.
#pragma once
#include <brood/base.h>
#include <brood/clock.h>
#include <brood/errors.h>
#include <brood/group.h>
#include <brood/memory.h>
#include <brood/net.h>
#include <brood/queue.h>
#include <brood/runtime.h>
#include <brood/scope.h>
#include <brood/serve.h>
#include <brood/signal.h>
#include <brood/stats.h>
#include <brood/sync.h>
#include <brood/task.h>
#include <brood/token.h>
