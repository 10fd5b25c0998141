"""Debian's OpenCL programs, unmodified. Run these through `ochre run`."""

import hashlib
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_program(self, *command: str, log: str = "") -> subprocess.CompletedProcess[str]:
        """Runs a command that must succeed, with no files of the user's."""
        folders = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
        variables = os.environ | dict.fromkeys(folders, str(self.home)) | {"OCHRE_LOG": log}
        result = subprocess.run(
            command, env=variables, cwd=self.home, capture_output=True, text=True, timeout=600
        )
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr[-2000:])
        return result

    def test_clinfo_reports_no_error(self) -> None:
        result = self.run_program("clinfo")
        self.assertRegex(result.stdout, r"Number of platforms +1\n +Platform Name +Ochre\n")
        # This line comes from a kernel that clinfo builds.
        self.assertRegex(result.stdout, r"Preferred work group size multiple \(kernel\) +[1-9]")
        complaint = re.compile(r"error -?\d|size mismatch|<\w+:\d+:|invalid", re.IGNORECASE)
        self.assertEqual([line for line in result.stdout.splitlines() if complaint.search(line)], [])
        self.assertEqual(result.stderr, "")

    def test_clpeak_gets_every_figure(self) -> None:
        result = self.run_program(
            "clpeak",
            "--platform",
            "0",
            "--device",
            "0",
            "--enable-xml-dump",
            "--xml-file",
            "peak.xml",
            log="error",
        )
        self.assertEqual(result.stderr, "", "Ochre rejected a call")
        device = ElementTree.parse(self.home / "peak.xml").find("platform/device")
        assert device is not None
        figures = {
            test.tag: [float(leaf.text or 0) for leaf in test.iter() if len(leaf) == 0] for test in device
        }
        for test, count in {
            "global_memory_bandwidth": 5,
            "single_precision_compute": 5,
            "double_precision_compute": 5,
            "integer_compute": 5,
            "integer_compute_fast": 5,
            "transfer_bandwidth": 8,
            "kernel_launch_latency": 1,
        }.items():
            self.assertEqual(sum(figure > 0 for figure in figures.get(test, [])), count, result.stdout)

    def crack(self, password: str) -> str:
        """Has hashcat recover a password from its MD5 hash. Returns Ochre's trace of the calls."""
        digest = hashlib.md5(password.encode()).hexdigest()
        result = self.run_program(
            "hashcat",
            *("--hash-type", "0", "--attack-mode", "3", "--optimized-kernel-enable"),
            *("--quiet", "--potfile-disable", "--backend-ignore-cuda", "--backend-ignore-hip"),
            *(digest, "?l?l?l?l?d"),
            log="trace",
        )
        self.assertIn(f"{digest}:{password}\n", result.stdout)
        return result.stderr

    def test_hashcat_recovers_a_password_from_source_and_then_from_its_binaries(self) -> None:
        self.assertIn("clLinkProgram", self.crack("clay7"))
        again = self.crack("rust3")
        self.assertIn("clCreateProgramWithBinary", again)
        self.assertNotIn("clLinkProgram", again)
