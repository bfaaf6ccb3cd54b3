"""gdb commands for Brood's tasks, in a live process or a core file. See `help brood`.

They only read memory, and need the library's debug information.
"""

import collections
import contextlib
import itertools
import json
import os
import re
import struct

import gdb
import gdb.unwinder

Task = collections.namedtuple("Task", "address value worker name function state")


def container_of(pointer, type_name, member):
    outer = gdb.lookup_type(type_name)
    return gdb.Value(int(pointer) - outer[member].bitpos // 8).cast(outer.pointer())


def members(link, type_name, member):
    """Yields the items of a list from core/list.h, even one that a crash has tied in a loop."""
    seen = set()
    while link and int(link) not in seen:
        seen.add(int(link))
        yield container_of(link, type_name, member)
        link = link["next"]


def constant(name):
    return int(gdb.lookup_static_symbol(name).value())


def runtimes():
    symbol = gdb.lookup_global_symbol("brood__runtimes")
    if symbol is None:
        raise gdb.GdbError("Brood is not loaded, or has no debug information.")
    return list(members(symbol.value(), "struct brood_runtime", "listing"))


def workers(runtime):
    return [runtime["workers"] + index for index in range(int(runtime["config"]["workers"]))]


def function_name(pointer):
    symbol = re.search(r"<(.*)>$", pointer.format_string(symbols=True))
    return symbol[1] if symbol else f"{int(pointer):#x}"


def describe(task):
    worker, order = task["worker"], task["order"]
    if worker["current"] == task:
        state = "running"
    elif int(task["state"]) in (constant("TASK_PARKED"), constant("TASK_PARKED_RECORDED")):
        state = "waiting on " + task["waiting_for"].string()
    else:
        state = "ready"
    if task["scope"]["cancelled"]:
        state += "; cancelled"
    name = order["name"].string("utf-8", "replace") if order else ""
    function = function_name((order or task)["job"]["fn"])
    return Task(int(task), task, worker, name, function, state)


def tasks(runtime):
    """Yields the started tasks. Each hangs in its worker's forest of scopes (core/scope.h)."""
    task_root = constant("SCOPE_TASK_ROOT")
    pending = [worker["orphanage"].address for worker in reversed(workers(runtime))]
    pending.append(runtime["group"]["scope"].address)
    seen = set()
    while pending:
        scope = pending.pop()
        if int(scope) in seen:
            continue
        seen.add(int(scope))
        try:
            if int(scope["kind"]) == task_root:
                yield describe(scope["task"])
            pending.extend(members(scope["children"], "struct scope", "sibling"))
        except gdb.MemoryError as error:
            gdb.write(f"Leaving out the tasks under scope {int(scope):#x}: {error}\n", gdb.STDERR)


def all_tasks():
    return itertools.chain.from_iterable(map(tasks, runtimes()))


def headline(task):
    # As JSON, so that a name cannot forge a line or drive the terminal.
    name = json.dumps(task.name) + " " if task.name else ""
    worker = int(task.worker["index"])
    return f"task {task.address:#x} {name}{task.function}() on worker {worker}: {task.state}"


FrameId = collections.namedtuple("FrameId", "sp pc")


class Graft(gdb.unwinder.Unwinder):
    """Makes a suspended task the caller of the selected thread's innermost frame.

    That shows its stack without writing a register, which a core file would not allow.
    """

    def __init__(self):
        super().__init__("brood")
        self.context = None
        self.level = None  # of the frame that it is grafted on; inlined calls come before

    def __call__(self, frame):
        if self.context is None or self.level not in (None, frame.level()):
            return None
        self.level = frame.level()
        stack, base, resume_at = self.context
        word = gdb.lookup_type("unsigned long")
        # gdb expects a callee's frame to lie below its caller's.
        info = frame.create_unwind_info(
            FrameId(gdb.Value(stack - 16).cast(word), frame.read_register("pc"))
        )
        arm = frame.architecture().name().startswith("aarch64")
        names = ("sp", "x29", "pc") if arm else ("rsp", "rbp", "rip")
        for name, value in zip(names, (stack, base, resume_at)):
            info.add_saved_register(name, gdb.Value(value).cast(word))
        return info

    def set(self, context):
        self.context, self.level = context, None
        gdb.invalidate_cached_frames()


graft = Graft()
gdb.unwinder.register_unwinder(None, graft, replace=True)


def thread_of(worker):
    # One thread runs all the workers of a simulation.
    thread_id = int(worker["thread_id"]) or int(worker["runtime"]["workers"]["thread_id"])
    for thread in gdb.selected_inferior().threads():
        if thread.ptid[1] == thread_id:
            return thread
    raise gdb.GdbError(f"The task is running on thread {thread_id}, which gdb does not know.")


def is_running(task):
    return task.worker["current"] == task.value


@contextlib.contextmanager
def stack_of(task):
    """Makes the task's frames the outermost of the selected thread's, and gives their number."""
    thread, selected = gdb.selected_thread(), gdb.selected_frame()
    try:
        if is_running(task):
            thread_of(task.worker).switch()
        else:
            fields = ("stack_pointer", "frame_pointer", "resume_at")
            graft.set([int(task.value["context"][field]) for field in fields])
        frames = [gdb.newest_frame()]
        while frames[-1].older():
            frames.append(frames[-1].older())
        if not is_running(task):  # leave out the thread's frames, and the inlined switch
            own = frames[graft.level + 1 :]
            frames = list(itertools.dropwhile(lambda at: at.type() == gdb.INLINE_FRAME, own))
        yield len(frames)
    except gdb.error as error:
        raise gdb.GdbError(str(error)) from error
    finally:
        graft.set(None)
        thread.switch()
        selected.select()


def matching(wanted):
    found = [
        task
        for task in all_tasks()
        if wanted in ("all", f"{task.address:#x}", task.name, task.function)
    ]
    if not found:
        raise gdb.GdbError(f"No task has the address, name or function {wanted}.")
    return found


class Brood(gdb.Command):
    """Look at Brood's tasks."""

    def __init__(self):
        super().__init__("brood", gdb.COMMAND_STACK, prefix=True)


class Tasks(gdb.Command):
    """List each runtime's started tasks.
Usage: brood tasks"""

    def __init__(self):
        super().__init__("brood tasks", gdb.COMMAND_STACK)

    def invoke(self, argument, from_tty):
        found = runtimes()
        if not found:
            print("No runtime is running.")
        for runtime in found:
            print(f"runtime {int(runtime):#x}:")
            for task in tasks(runtime):
                print(headline(task))


class Backtrace(gdb.Command):
    """Show tasks' backtraces.
Usage: brood backtrace TASK [OPTION]...
TASK is an address from "brood tasks", a name, a function's name, or "all".
The options are those of "backtrace", such as -full."""

    def __init__(self):
        super().__init__("brood backtrace", gdb.COMMAND_STACK)

    def invoke(self, argument, from_tty):
        words = gdb.string_to_argv(argument)
        if not words:
            raise gdb.GdbError("Usage: brood backtrace TASK [OPTION]...")
        for task in matching(words[0]):
            print(headline(task))
            with stack_of(task) as depth:
                gdb.execute(" ".join(["backtrace", *words[1:], f"-{depth}"]))


class Frame(gdb.Command):
    """Run a command in one frame of a task, such as "print variable".
Usage: brood frame TASK LEVEL COMMAND
TASK is as for "brood backtrace", and LEVEL is the number that it shows."""

    def __init__(self):
        super().__init__("brood frame", gdb.COMMAND_STACK)

    def invoke(self, argument, from_tty):
        quoted = argument.startswith('"')
        wanted, _, rest = argument[1:].partition('"') if quoted else argument.partition(" ")
        if len(rest.split()) < 2:
            raise gdb.GdbError("Usage: brood frame TASK LEVEL COMMAND")
        for task in matching(wanted):
            with stack_of(task):
                gdb.execute("frame apply level " + rest)


def segments(core):
    """Yields the address, size and file offset of each stretch of memory in a 64-bit core file."""
    table, entry_size, count = struct.unpack("<32xQ14xHH", core.read(58))
    for index in range(count):
        core.seek(table + index * entry_size)
        kind, offset, address, size = struct.unpack("<I4xQQ8xQ", core.read(40))
        if kind == 1:  # PT_LOAD
            yield address, size, offset


class Gcore(gdb.Command):
    """Save a core file that has the tasks' stacks.
Usage: brood gcore FILE
Since Linux 6.13 stacks are separated by guard regions, at which "gcore" gives up."""

    def __init__(self):
        super().__init__("brood gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, path, from_tty):
        if not path:
            raise gdb.GdbError("Usage: brood gcore FILE")
        gdb.execute("gcore " + path)
        with open(os.path.expanduser(path), "r+b") as core:
            stretches = list(segments(core))
            for task in all_tasks():
                saved = task.value["context"]["stack_pointer"]
                start = int(task.value["stack_bottom"] if is_running(task) else saved)
                end = int(task.value + 1)
                for address, size, offset in stretches:
                    if address <= start and end <= address + size:
                        core.seek(offset + start - address)
                        core.write(gdb.selected_inferior().read_memory(start, end - start))
        print("Added the tasks' stacks.")


Brood()
Tasks()
Backtrace()
Frame()
Gcore()
