"""Has cargo build Ochre for a wheel. With OCHRE_BUILT set, it packs the build in that folder instead.

OCHRE_WHEEL_PLATFORM is then the wheel's platform tag, if that build is a portable one.
"""

import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WheelHook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("Ochre has no editable install. Leave out -e, or use target/release/ochre run.")
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            raise SystemExit("Ochre runs only on Linux on x86-64.")
        root = Path(self.root)
        lines = (root / "packaging/files").read_text().splitlines()
        crate_of = dict(line.split()[:2] for line in lines if line and not line.startswith("#"))
        built = root / (os.environ.get("OCHRE_BUILT") or build(root, set(crate_of.values()) - {"-"}))
        for name, crate in crate_of.items():
            path = (root if crate == "-" else built) / name
            build_data["force_include"][str(path)] = f"ochre_opencl/{path.name}"
        if (licences := built / "THIRD-PARTY-LICENSES").is_file():
            build_data["extra_metadata"][str(licences)] = licences.name
        tag = os.environ.get("OCHRE_WHEEL_PLATFORM") or "linux_x86_64"
        build_data |= {"pure_python": False, "tag": f"py3-none-{tag}"}


def build(root: Path, crates: set[str]) -> Path:
    """Returns the folder of a new release build."""
    if not shutil.which("cargo"):
        raise SystemExit("Building Ochre needs a current stable Rust. https://rustup.rs installs one.")
    target = root / (os.environ.get("CARGO_TARGET_DIR") or "target")
    command = ["cargo", "build", "--release", "--locked", f"--target-dir={target}"]
    command += [f"--package={crate}" for crate in sorted(crates)]
    if subprocess.run(command, cwd=root).returncode != 0:
        packages = (root / "packaging/build-packages").read_text().strip()
        raise SystemExit(
            "Ochre did not build. It needs a current stable Rust, and LLVM 22 with clang and libclc.\n"
            f"On Debian 12 or 13: sudo apt-get install {packages}"
        )
    return target / "release"
