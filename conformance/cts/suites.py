"""The suites of the Khronos OpenCL CTS, and how one of their subtests is run."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Suite:
    name: str
    program: str
    """Its path under the build's test_conformance folder."""
    mode: tuple[str, ...] = ()
    """The arguments that choose the CTS's own reduced mode, for an exhaustive suite."""


def plain(name: str, *mode: str) -> Suite:
    return Suite(name, f"{name}/test_{name}", mode)


SUITES = [
    *map(plain, ["api", "basic", "buffers", "events", "profiling", "mem_host_flags"]),
    Suite("multiples", "multiple_device_context/test_multiples"),
    *map(plain, ["computeinfo", "device_timer", "compiler", "contractions", "allocations"]),
    *map(plain, ["thread_dimensions", "atomics", "printf", "commonfns", "geometrics"]),
    *map(plain, ["relationals", "vectors", "generic_address_space", "non_uniform_work_group", "workgroups"]),
    plain("c11_atomics", "-w", "-internalIterations", "100", "-maxDeviceThreads", "256"),
    plain("select", "-w"),
    plain("integer_ops", "-w"),
    plain("half", "-w"),
    plain("conversions", "-w", "-[4096]"),
    Suite("bruteforce", "math_brute_force/test_bruteforce", ("-w", "-[1024]")),
    Suite("svm", "SVM/test_svm"),
    Suite("images_info", "images/clGetInfo/test_cl_get_info"),
    Suite("images_copy", "images/clCopyImage/test_cl_copy_images"),
    Suite("images_fill", "images/clFillImage/test_cl_fill_images"),
    Suite("images_read_write", "images/clReadWriteImage/test_cl_read_write_images"),
    Suite("images_methods", "images/kernel_image_methods/test_kernel_image_methods"),
    Suite("images_streams", "images/kernel_read_write/test_image_streams"),
    Suite("images_samplerless", "images/samplerlessReads/test_samplerless_reads"),
]


@dataclass(frozen=True)
class Result:
    suite: str
    test: str
    verdict: str
    """pass, skip, fail, crash or timeout."""
    seconds: float

    @property
    def failed(self) -> bool:
        return self.verdict not in ("pass", "skip")


def subtests(program: Path) -> list[str]:
    """A suite's subtests, in name order."""
    listed = subprocess.run([program, "--list"], capture_output=True, text=True, check=True, timeout=60)
    return sorted(line.strip() for line in listed.stdout.splitlines() if line.startswith("\t"))


def run(suite: Suite, program: Path, test: str, log: Path, settings: dict[str, str], limit: float) -> Result:
    """Runs one subtest in a process of its own, and leaves its output in `log`."""
    report = log.with_suffix(".json")
    report.unlink(missing_ok=True)
    environment = os.environ | settings | {"CL_CONFORMANCE_RESULTS_FILENAME": str(report)}
    start = time.monotonic()
    with log.open("wb") as output:
        process = subprocess.Popen(
            [str(program), test, *suite.mode],
            cwd=program.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        verdict = judge(process.wait(limit), report, test)
    except subprocess.TimeoutExpired:
        verdict = "timeout"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return Result(suite.name, test, verdict, round(time.monotonic() - start, 1))


def judge(status: int, report: Path, test: str) -> str:
    """A subtest passes only if the CTS says so and its process also ends well."""
    if status < 0:
        return "crash"
    try:
        said = json.loads(report.read_text())["results"].get(test)
    except (OSError, ValueError, KeyError):
        said = None
    return str(said) if status == 0 and said in ("pass", "skip") else "fail"
