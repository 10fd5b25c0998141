"""Builds and runs `vulkan_buffer.c`. Run this through `ochre run`."""

import subprocess
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77


class VulkanTest(unittest.TestCase):
    def test_a_kernel_changes_a_buffer_that_vulkan_has_exported(self) -> None:
        program = Path(self.enterContext(tempfile.TemporaryDirectory())) / "vulkan_buffer"
        source = Path(__file__).with_name("vulkan_buffer.c")
        subprocess.run(["cc", "-Wall", "-Werror", source, "-o", program, "-lOpenCL", "-lvulkan"], check=True)
        result = subprocess.run([program], capture_output=True, text=True, timeout=120)
        if result.returncode == SKIPPED:
            self.skipTest("no NVIDIA GPU has both Vulkan and Ochre")
        self.assertEqual((result.returncode, result.stdout), (0, "0 words are wrong\n" * 2))
