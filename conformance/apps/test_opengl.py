"""Builds and runs the programs that share objects with OpenGL. Run this through `ochre run`."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77
RIGHT = """\
0 pixels of the pictures are wrong
0 pixels of the textures are wrong
0 words of the buffer are wrong
"""
SIMULATOR = Path(os.environ.get("OCL_ICD_VENDORS", "libochre.so")).with_name("libochre_amd_sim.so")


class OpenGlTest(unittest.TestCase):
    def build(self, name: str, *libraries: str) -> Path:
        program = Path(self.enterContext(tempfile.TemporaryDirectory()), name)
        source = Path(__file__).with_name(f"{name}.c")
        subprocess.run(["cc", "-Wall", "-Werror", source, "-o", program, "-lOpenCL", *libraries], check=True)
        return program

    def check(self, expected: str, *command: str | Path) -> None:
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if result.returncode == SKIPPED:
            self.skipTest("EGL has no device")
        self.assertEqual((result.returncode, result.stdout), (0, expected), result.stderr)

    def test_opengl_and_opengl_es_draw_what_a_kernel_has_made(self) -> None:
        program = self.build("opengl_picture", "-lEGL", "-lOpenGL")
        self.check(RIGHT, program)
        self.check(RIGHT, program, "es")

    def test_a_gpu_that_opengl_does_not_run_on_shares_through_the_host(self) -> None:
        if not SIMULATOR.is_file():
            self.skipTest("the simulated AMD GPU is not beside the library")
        program = self.build("opengl_picture", "-lEGL", "-lOpenGL")
        self.check(RIGHT, "env", f"LD_PRELOAD={SIMULATOR}", "OCHRE_DEVICES=amd", program)

    def test_a_glx_context_may_outlive_its_display(self) -> None:
        program = self.build("opengl_window", "-lGL", "-lX11")
        self.check("the buffer has 7 and 7\n", "xvfb-run", "--auto-servernum", program)
