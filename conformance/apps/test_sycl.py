"""Builds `sycl_usm.cpp` with DPC++, and runs it. Run this through `ochre run`."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

CHECKS = ("allocations", "sub-groups", "device_global")


class SyclTest(unittest.TestCase):
    def test_unified_shared_memory_gives_right_results(self) -> None:
        if shutil.which("icpx") is None:
            self.skipTest("DPC++ is not installed")
        program = Path(self.enterContext(tempfile.TemporaryDirectory())) / "sycl_usm"
        subprocess.run(
            ["icpx", "-fsycl", Path(__file__).with_name("sycl_usm.cpp"), "-o", program], check=True
        )
        result = subprocess.run([program], capture_output=True, text=True, timeout=600)
        self.assertEqual(
            result.stdout.splitlines(), ["Ochre", *(f"{name}: right" for name in CHECKS)], result.stderr
        )
