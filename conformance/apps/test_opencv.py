"""OpenCV's `UMat` functions against its host code. Run this through `ochre run`.

With `OCHRE_TEST_ALL=1` every function of `opencv_umat.py` runs, and otherwise a sample.
"""

import os
import subprocess
import sys
import unittest
from pathlib import Path

# The last two read images through samplers.
SAMPLE = ("add", "cvtColor_HSV", "sumElems", "blur", "integral", "resize_sampler", "calcOpticalFlowPyrLK")


class OpenCVTest(unittest.TestCase):
    def test_functions_run_on_the_device_and_agree_with_the_host(self) -> None:
        chosen = () if os.environ.get("OCHRE_TEST_ALL") else SAMPLE
        command = [sys.executable, "-B", str(Path(__file__).with_name("opencv_umat.py")), *chosen]
        result = subprocess.run(command, capture_output=True, text=True, timeout=3600)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr[-2000:])
        self.assertGreaterEqual(result.stdout.count(": right\n"), len(SAMPLE))
