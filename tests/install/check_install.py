"""Uses Brood as a user would: from the release archive, installed, and as a Meson subproject.

The archive and the subproject come from git, so this tests the last commit.

Usage: check_install.py [unittest arguments]
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]

scratch = tempfile.TemporaryDirectory(prefix="brood-install-")
WORK = Path(scratch.name)
PREFIX = WORK / "prefix"
LIB = PREFIX / "lib"
HEADERS = PREFIX / "include" / "brood"
INSTALLED = {"PKG_CONFIG_PATH": str(LIB / "pkgconfig"), "LD_LIBRARY_PATH": str(LIB)}
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wundef", "-Werror"]
C11 = ["cc", "-xc", "-std=c11"]
CPP17 = ["c++", "-xc++", "-std=c++17"]


def run(*command, env=None, **options):
    """Returns a command's output, and fails the test with it if the command fails."""
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, env=os.environ | (env or {}), timeout=600, **options)
    if done.returncode != 0:
        raise AssertionError(f"{command} exited {done.returncode}:\n{done.stdout}")
    return done.stdout


def pkg_config(*arguments):
    return run("pkg-config", *arguments, env=INSTALLED).split()


def compile_text(compiler, text, *flags):
    return run(*compiler, "-c", "-o", os.devnull, *pkg_config("--cflags", "brood"), *flags, "-",
               input=text)


def needed_by(path):
    return set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", path)))


def exported_by(library):
    rows = [line.split() for line in run("nm", "-D", "--defined-only", library).splitlines()]
    return {name.partition("@")[0] for _, kind, name in rows if kind != "A"}


def declared_in(headers):
    text = "".join(header.read_text() for header in headers)
    return set(re.findall(r"^BROOD_API[^;(]*?(\w+)\(", text, re.MULTILINE))


def copy_of_consumer(name):
    return Path(shutil.copytree(HERE, WORK / name))


def setUpModule():
    """Makes the release archive, and installs from that."""
    unittest.addModuleCleanup(scratch.cleanup)
    run("git", "clone", "--quiet", SOURCE, WORK / "clone")
    run("meson", "setup", WORK / "dist", WORK / "clone")
    run("meson", "dist", "-C", WORK / "dist", "--no-tests")
    [archive] = (WORK / "dist" / "meson-dist").glob("brood-*.tar.xz")
    run("tar", "-xf", archive, "-C", WORK)
    unpacked = WORK / archive.name.removesuffix(".tar.xz")
    options = [f"--prefix={PREFIX}", "--libdir=lib", "-Dtests=disabled", "-Dman=enabled"]
    run("meson", "setup", *options, "-Dtls=enabled", WORK / "build", unpacked)
    run("meson", "install", "-C", WORK / "build")
    shutil.rmtree(WORK / "build")


class Consumers(unittest.TestCase):
    def check_program(self, program, shared, env=None):
        [version] = pkg_config("--modversion", "brood")
        self.assertEqual(run(program, env=env), f"Brood {version}: 25\n")
        self.assertEqual("libbrood.so.0" in needed_by(program), shared)

    def test_pkg_config_shared(self):
        flags = pkg_config("--cflags", "--libs", "brood")
        self.assertIn("-fstack-clash-protection", flags)
        run("cc", HERE / "consumer.c", "-o", WORK / "shared", *flags)
        self.check_program(WORK / "shared", shared=True, env=INSTALLED)

    def test_pkg_config_static(self):
        flags = pkg_config("--static", "--cflags", "--libs", "brood")
        run("cc", "-static", HERE / "consumer.c", "-o", WORK / "static", *flags)
        self.check_program(WORK / "static", shared=False)

    def test_pkg_config_tls(self):
        flags = pkg_config("--cflags", "--libs", "brood-tls")
        run("cc", HERE / "tls_consumer.c", "-o", WORK / "tls", *flags)
        self.assertEqual(run(WORK / "tls", env=INSTALLED), "")

    def test_cmake_with_a_moved_prefix(self):
        project, moved = copy_of_consumer("cmake"), WORK / "moved"
        PREFIX.rename(moved)
        try:
            run("cmake", "-GNinja", "-S", project, "-B", project, f"-DCMAKE_PREFIX_PATH={moved}")
            run("cmake", "--build", project)
        finally:
            moved.rename(PREFIX)
        self.check_program(project / "shared", shared=True, env=INSTALLED)
        self.check_program(project / "static", shared=False)
        self.assertEqual(run(project / "tls", env=INSTALLED), "")

    def test_meson_subproject_builds_only_the_library(self):
        project = copy_of_consumer("meson")
        build = project / "build"
        (project / "subprojects").mkdir()
        wrap = f"[wrap-git]\nurl = {(WORK / 'clone').as_uri()}\nrevision = head\n"
        (project / "subprojects" / "brood.wrap").write_text(wrap + "[provide]\ndependency_names = brood\n")
        run("meson", "setup", "--wrap-mode=forcefallback", build, project)
        run("ninja", "-C", build)
        self.check_program(build / "shared", shared=True)
        self.check_program(build / "static", shared=False)
        targets = json.loads(run("meson", "introspect", "--targets", build))
        self.assertEqual({target["name"] for target in targets if target["subproject"]}, {"brood"})


class Installed(unittest.TestCase):
    def test_brood_sum_runs_without_a_library_path(self):
        path = HEADERS / "base.h"
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        self.assertEqual(run(PREFIX / "bin" / "brood-sum", path), f"{digest}  {path}\n")

    def test_libraries_export_exactly_what_the_headers_declare(self):
        tls = declared_in([HEADERS / "tls.h"])
        self.assertEqual(exported_by(LIB / "libbrood.so"), declared_in(HEADERS.iterdir()) - tls)
        self.assertEqual(exported_by(LIB / "libbrood-tls.so"), tls)

    def test_static_libraries_keep_to_the_prefix(self):
        symbols = run("nm", "--extern-only", "--defined-only", "-j", *LIB.glob("*.a")).split()
        self.assertIn("brood_run", symbols)
        self.assertEqual([s for s in symbols if not re.match(r"brood_|DW\.ref\.|.*:$", s)], [])

    def test_core_needs_only_libc_and_liburing(self):
        needed = {name for name in needed_by(LIB / "libbrood.so") if not name.startswith("ld-linux")}
        self.assertEqual(needed, {"libc.so.6", "liburing.so.2"})

    def test_library_is_bound_at_load_and_keeps_stacks_unexecutable(self):
        description = run("readelf", "--wide", "--dynamic", "--segments", LIB / "libbrood.so")
        self.assertRegex(description, r"Flags: NOW NODELETE")
        self.assertRegex(description, r"GNU_STACK.* RW ")

    def test_each_header_compiles_alone(self):
        for header in HEADERS.iterdir():
            for compiler in [C11, CPP17]:
                with self.subTest(header=header.name, compiler=compiler):
                    compile_text(compiler, f"#include <brood/{header.name}>\n", *STRICT)

    def test_ignored_results_warn(self):
        calls = ["mutex_lock(0)", "spawn(0, 0, 0)", "queue_put(0, 0)", "queue_get(0, 0)",
                 "group_join(0, 0)", "scope_exit(0, 0)"]
        body = "".join(f"brood_{call};\n" for call in calls)
        for compiler in [C11, CPP17]:
            said = compile_text(compiler, f"#include <brood/brood.h>\nvoid f(void) {{\n{body}}}\n")
            self.assertEqual(said.count("[-Wunused-result]"), len(calls), said)

    def test_every_function_has_a_man_page_with_a_summary(self):
        functions = declared_in(HEADERS.iterdir())
        self.assertIn("brood_run", functions)
        for name in functions:
            with self.subTest(name):
                page = (PREFIX / "share" / "man" / "man3" / f"{name}.3").read_text()
                self.assertRegex(page, rf"\.SH NAME\n{name} \\- \S")

    def test_macros_and_types_lead_to_a_man_page_that_explains_them(self):
        manual = PREFIX / "share" / "man"
        for name in ["BROOD_WITHIN", "brood_policy", "brood_queue", "brood_handler_fn"]:
            with self.subTest(name):
                request, target = (manual / "man3" / f"{name}.3").read_text().split()
                self.assertEqual(request, ".so")
                self.assertIn(name, (manual / target).read_text())
        self.assertIn("brood_run", (manual / "man3" / "brood.3").read_text())


class Documentation(unittest.TestCase):
    def test_code_blocks_compile(self):
        compilers = {"c": ["cc", "-xc", "-std=gnu11"], "cpp": CPP17}
        # A block may define a static function for the reader to call.
        flags = ["-Wall", "-Wextra", "-Werror", "-Wno-unused-function", "-Wno-unused-parameter"]
        blocks = 0
        for page in [*SOURCE.glob("*.md"), *(SOURCE / "docs").rglob("*.md")]:
            text = page.read_text()
            for block in re.finditer(r"^ *```(c|cpp)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL):
                blocks += 1
                line = text.count("\n", 0, block.start(2)) + 1
                with self.subTest(page=page.name, line=line):
                    compile_text(compilers[block[1]], f'#line {line} "{page}"\n{block[2]}', *flags)
        self.assertGreater(blocks, 0)

    def test_links_lead_to_files(self):
        for page in [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md"), *SOURCE.glob("bench/*.md")]:
            prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
            for target in re.findall(r"\]\((?!\w+:)([^)#]+)", prose):
                with self.subTest(page=page.name, target=target):
                    self.assertTrue((page.parent / target).exists())


if __name__ == "__main__":
    unittest.main(verbosity=2)
