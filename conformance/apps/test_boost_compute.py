"""Builds and runs `boost_compute.cpp`. Run this through `ochre run`."""

import subprocess
import tempfile
import unittest
from pathlib import Path

ALGORITHMS = ("reduce", "max_element", "inclusive_scan", "copy_if", "sort", "radix_sort")


class BoostComputeTest(unittest.TestCase):
    def test_algorithms_agree_with_the_standard_library(self) -> None:
        program = Path(self.enterContext(tempfile.TemporaryDirectory())) / "boost_compute"
        source = Path(__file__).with_name("boost_compute.cpp")
        subprocess.run(["g++", source, "-o", program, "-lOpenCL"], check=True)
        result = subprocess.run([program], capture_output=True, text=True, timeout=600)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(result.stdout.splitlines(), ["Ochre", *(f"{name}: right" for name in ALGORITHMS)])
