"""The programs of `examples/`. Run this through `ochre run`."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LIBRARY = Path(os.environ.get("OCL_ICD_VENDORS", ""))


class ExamplesTest(unittest.TestCase):
    def build(self, compiler: str, name: str) -> Path:
        program = Path(self.enterContext(tempfile.TemporaryDirectory()), name)
        flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-lOpenCL", "-lm"]
        subprocess.run([compiler, EXAMPLES / f"{name}.c", "-o", program, *flags], check=True)
        return program

    def call(self, *command: str | Path, **variables: str) -> str:
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=300
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_the_stencil_is_right_on_four_ranks(self) -> None:
        printed = self.call("mpirun.mpich", "-n", "4", self.build("mpicc.mpich", "heat_mpi"))
        self.assertIn("0 of 262144 points are wrong after 200 steps", printed.splitlines())

    def test_each_rank_takes_a_gpu_of_its_own(self) -> None:
        simulator = LIBRARY.with_name("libochre_amd_sim.so")
        if not simulator.is_file():
            self.skipTest("the simulated AMD GPU is not beside the library")
        program = self.build("mpicc.mpich", "heat_mpi")
        on_simulator = (
            "env",
            f"LD_PRELOAD={simulator}",
            "AMD_SIM_GPUS=gfx1030,gfx90a",
            "OCHRE_DEVICES=amd,cpu",
        )
        lines = self.call("mpirun.mpich", "-n", "2", *on_simulator, program).splitlines()
        for rank, processor in enumerate(["gfx1030", "gfx90a"]):
            self.assertIn(f"rank {rank} uses Simulated AMD GPU ({processor})", lines)

    def test_pi_is_right_on_emulated_cpus_without_avx2(self) -> None:
        program = self.build("cc", "pi")
        for model in "qemu64", "Nehalem", "IvyBridge":
            with self.subTest(model):
                printed = self.call("qemu-x86_64", "-cpu", model, program, OCHRE_DEVICES="cpu")
                self.assertIn("pi is 3.14159265359 after", printed)
