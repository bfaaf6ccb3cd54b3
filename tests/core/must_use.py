"""Rule 19: ignoring a result that must not be ignored is a warning at compile time."""

import os
import shlex
import subprocess

import e2e

CALLS = [
    "brood_mutex_lock(0)",
    "brood_spawn(0, 0, 0)",
    "brood_spawn_with(0, 0, 0, 0)",
    "brood_queue_put(0, 0)",
    "brood_queue_get(0, 0)",
    "brood_queue_join(0)",
    "brood_group_join(0, 0)",
    "brood_scope_exit(0, 0)",
]


class MustUse(e2e.TestCase):
    def test_each_ignored_result_is_a_warning(self):
        source = "#include <brood/brood.h>\nvoid ignore(void) {\n" + ";\n".join(CALLS) + ";}\n"
        compiler = subprocess.run(
            [*shlex.split(os.environ["CC"]), "-I", e2e.SOURCE_DIR / "include", "-xc", "-S", "-o-", "-"],
            input=source,
            capture_output=True,
            text=True,
            check=True,
        )
        warnings = [line for line in compiler.stderr.splitlines() if "unused-result" in line]
        self.assertEqual(len(warnings), len(CALLS), compiler.stderr)


e2e.main()
