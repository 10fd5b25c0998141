"""CLBlast's own tests, which compare it with a host BLAS. Run these through `ochre run`.

With `OCHRE_TEST_ALL=1` every routine runs, and otherwise a sample.
"""

import os
import re
import subprocess
import unittest
from pathlib import Path

SAMPLE = ("xaxpy", "xdot", "xnrm2", "xhpr")

# Routines whose tests fail on any device, in half precision. docs/applications.md gives the reasons.
BROKEN = {"iHAMAX", "HAXPYBATCHED", "HGEMMBATCHED"}


class ClBlastTest(unittest.TestCase):
    def check(self, program: str) -> None:
        result = subprocess.run([program], capture_output=True, text=True, errors="replace", timeout=3600)
        report = re.sub(r"\x1b\[\d+m", "", result.stdout)
        parts = re.split(r"Starting tests for the '(\w+)' routine", report)[1:]
        self.assertTrue(parts, report + result.stderr)
        for routine, part in zip(parts[::2], parts[1::2], strict=True):
            # A mark for each case. CLBlast counts a failed build (\) or a lacking precision (o) as a skip.
            marks = set("".join(re.findall(r"^   ([-:.X/\\o]+)$", part, re.MULTILINE)))
            self.assertIn("Completed all test-cases", part, routine)
            self.assertEqual(marks - {".", "-", ":"}, {"X"} if routine in BROKEN else set(), part)
            self.assertTrue(":" in marks or routine in BROKEN, part)

    def test_routines(self) -> None:
        every = sorted(path.name for path in Path("/usr/bin").glob("clblast_test_x*"))
        sample = [f"clblast_test_{name}" for name in SAMPLE]
        for program in every if os.environ.get("OCHRE_TEST_ALL") else sample:
            with self.subTest(program):
                self.check(program)
