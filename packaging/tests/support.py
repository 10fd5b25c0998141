"""What the tests of installed copies share, here and in cli/tests."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
BUILT = SOURCE / os.environ.get("OCHRE_BUILT", "target/release")

PROGRAMS = {"bin/ochre", "lib/ochre/libochre.so", "lib/ochre/ochre-cc"}
ROWS = [line.split() for line in (SOURCE / "packaging/files").read_text().splitlines() if line[:1].isalpha()]
SHIPPED = PROGRAMS | {f"{folder}/{Path(file).name}" for file, _, _, folder in ROWS}

Findings = list[dict[str, Any]]


class InstallTest(unittest.TestCase):
    """Gives each test a folder with an awkward name, and an environment with no settings."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" it's"))).resolve()
        self.prefix, self.vendors = self.folder / "prefix", self.folder / "vendors"
        self.ochre = self.prefix / "bin/ochre"

    def call(self, *command: str | Path, status: int = 0, **variables: str | Path) -> str:
        """Runs a command in the test's folder. Returns its standard output, and then its standard error."""
        variables = {"PATH": "/usr/bin:/bin", "HOME": self.folder, "LANG": "C.UTF-8", **variables}
        result = subprocess.run(
            command, env=variables, cwd=self.folder, capture_output=True, text=True, timeout=300
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def make(self, target: str, status: int = 0, **variables: str | Path) -> str:
        """Runs a target on the finished build, with this test's own PREFIX and VENDORS."""
        variables = {"BUILT": BUILT, "PREFIX": self.prefix, "VENDORS": self.vendors, **variables}
        words = [f"{name}={value}" for name, value in variables.items()]
        return self.call("make", "-C", SOURCE, "--old-file=build", target, *words, status=status)

    def doctor(self, status: int = 0, **variables: str | Path) -> Findings:
        variables = {"OCL_ICD_VENDORS": self.vendors, "OCHRE_DEVICES": "cpu", **variables}
        report = json.loads(self.call(self.ochre, "doctor", "--json", status=status, **variables))
        self.assertEqual(report["ok"], status == 0)
        findings: Findings = report["findings"]
        return findings

    def assert_finds(self, findings: Findings, check: str, status: str, *words: str) -> None:
        texts = [
            f"{f['message']} {f['remedy']}" for f in findings if (f["check"], f["status"]) == (check, status)
        ]
        self.assertTrue(
            any(all(word in text for word in words) for text in texts), json.dumps(findings, indent=1)
        )


def files(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}
