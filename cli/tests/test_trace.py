"""`ochre trace` and the tool interface, from an installed copy."""

import json
from collections import Counter
from typing import Any

from support import SOURCE, InstallTest

KERNEL = "größer"
CC = "cc", "-Wall", "-Wextra", "-Werror"


class TraceTest(InstallTest):
    def setUp(self) -> None:
        super().setUp()
        self.make("install")
        self.call(*CC, SOURCE / "cli/tests/traced.c", "-o", "traced", "-lOpenCL")

    def trace(self, ending: str, status: int = 0, **variables: str) -> tuple[str, list[dict[str, Any]]]:
        """The summary and the slices. Each slice is given its process's name and its track's."""
        command = self.ochre, "trace", "-o", "a trace.json", "--", "./traced", ending
        summary = self.call(*command, status=status, OCHRE_DEVICES="cpu", **variables)
        events = json.loads((self.folder / "a trace.json").read_text())["traceEvents"]
        names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
        slices = [e for e in events if e["ph"] == "X"]
        return summary, [
            e | {"group": names[e["pid"], 0], "track": names.get((e["pid"], e["tid"]))} for e in slices
        ]

    def launches(self, slices: list[dict[str, Any]]) -> list[dict[str, Any]]:
        ended = (e for e in slices if e["args"].keys() == {"id", "path", "reason"})
        return [e for e in ended if (e["name"], e["group"]) == (KERNEL, "Queues")]

    def test_each_launch_is_on_its_queue_and_its_ring_with_an_arrow_from_its_call(self) -> None:
        summary, slices = self.trace("finish")
        tracks = Counter(e["track"].split(" (")[0] for e in slices if e["name"] == KERNEL)
        self.assertEqual(tracks, {"queue 1": 50, "ring 0": 50})
        calls = {e["bind_id"]: e for e in slices if e["cat"] == "call" and e.get("flow_out")}
        for launch in self.launches(slices):
            call = calls.pop(launch["bind_id"])
            self.assertEqual((call["name"], launch["flow_in"]), ("clEnqueueNDRangeKernel", True))
            self.assertLessEqual(call["ts"], launch["ts"])
        self.assertEqual(len(calls), 2)
        self.assertRegex(summary, rf"\d.s +50 +\S+ +{KERNEL}, general: \d+ in groups of \d+\n")
        self.assertIn(f"compile: {KERNEL}, general\n", summary)
        self.assertIn(f"clBuildProgram: {KERNEL}\n", summary)
        self.assertRegex(summary, r"1\.05 +\d+\.\d\d  write, direct: device reaches both sides\n")

    def test_names_stay_text(self) -> None:
        reasons = [
            e["args"].get("reason", "") for e in self.trace("finish")[1] if e["name"] == "clCreateKernel"
        ]
        self.assertIn('a "quoted"\\name\n</script>', reasons[0])

    def test_the_trace_is_whole_after_an_exit_with_work_in_flight(self) -> None:
        summary, slices = self.trace("exit", status=3)
        self.assertEqual(len(self.launches(slices)), 50)
        self.assertEqual([e["name"] for e in slices if "unfinished" in e["args"]], ["marker"])
        self.assertIn("never ended: 1", summary)

    def test_the_trace_reaches_up_to_a_crash(self) -> None:
        summary, slices = self.trace("crash", status=128 + 9)
        self.assertEqual(len(self.launches(slices)), 50)
        self.assertEqual([e["name"] for e in slices if e["cat"] == "call"][-1], "clEnqueueReadBuffer")
        self.assertIn("SIGKILL", summary)

    def test_a_limit_on_file_sizes_cuts_the_trace_short_and_spares_the_program(self) -> None:
        limited = "sh", "-c", "ulimit -f 100 && exec ./traced finish"
        summary = self.call(self.ochre, "trace", "--", *limited, OCHRE_DEVICES="cpu")
        self.assertRegex(summary, r"^\s*The trace of process \d+ is cut short")

    def test_a_forked_child_has_tracks_of_its_own(self) -> None:
        self.assertEqual(
            list(Counter(e["pid"] for e in self.launches(self.trace("fork")[1])).values()), [50, 50]
        )

    def test_a_tool_built_on_the_installed_header_runs_beside_the_trace(self) -> None:
        tool = SOURCE / "examples/kernel_times.c"
        self.call(*CC, "-shared", "-fPIC", "-I", self.prefix / "include", tool, "-o", "tool.so")
        summary, slices = self.trace("finish", OCHRE_TOOLS="./tool.so")
        self.assertEqual((summary.count(f"{KERNEL} took "), len(self.launches(slices))), (50, 50))
        self.assertRegex(summary, r" took \d+\.\d us on queue 1 of \w")

    def test_a_program_or_a_file_that_is_not_there_is_named(self) -> None:
        self.assertIn("cannot run ./absent", self.call(self.ochre, "trace", "./absent", status=127))
        said = self.call(self.ochre, "trace", "-o", "no/folder", "./traced", status=125)
        self.assertIn("cannot write no/folder", said)
