"""brood-sum -c."""

import e2e
from common import Case, line_for


class Check(Case):
    def setUp(self):
        super().setUp()
        self.a, self.b = self.write("a"), self.write("b c")

    def test_agrees_with_sha256sum_on_every_form_that_it_writes(self):
        names = self.write_odd_names()
        for form in [], ["--binary"], ["--tag"]:
            self.write("list", self.tool("sha256sum", *form, *names))
            expected = self.tool("sha256sum", "-c", "list")
            self.assertEqual(expected.count(b": OK\n"), len(names))
            self.assert_prints(["-c", "list"], expected)
        self.assert_prints(["-cz"], expected, input=self.tool("sha256sum", "-z", *names))

    def test_reads_the_lists_of_xxhsum_and_openssl(self):
        for command in "xxhsum -H2", "xxhsum -H2 --tag", "openssl sha256", "openssl sha256 -r":
            listed = self.tool(*command.split(), "a", "b c")
            self.assert_prints(["-c"], b"a: OK\nb c: OK\n", input=listed)

    def test_reads_its_own_xxh128_lists_with_odd_names(self):
        self.write_odd_names()
        self.assert_prints(["-c", "--quiet"], b"", input=self.sum("-a", "xxh128", "tree")[1])

    def test_lists_as_people_save_them(self):
        clean = self.a + self.b
        for listed in (
            clean.replace(b"\n", b"\r\n"),
            b"\xef\xbb\xbf" + self.a + b"\xef\xbb\xbf" + self.b,
            self.a[:64].upper() + self.a[64:] + self.b,
            b"# sums\n\n" + self.a + b" \t\n  " + self.b.rstrip(),
            clean.replace(b"  ", b" "),
            clean.replace(b"  ", b"\t"),
        ):
            self.assert_prints(["-c", "-"], b"a: OK\nb c: OK\n", input=listed)

    def test_mismatch_and_missing_file_are_told_as_sha256sum_does(self):
        self.write("list", line_for(b"other", "a") + line_for(b"", "gone") + self.b)
        self.assert_fails(
            ["-c", "list"],
            self.tool("sha256sum", "-c", "list"),
            "gone: No such file",
            "WARNING: 1 listed file could not be read",
            "WARNING: 1 computed checksum did NOT match",
        )
        self.assert_fails(["-c", "--fail-fast", "list"], b"a: FAILED\n")

    def test_last_digit_counts(self):
        digit = b"0" if self.a[63:64] != b"0" else b"1"
        self.assert_fails(["-c"], b"a: FAILED\n", input=self.a[:63] + digit + self.a[64:])

    def test_malformed_lines_are_named_and_fail_the_run(self):
        digits = self.a[:64]
        for line, cause in (
            (self.a[1:], "64 (sha256)"),
            (digits + b"\n", "name is missing"),
            (digits + b"x  a\n", "64 (sha256)"),
            (b"\\" + digits + b"  a\\q\n", "escape"),
            (b"\\" + digits + b"  a\\\n", "escape"),
            (b"SHA256 (a " + digits + b"\n", "after the file name"),
            (b"XXH128 (a) = " + digits + b"\n", "its tag"),
            (b"MD5 (a) = " + digits[:32] + b"\n", "64 (sha256)"),
        ):
            self.write("list", self.a + line + self.b)
            self.assert_fails(["-c", "list"], b"a: OK\nb c: OK\n", "list:2: ", cause)

    def test_named_algorithm_is_insisted_on(self):
        self.assert_fails(["-c", "-a", "xxh128"], b"", "-a names", input=self.a)

    def test_list_with_nothing_to_check_fails(self):
        self.assert_fails(["-c"], b"", "no checksum lines", input=b"# nothing\n")

    def test_directory_in_a_list_is_not_walked(self):
        listed = line_for(b"", ".")
        self.assert_fails(["-c"], b".: FAILED open or read\n", "Is a directory", input=listed)

    def test_list_may_name_standard_input(self):
        self.write("list", line_for(b"text", "-"))
        self.assert_prints(["-c", "list"], b"-: OK\n", input=b"text")
        self.write("list", self.tool("xxhsum", "-H2", input=b"text"))
        self.assert_prints(["-c", "list"], b"stdin: OK\n", input=b"text")


e2e.main()
