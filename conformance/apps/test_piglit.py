"""piglit's OpenCL tests: all those of the API, and a sample of its kernels. Run these through `ochre run`.

With `OCHRE_TEST_ALL=1` every kernel runs.
"""

import json
import os
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PIGLIT = Path("/usr/lib/x86_64-linux-gnu/piglit")

# Tests that are broken or ask for what OpenCL 3.1 does not, each with the complaint that shows it.
# docs/applications.md gives the reasons.
DISAGREEMENTS = {
    "cl-api-create-program-with-binary": "clCreateKernel failed (error code: CL_INVALID_PROGRAM_EXECUTABLE)",
    "cl-api-get-command-queue-info": "CL_INVALID_COMMAND_QUEUE): Get size of CL_QUEUE_SIZE",
    "cl-api-get-device-info": "should contains 'OpenCL 1.1'",
    "cl-api-get-extension-function-address-for-platform": "return NULL if platform is not a valid platform",
    "cl-api-get-kernel-arg-info": "Trigger CL_KERNEL_ARG_INFO_NOT_AVAILABLE",
    "cl-api-set-kernel-arg": "Trigger CL_INVALID_ARG_SIZE if arg_size is zero",
    "cl-custom-use-sub-buffer-in-kernel": "clCreateSubBuffer() failed",
    "amdgcn-f32-inline-immediates.cl": '"add integer 64" : "fail"',
    "include-directories.cl": "'include_test.h' file not found",
}

# These run in every sample, beside every `STRIDE`th of the rest.
ALWAYS = ("image-", "sampler")
STRIDE = 40


def run(*command: Path) -> tuple[str, str]:
    """A test's result, and all that it printed."""
    done = subprocess.run(command, cwd=PIGLIT, capture_output=True, text=True, errors="replace", timeout=600)
    _, found, last = done.stdout.rpartition('PIGLIT: {"result"')
    result = json.loads('{"result"' + last.splitlines()[0])["result"] if found else "crash"
    return result, done.stderr + done.stdout


def kernels() -> list[Path]:
    folders = ("tests/cl/program", "generated_tests/cl")
    files = sorted(file for folder in folders for file in (PIGLIT / folder).rglob("*"))
    files = [file for file in files if file.suffix in (".cl", ".program_test")]
    if os.environ.get("OCHRE_TEST_ALL"):
        return files
    return [file for index, file in enumerate(files) if index % STRIDE == 0 or file.name.startswith(ALWAYS)]


class PiglitTest(unittest.TestCase):
    def check(self, test: Path, result: str, output: str) -> None:
        self.assertEqual(result, "fail" if test.name in DISAGREEMENTS else "pass", output[-2000:])
        self.assertIn(DISAGREEMENTS.get(test.name, ""), output)

    def test_api(self) -> None:
        tests = [test for kind in ("api", "custom", "program") for test in PIGLIT.glob(f"bin/cl-{kind}-*")]
        self.assertGreater(len(tests), 40)
        for test in sorted(set(tests) - {PIGLIT / "bin/cl-program-tester"}):
            with self.subTest(test.name):
                self.check(test, *run(test))

    def test_kernels(self) -> None:
        files = kernels()
        self.assertGreater(len(files), 10)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = pool.map(lambda file: run(PIGLIT / "bin/cl-program-tester", file), files)
        for file, (result, output) in zip(files, results, strict=True):
            with self.subTest(str(file.relative_to(PIGLIT))):
                if result == "skip":
                    self.skipTest("piglit finds that it does not apply to this device")
                self.check(file, result, output)
