"""The suites of the Khronos OpenCL CTS, and how one of their subtests is run."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import product
from pathlib import Path


@dataclass(frozen=True)
class Suite:
    name: str
    program: str
    """Its path under the build's test_conformance folder."""
    mode: tuple[str, ...] = ()
    """The arguments that choose a variant, or the CTS's own reduced mode for an exhaustive suite."""
    only: str = "*"
    """A pattern for the program's subtests that belong to it."""


def plain(name: str, mode: str = "") -> Suite:
    return Suite(name, f"{name}/test_{name}", tuple(mode.split()))


def variants(name: str, program: str, **modes: str) -> list[Suite]:
    """A suite for each mode of one program. The mode named `base` adds nothing to the name."""
    return [
        Suite(f"{name}_{variant}".removesuffix("_base"), program, tuple(mode.split()))
        for variant, mode in modes.items()
    ]


def images(name: str, program: str, **modes: str) -> list[Suite]:
    """The variants of an image suite, and one for the largest extents of two and three dimensions."""
    name, program = f"images_{name}", f"images/{program}"
    return [*variants(name, program, **modes), Suite(f"{name}_max", program, ("max_images",), "[23]D*")]


def dimensions(count: int, extent: int) -> Suite:
    """Ranges up to this extent. The buffer, which is cleared for each range, just holds the largest."""
    mode = ("-n", str(extent), "-b", str(4 * (extent + 1) ** count))
    program = "thread_dimensions/test_thread_dimensions"
    return Suite(f"thread_dimensions_{count}d", program, mode, f"*_{count}d_*")


C11_ATOMICS = "-internalIterations 100 -maxDeviceThreads 256"
COMMAND_BUFFER = "extensions/cl_khr_command_buffer"

SUITES = [
    *map(plain, ["api", "basic", "buffers", "events", "profiling", "mem_host_flags"]),
    Suite("multiples", "multiple_device_context/test_multiples"),
    *map(plain, ["computeinfo", "device_timer", "compiler", "contractions"]),
    *variants("allocations", "allocations/test_allocations", base="single 5%", multiple="multiple 5%"),
    dimensions(1, 1 << 20),
    dimensions(2, 1 << 12),
    dimensions(3, 1 << 5),
    *map(plain, ["atomics", "printf", "commonfns", "geometrics", "relationals", "vectors"]),
    *map(plain, ["generic_address_space", "non_uniform_work_group", "workgroups"]),
    *map(plain, ["subgroups", "spirv_new"]),
    # These build a program for each type, order, scope and address space: about 2,500 for a subtest.
    plain("c11_atomics", f"{C11_ATOMICS} -noGlobalVariables -noGenericAddressSpace"),
    Suite("c11_atomics_spaces", "c11_atomics/test_c11_atomics", tuple(C11_ATOMICS.split()), "atomic_[eils]*"),
    plain("select", "-w"),
    plain("integer_ops", "-w"),
    plain("half", "-w"),
    plain("conversions", "-w -[4096]"),
    Suite("bruteforce", "math_brute_force/test_bruteforce", ("-w", "-[1024]")),
    Suite("svm", "SVM/test_svm"),
    Suite("images_info", "images/clGetInfo/test_cl_get_info"),
    Suite("images_methods", "images/kernel_image_methods/test_kernel_image_methods"),
    *images("copy", "clCopyImage/test_cl_copy_images", base="", small="small_images"),
    *images("fill", "clFillImage/test_cl_fill_images", base="", pitches="use_pitches"),
    *images("read_write", "clReadWriteImage/test_cl_read_write_images", base="", pitches="use_pitches"),
    *images("samplerless", "samplerlessReads/test_samplerless_reads", base="", pitches="use_pitches"),
    *images(
        "streams",
        "kernel_read_write/test_image_streams",
        base="CL_FILTER_NEAREST",
        linear="CL_FILTER_LINEAR",
        pitches="use_pitches CL_FILTER_NEAREST",
    ),
    Suite("command_buffer", f"{COMMAND_BUFFER}/test_cl_khr_command_buffer"),
    Suite(
        "mutable_dispatch",
        f"{COMMAND_BUFFER}/cl_khr_command_buffer_mutable_dispatch/test_cl_khr_mutable_dispatch",
    ),
    Suite("semaphore", "extensions/cl_khr_semaphore/test_cl_khr_semaphore"),
    Suite(
        "buffer_device_address", "extensions/cl_ext_buffer_device_address/test_cl_ext_buffer_device_address"
    ),
    *map(plain, ["pipes", "device_execution", "device_partition", "gl"]),
    Suite("kernel_clock", "extensions/cl_khr_kernel_clock/test_cl_khr_kernel_clock"),
    Suite("cxx_for_opencl", "extensions/cl_ext_cxx_for_opencl/test_cl_ext_cxx_for_opencl"),
]


@dataclass(frozen=True)
class Subtest:
    name: str
    arguments: tuple[str, ...]
    """What makes the program run it alone."""
    reported_as: str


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


def subtests(suite: Suite, program: Path) -> list[Subtest]:
    """A suite's subtests, in name order."""
    if suite.name == "conversions":
        return sorted(conversions(), key=lambda test: test.name)
    listed = subprocess.run([program, "--list"], capture_output=True, text=True, check=True, timeout=60)
    names = sorted(line.strip() for line in listed.stdout.splitlines() if line.startswith("\t"))
    return [Subtest(name, (name,), name) for name in names if fnmatch(name, suite.only)]


def conversions() -> list[Subtest]:
    """A part for each pair of types, as a first number and a count.

    The program lists one subtest, and passes without running anything if it is given that name.
    """
    types = ["uchar", "char", "ushort", "short", "uint", "int", "half", "float", "double", "ulong", "long"]
    parts, first = [], 0
    for to, source in product(types, types):
        # Five rounding modes, and for integers each again with saturation.
        count = 5 if to in ("half", "float", "double") else 10
        parts.append(Subtest(f"{to}_{source}", (str(first), str(count)), "conversions"))
        first += count
    return parts


def run(
    suite: Suite, program: Path, test: Subtest, log: Path, settings: dict[str, str], limit: float
) -> Result:
    """Runs one subtest in a process of its own, and leaves its output in `log`."""
    report = log.with_suffix(".json")
    report.unlink(missing_ok=True)
    environment = os.environ | settings | {"CL_CONFORMANCE_RESULTS_FILENAME": str(report)}
    start = time.monotonic()
    with log.open("wb") as output:
        process = subprocess.Popen(
            [str(program), *test.arguments, *suite.mode],
            cwd=program.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        verdict = judge(process.wait(limit), report, test.reported_as)
    except subprocess.TimeoutExpired:
        verdict = "timeout"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return Result(suite.name, test.name, verdict, round(time.monotonic() - start, 1))


def judge(status: int, report: Path, test: str) -> str:
    """A subtest passes only if the CTS says so and its process also ends well."""
    if status < 0:
        return "crash"
    try:
        said = json.loads(report.read_text())["results"].get(test)
    except (OSError, ValueError, KeyError):
        said = None
    return str(said) if status == 0 and said in ("pass", "skip") else "fail"
