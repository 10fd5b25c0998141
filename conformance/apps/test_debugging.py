"""`ochre check`, gdb and Valgrind on the programs of `bugs/`. Run this through `ochre run`."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import pyopencl as cl

BUGS = Path(__file__).resolve().with_name("bugs")
OCHRE = Path(os.environ.get("OCL_ICD_VENDORS", "")).with_name("ochre")
CPU_ONLY = {"race", "divergent-barrier", "uninitialised"}
IS_CPU = cl.get_platforms()[0].get_devices()[0].type & cl.device_type.CPU


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def marked_lines() -> set[tuple[str, int]]:
    lines = enumerate((BUGS / "kernels.cl").read_text().splitlines(), 1)
    return {(found[1], number) for number, line in lines if (found := re.search(r"; // ([a-z-]+)$", line))}


class CheckTest(unittest.TestCase):
    def check(self, *options: str, kernels: tuple[str, ...] = ()) -> tuple[list[dict[str, Any]], str]:
        done = run(OCHRE, "check", "--json", *options, "--", sys.executable, BUGS / "program.py", *kernels)
        report = json.loads(done.stdout)
        self.assertEqual(
            (report["status"], done.returncode), (0, 99 if report["findings"] else 0), done.stderr
        )
        self.assertIn("The program has survived.", done.stderr)
        return report["findings"], done.stderr

    def assert_finds(self, findings: list[dict[str, Any]], expected: set[tuple[str, int]]) -> None:
        in_kernels = [finding for finding in findings if finding["parties"][0]["work_item"]]
        places = [
            {(finding["kind"], party["location"]["line"]) for party in finding["parties"]}
            for finding in in_kernels
        ]
        self.assertEqual(expected - set().union(*places), set(), "these were not found")
        self.assertEqual([place for place in places if not place & expected], [], "these are false")
        of_the_host = [
            (finding["kind"], *(party["action"] for party in finding["parties"]))
            for finding in findings
            if finding not in in_kernels
        ]
        self.assertEqual(
            of_the_host,
            [
                (
                    "unordered-commands",
                    "kernel right_reduction reads argument 0 (a)",
                    "a write writes its destination",
                ),
                ("unordered-commands", "a read reads its source", "kernel right_flag writes argument 0 (a)"),
                ("changed-source", "a write is not blocking"),
                ("mapped-buffer", "the kernel writes argument 0 (a)"),
            ],
        )

    def test_each_mistake_is_found_at_its_line_and_nothing_else(self) -> None:
        expected = {place for place in marked_lines() if IS_CPU or place[0] not in CPU_ONLY}
        self.assertGreaterEqual(len(expected), 27)
        self.assert_finds(self.check()[0], expected)

    def test_bounds_alone_are_checked_in_vector_lanes(self) -> None:
        if not IS_CPU:
            self.skipTest("a GPU checks only bounds anyway")
        expected = {place for place in marked_lines() if place[0] not in CPU_ONLY}
        self.assert_finds(self.check("--only-bounds")[0], expected)

    def test_a_variant_finds_what_the_optimiser_would_delete(self) -> None:
        with mock.patch.dict(os.environ, OCHRE_SPECIALISE="forced"):
            findings, _ = self.check("--only-bounds", kernels=("overrun_a_private_array_plainly",))
        self.assertEqual([finding["kind"] for finding in findings], ["out-of-bounds"])

    def test_a_report_has_the_object_the_offset_and_the_source(self) -> None:
        findings, text = self.check(kernels=("overrun_a_local_array", "write_far_away", "write_far_away"))
        facts = [[finding[key] for key in ("object", "offset", "size", "count")] for finding in findings]
        self.assertEqual(facts, [["t", 128, 128, 2], ["a", 40 << 34, 256, 1]])
        self.assertRegex(text, r"<source>:\d+:\d+: work-item 40 writes\n +a\[G == 40 \? G << 32 : G\] = 7;")

    def test_a_right_program_has_the_status_0(self) -> None:
        self.assertEqual(self.check(kernels=("right_reduction",))[0], [])


@unittest.skipUnless(IS_CPU, "debuggers know only the CPU's kernels")
class DebuggerTest(unittest.TestCase):
    def setUp(self) -> None:
        self.program = Path(self.enterContext(tempfile.TemporaryDirectory()), "crash")
        subprocess.run(
            ["cc", "-Wall", "-Werror", BUGS / "crash.c", "-o", self.program, "-lOpenCL"], check=True
        )

    def gdb(self, options: str, *commands: str) -> str:
        script = [word for command in ("set breakpoint pending on", *commands) for word in ("-ex", command)]
        return run("gdb", "-nx", "-batch", *script, "--args", self.program, "crash", options).stdout

    def test_a_backtrace_names_the_kernel_and_goes_on(self) -> None:
        self.assertRegex(
            self.gdb("", "run", "backtrace"), r"(?s)#0 .* in ochre_smooth .*#\d+ .*(main|clone3?) "
        )

    def test_a_breakpoint_shows_the_source_the_variables_and_the_ids(self) -> None:
        prints = [f"print {name}" for name in ("index", "weights", "scale", "global_id", "local_id[0]")]
        printed = self.gdb("-g", "break weigh if value == 37", "run", "up", *prints)
        self.assertRegex(printed, r"weigh \(value=37, weight=3\)")
        self.assertRegex(printed, r"8\t.*int result = weigh\(")
        values = re.findall(r"^\$\d = (.*)", printed, re.MULTILINE)
        self.assertEqual(values, ["37", "{2, 3}", "5", "{37, 0, 0}", "5"])

    def test_printf_survives_a_crash_and_the_trace_names_the_kernel(self) -> None:
        done = run(OCHRE, "trace", "-o", self.program.with_name("trace"), "--", self.program, "crash", "-g")
        self.assertEqual((done.returncode, done.stdout), (139, "about to write 185\n"))
        self.assertIn("Kernel smooth was running at the end", done.stderr)

    def test_valgrind_is_silent_on_a_right_program(self) -> None:
        done = run("valgrind", "--quiet", self.program, "right", "")
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "about to write 185\n", ""))
