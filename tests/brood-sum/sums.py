"""brood-sum: what it prints for files, trees and lists of paths."""

import os
import random
import re
import resource
import subprocess

import e2e
from common import Case, line_for


class Sums(Case):
    def test_odd_names_match_sha256sum(self):
        names = self.write_odd_names()
        self.assert_prints(["tree"], self.tool("sha256sum", *names))
        self.assert_prints(["-z", "tree/"], self.tool("sha256sum", "-z", *names))

    def test_sizes_around_every_boundary_match_both_tools(self):
        sizes = [0, 1, 240, 241, 4096, 65535, 65536, 65537, 131072, 2 << 20, (3 << 20) + 5]
        names = sorted(f"tree/{size}" for size in sizes)
        for size in sizes:
            self.write(f"tree/{size}", random.Random(size).randbytes(size))
        self.assert_prints(["tree"], self.tool("sha256sum", *names))
        self.assert_prints(["-a", "xxh128", *names], self.tool("xxhsum", "-H2", *names))

    def test_large_sparse_files_match(self):
        for name, size in ("a", 70 << 20), ("b", 5 << 20), ("c", 3 << 20):
            with open(self.directory / name, "wb") as file:
                file.seek(size)
                file.write(name.encode())
        self.assert_prints(["-a", "xxh128", *"abc"], self.tool("xxhsum", "-H2", *"abc"))

    def test_order_is_that_of_sorted_paths_for_any_job_count(self):
        names = [f"t/{a}{b}" for a in ("a", "a.b", "a0", "B") for b in ("/x", "/y/z", "-f")]
        names += [f"t/wide/{i}/{j}/f" for i in range(20) for j in range(3)]
        lines = {name: self.write(name) for name in names}
        for jobs in [], ["-j1"], ["-j", "3"], ["--jobs=256"]:
            self.assert_prints([*jobs, "t"], b"".join(lines[name] for name in sorted(names)))

    def test_operands_keep_their_order_and_repeats(self):
        a, b = self.write("a"), self.write("d/b")
        self.assert_prints(["d", "a", "d/b", "a"], b + a + b + a)

    def test_walk_skips_links_and_special_files_but_named_links_are_followed(self):
        line = self.write("tree/file", b"text")
        os.symlink("file", self.directory / "tree/link")
        os.symlink("..", self.directory / "tree/loop")
        os.symlink("tree", self.directory / "alias")
        self.fifo("tree/fifo")
        self.assert_prints(["tree"], line)
        expected = line_for(b"text", "tree/link") + line_for(b"text", "alias/file")
        self.assert_prints(["tree/link", "alias"], expected)

    def test_the_file_that_takes_the_results_is_left_out(self):
        expected = self.write("tree/a") + self.write("tree/z")
        results = self.directory / "tree/SUMS"
        with open(results, "wb") as output:
            done = e2e.run("brood-sum", "tree", cwd=self.directory, stdout=output)
        self.assertEqual((done.returncode, results.read_bytes()), (0, expected))

    def test_standard_input(self):
        data = random.Random(1).randbytes(300_000)
        self.assert_prints([], line_for(data, "-"), input=data)
        self.assert_prints(["-a", "xxh128"], self.tool("xxhsum", "-H2", input=data), input=data)
        self.assert_fails(["-", "-"], line_for(data, "-"), "only once", input=data)

    def test_standard_input_is_read_from_where_it_stands(self):
        self.write("file", b"skip this")
        with open(self.directory / "file", "rb", buffering=0) as file:
            file.read(5)
            self.assert_prints(["-"], line_for(b"this", "-"), stdin=file)

    def test_files_that_misstate_their_size_are_read_to_the_end(self):
        names = ["/proc/version", "/proc/filesystems", "/dev/null"]
        self.assert_prints(names, self.tool("sha256sum", *names))

    def test_named_fifo_is_read_until_its_writer_closes(self):
        process = self.begin(self.fifo())
        with open(self.directory / "fifo", "wb") as fifo:
            fifo.write(b"x" * 200_000)
        self.assertEqual(process.communicate(), (line_for(b"x" * 200_000, "fifo"), b""))

    def test_files_from_takes_lists_as_editors_save_them(self):
        expected = self.write("b c") + self.write("d/a")
        for text in b"b c\nd\n", b"b c\r\nd", b"\xef\xbb\xbfb c\r\n\r\n  \r\nd/\r\n\r\n":
            self.write("list", text)
            self.assert_prints(["--files-from", "list"], expected)
            self.assert_prints(["--files-from=-"], expected, input=text)
        self.assert_prints(["--files-from=-"], b"")

    def test_files_from_with_nul_takes_any_name(self):
        names = self.write_odd_names()
        listed = b"\0".join(names) + b"\0"
        expected = self.tool("sha256sum", "-z", *names)
        self.assert_prints(["-z", "--files-from=-"], expected, input=listed)
        self.assert_fails(["--files-from=-"], b"", ":1: ", "use -z", input=b"a\0b\0")

    def test_input_that_is_not_a_list_is_refused(self):
        self.assert_fails(["--files-from=-"], b"", "UTF-16", input="a\r\n".encode("utf-16"))
        for option in ["--files-from=-", "--check"]:
            self.assert_fails([option], b"", "CR alone", input=b"a\rb\r")
        self.assert_fails(["--files-from=-"], b"", "1 MiB", input=b"x" * (2 << 20))
        self.assert_fails(["--files-from=absent"], b"", "absent: No such file")

    def test_directory_too_large_for_one_pass(self):
        names = [f"tree/big/{i * 7919 % 1000:03}{'n' * 200}" for i in range(1000)]
        names = [name + "/inner" if i % 50 == 0 else name for i, name in enumerate(names)]
        lines = {name: self.write(name, b"") for name in names}
        self.assert_prints(["tree"], b"".join(lines[name] for name in sorted(names)))

    def test_deep_tree_past_path_max_under_a_low_descriptor_limit(self):
        self.addCleanup(self.tool, "rm", "-rf", "--", "deep")
        parent, path, expected = os.open(self.directory, os.O_RDONLY), [], b""
        for name in ["deep"] + ["d" * 60] * 150:
            os.mkdir(name, dir_fd=parent)
            child = os.open(name, os.O_RDONLY, dir_fd=parent)
            os.close(parent)
            parent = child
            path.append(name)
            os.close(os.open("a", os.O_CREAT, dir_fd=parent))
            expected += line_for(b"", "/".join(path) + "/a")
        os.close(parent)

        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

        self.assert_prints(["-j256", "deep"], expected, preexec_fn=limit)
        self.assert_prints(["-c", "--quiet"], b"", input=expected, preexec_fn=limit)

    def test_many_slow_files_under_a_low_descriptor_limit(self):
        names = [self.fifo(f"fifo{i}") for i in range(80)]
        for name in names:
            self.addCleanup(os.close, os.open(self.directory / name, os.O_RDWR))
        command = ["sh", "-c", 'ulimit -n 64 && exec "$@"', "-", e2e.program("brood-sum")]
        done = subprocess.run(
            [*command, "--item-timeout=0.02", *names], cwd=self.directory, capture_output=True
        )
        expected = "".join(f"brood-sum: {name}: timed out\n" for name in names)
        self.assertEqual(done.stderr.decode(), expected)

    def test_memory_does_not_grow_with_the_input(self):
        with open(e2e.program("brood-sum"), "rb") as program:
            if re.search(rb"__[at]san_init", program.read()):
                self.skipTest("a sanitizer's memory would be counted")
        name = "/".join(["n" * 250] * 4)
        self.write(name)
        with open(self.directory / "large", "wb") as file:
            file.truncate(128 << 20)
        process = self.begin(
            "-axxh128", "--files-from=-", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        process.stdin.write(b"large\n")
        for _ in range(70):
            process.stdin.write(f"{name}\n".encode() * 1000)
        with open(f"/proc/{process.pid}/status") as status:
            peak = int(re.search(r"VmHWM:\s*(\d+) kB", status.read())[1])
        self.assertEqual((process.communicate()[1], process.returncode), (b"", 0))
        self.assertLess(peak, 64 << 10)

    def test_stats_go_to_standard_error(self):
        line = self.write("file", b"x" * (1 << 20))
        status, output, said = self.sum("--stats", "file")
        self.assertEqual((status, output), (0, line))
        self.assertRegex(said, r"1 files, 1\.0 MiB in .* 0 failed\n.* workers, .* submissions")

    def test_help_and_wrong_options(self):
        status, output, _ = self.sum("--help")
        self.assertEqual(status, 0)
        self.assertIn(b"--item-timeout SECONDS", output)
        for wrong in "-amd5", "-j0", "-j2x", "--timeout=0", "--timeout=nan", "--item-timeout=1,5":
            status, output, said = self.sum(wrong)
            self.assertEqual((status, output), (2, b""), wrong)
            self.assertIn(f"'{wrong.split('=')[-1].removeprefix('-a').removeprefix('-j')}'", said)
        for wrong in ["--nonsense"], ["-c", "--files-from=x"], ["--quiet"]:
            self.assertEqual(self.sum(*wrong)[0], 2)


e2e.main()
