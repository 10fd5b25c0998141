"""The programs of `examples/`. Run this through `ochre run`."""

import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LIBRARY = Path(os.environ.get("OCL_ICD_VENDORS", ""))


class ExamplesTest(unittest.TestCase):
    def build(self, compiler: str, name: str) -> Path:
        program = Path(self.enterContext(tempfile.TemporaryDirectory()), name)
        flags = ["-O2", "-Wall", "-Wextra", "-Werror", f"-I{EXAMPLES.parent}/include", "-lOpenCL", "-lm"]
        subprocess.run([compiler, EXAMPLES / f"{name}.c", "-o", program, *flags], check=True)
        return program

    def call(self, *command: str | Path, **variables: str) -> str:
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=300
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def on_simulator(self) -> tuple[str, ...]:
        """The start of a command that runs on two simulated AMD GPUs."""
        simulator = LIBRARY.with_name("libochre_amd_sim.so")
        if not simulator.is_file():
            self.skipTest("the simulated AMD GPU is not beside the library")
        return "env", f"LD_PRELOAD={simulator}", "AMD_SIM_GPUS=gfx1030,gfx90a", "OCHRE_DEVICES=amd,cpu"

    def test_two_processes_pass_ten_thousand_frames(self) -> None:
        self.assertEqual(self.call(self.build("cc", "frames")), "0 pixels are wrong in 10000 frames\n")

    def test_the_frames_pass_between_two_gpus_with_no_copy(self) -> None:
        log = Path(self.enterContext(tempfile.TemporaryDirectory()), "log")
        command = *self.on_simulator(), str(self.build("cc", "frames")), "10000", "64", "0", "1"
        self.assertEqual(self.call(*command, AMD_SIM_LOG=str(log)), "0 pixels are wrong in 10000 frames\n")
        packets = [line.split()[0] for line in log.read_text().splitlines()]
        # Besides the two kernels of each frame, a few blits load code and move the count of wrong pixels.
        self.assertIn(packets.count("dispatch") - 2 * 10000, range(20))
        self.assertLess(packets.count("sdma-copy"), 10)

    def test_the_consumers_wait_fails_when_the_producer_is_killed(self) -> None:
        command = self.build("cc", "frames"), "20000", "4000000"
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as consumer:
            # The consumer has a thread of this name once it waits for a frame.
            tasks = Path(f"/proc/{consumer.pid}/task")
            while not any(b"ochre-semaphore" in name.read_bytes() for name in tasks.glob("*/comm")):
                time.sleep(0.01)
            os.kill(int((tasks / f"{consumer.pid}/children").read_text().split()[0]), signal.SIGKILL)
            self.assertRegex(consumer.communicate(timeout=60)[1], "gives -5")

    def test_the_stencil_is_right_on_four_ranks(self) -> None:
        printed = self.call("mpirun.mpich", "-n", "4", self.build("mpicc.mpich", "heat_mpi"))
        self.assertIn("0 of 262144 points are wrong after 200 steps", printed.splitlines())

    def test_each_rank_takes_a_gpu_of_its_own(self) -> None:
        on_simulator, program = self.on_simulator(), self.build("mpicc.mpich", "heat_mpi")
        lines = self.call("mpirun.mpich", "-n", "2", *on_simulator, program).splitlines()
        for rank, processor in enumerate(["gfx1030", "gfx90a"]):
            self.assertIn(f"rank {rank} uses Simulated AMD GPU ({processor})", lines)

    def test_pi_is_right_on_emulated_cpus_without_avx2(self) -> None:
        program = self.build("cc", "pi")
        for model in "qemu64", "Nehalem", "IvyBridge":
            with self.subTest(model):
                printed = self.call("qemu-x86_64", "-cpu", model, program, OCHRE_DEVICES="cpu")
                self.assertIn("pi is 3.14159265359 after", printed)
