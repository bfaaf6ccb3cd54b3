"""Runs generated programs on Brood's simulator and on Trio, and compares every step's result,
failures and virtual end time. README.md lists the differences that are intended."""

import json
import os
import subprocess
import types

import e2e
import trio
import trio.testing


class Failure(Exception):
    pass


def failures_in(error):
    if isinstance(error, Failure):
        return [error.args[0]]
    if isinstance(error, trio.Cancelled):
        return []
    if not hasattr(error, "exceptions"):
        raise error
    return sorted(step for part in error.exceptions for step in failures_in(part))


class Frame:
    """A cancel scope, which remembers whether its cancel came before its deadline."""

    def __init__(self, scope):
        self.scope = scope
        self.cancelled_first = False

    def cancel(self):
        self.cancelled_first |= not self.scope.cancel_called
        self.scope.cancel()

    def timed_out(self):
        return self.scope.cancelled_caught and not self.cancelled_first


class Interpreter:
    """The Trio twin of run.c. One second of Trio's clock stands for a millisecond."""

    def __init__(self):
        self.outcomes = {}
        self.queues = [trio.open_memory_channel(capacity) for capacity in (1, 2)]

    async def run(self, step, frames):
        result = "ok"
        try:
            await getattr(self, "run_" + step.kind, self.run_leaf)(step, frames)
        except BaseException as error:
            result = failures_in(error) or "cancelled"
            raise
        finally:
            self.outcomes[step.id] = [round(trio.current_time()), result]

    async def run_leaf(self, step, frames):
        await trio.sleep(step.delay)
        target = frames[max(0, len(frames) - 1 - step.choice)]
        sender, receiver = self.queues[step.choice % 2]
        if step.kind == "fail":
            raise Failure(step.id)
        if step.kind == "cancel":
            target.cancel()
        elif step.kind == "move_deadline":
            target.scope.deadline = trio.current_time() + step.timeout
        elif step.kind in ("put", "get"):
            with trio.move_on_after(step.timeout):
                await (sender.send(step.id) if step.kind == "put" else receiver.receive())
        await trio.sleep(step.rest)

    async def run_sequence(self, step, frames):
        for part in step.body:
            await self.run(part, frames)

    async def run_scope(self, step, frames):
        with trio.move_on_after(step.timeout) as scope:
            scope.shield = step.kind == "shield"
            frame = Frame(scope)
            await self.run(step.body[0], frames + [frame])
        if step.strict and frame.timed_out():
            raise Failure(step.id)

    run_shield = run_scope

    async def run_group(self, step, frames):
        async with trio.open_nursery() as nursery:
            frame = Frame(nursery.cancel_scope)
            for part in step.body[:-1]:
                nursery.start_soon(self.run, part, frames + [frame])
            await self.run(step.body[-1], frames + [frame])

    async def run_try(self, step, frames):
        try:
            await self.run(step.body[0], frames)
        except BaseException as error:
            if not failures_in(error):
                raise

    async def run_finally(self, step, frames):
        try:
            await self.run(step.body[0], frames)
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(step.delay)
            if step.strict:
                raise Failure(step.id)


def outcomes_on_trio(root):
    interpreter = Interpreter()
    swallowing = types.SimpleNamespace(body=[root])
    clock = trio.testing.MockClock(autojump_threshold=0)
    trio.run(interpreter.run_try, swallowing, [], clock=clock)
    return interpreter.outcomes


def outcomes_on_brood(step):
    outcomes = {step.id: step.outcome} if step.outcome else {}
    for part in step.body:
        outcomes.update(outcomes_on_brood(part))
    return outcomes


class AgainstTrio(e2e.TestCase):
    maxDiff = None

    def test_results_failures_and_times_agree(self):
        first = int(os.environ.get("MODEL_FIRST_SEED", 1))
        count = int(os.environ.get("MODEL_SEEDS", 300))
        trace = [e2e.BUILD_DIR / "tests" / "model" / "model-trace", str(first), str(count)]
        lines = subprocess.run(trace, stdout=subprocess.PIPE, check=True).stdout.splitlines()
        self.assertEqual(len(lines), count)
        for seed, line in enumerate(lines, first):
            root = json.loads(line, object_hook=lambda fields: types.SimpleNamespace(**fields))
            self.assertEqual(outcomes_on_brood(root), outcomes_on_trio(root), f"seed {seed}")


e2e.main()
