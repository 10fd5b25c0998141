"""The runner, on a small stand-in for a CTS build."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

STAND_IN = """#!/bin/sh
report() { echo "{\\"results\\": {\\"$1\\": \\"$2\\"}}" >"$CL_CONFORMANCE_RESULTS_FILENAME"; }
[ "$1" = --list ] && { printf '\\t%s\\n' passes crashes skips fails hangs silent; exit; }
echo "$1 on $OCHRE_DEVICES" >>ran
case $1 in
passes) report "$1" pass ;;
skips) report "$1" skip ;;
fails) report "$1" fail; exit 1 ;;
crashes) report "$1" pass; kill -KILL $$ ;;
hangs) sleep 600 ;;
esac
"""

KNOWN = '[[failure]]\ndevices = ["cpu"]\nsuite = "api"\ntests = {}\ncause = "a stand-in"\n'
FAILING = ["crashes", "fails", "hangs", "silent"]

PAGE = """Before
<!-- results -->
| Suite | Mode | One | Two | Three |
| --- | --- | --- | --- | --- |
{}
<!-- /results -->
After
"""


class Runner(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.program = self.folder / "test_conformance/api/test_api"
        self.program.parent.mkdir(parents=True)
        self.program.write_text(STAND_IN)
        self.program.chmod(0o755)

    def run_cts(self, known: list[str], *arguments: str) -> subprocess.CompletedProcess[str]:
        (self.folder / "known.toml").write_text(KNOWN.format(known))
        runner = [sys.executable, "-B", str(Path(__file__).with_name("run.py")), ".", *arguments]
        options = ["--known", "known.toml", "--timeout", "1", "--page", "page.md"]
        return subprocess.run([*runner, *options], cwd=self.folder, capture_output=True, text=True)

    def ran(self) -> list[str]:
        return self.program.with_name("ran").read_text().splitlines()

    def test_only_surprises_fail_the_run(self) -> None:
        first = self.run_cts([])
        self.assertEqual(first.returncode, 1)
        for surprise in ["crashes: crash", "fails: fail", "hangs: timeout", "silent: fail"]:
            self.assertIn(f"api {surprise}, which is new", first.stdout)
        self.assertEqual(self.run_cts(FAILING).returncode, 0)
        self.assertIn("passes: pass, but it is listed", self.run_cts([*FAILING, "passes"]).stdout)
        self.assertEqual(len(self.ran()), 6)

    def test_a_sample_is_published_in_its_own_devices_column(self) -> None:
        page = self.folder / "page.md"
        page.write_text(
            PAGE.format(
                "| api | full | 6 passed | not run | 2 passed |\n"
                "| basic | full | not run | 7 passed | 3 passed |\n"
                "| events | full | not run | not run | 4 passed |\n"
                "| select | `a mode that has changed` | 5 passed | not run | not run |\n"
                "| CTS commit |  | `one` | `two` | `three` |"
            )
        )
        self.run_cts([], "--device", "amd", "--every", "3")
        self.run_cts([], "--device", "amd", "--publish", "abc123")
        self.assertEqual(self.ran(), ["crashes on amd", "passes on amd"])
        rows = (
            "| api | full | 6 passed | not run | 1 passed, **1 failed**, 4 not run |\n"
            "| basic | full | not run | 7 passed | not run |\n"
            "| CTS commit |  | `one` | `two` | `abc123` |"
        )
        self.assertEqual(page.read_text(), PAGE.format(rows))

    def test_a_page_without_a_whole_table_is_refused_and_left_alone(self) -> None:
        page = self.folder / "page.md"
        for text, cause in ("No table", "has no <!-- results -->"), (PAGE.format("| api |"), "each of cpu"):
            page.write_text(text)
            self.assertIn(cause, self.run_cts([], "--publish", "abc123").stderr)
            self.assertEqual(page.read_text(), text)

    def test_conversions_are_run_by_number_with_none_left_out(self) -> None:
        self.program = self.folder / "test_conformance/conversions/test_conversions"
        self.program.parent.mkdir()
        self.program.write_text('#!/bin/sh\nseq "$1" $(($1 + $2 - 1)) >>ran\n')
        self.program.chmod(0o755)
        self.run_cts([], "conv*")
        self.assertEqual(sorted(map(int, self.ran())), list(range(1045)))

    def test_a_suite_that_is_not_built_is_an_error_when_asked_for(self) -> None:
        refused = self.run_cts([], "--every", "2", "basic")
        self.assertEqual((refused.returncode, refused.stderr), (1, "not built under .: basic\n"))
