#!/usr/bin/env python3
"""Runs the same scenarios on HIP, on AMD's OpenCL and on Ochre, over the simulated GPU, and prints a table.

The exit status is 1 if Ochre gives wrong bytes, or costs more than the better of AMD's runtimes with no
reason in exceptions.toml. See docs/amd.md.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from measurement import Measurement
from scenarios import SCENARIOS

HERE = Path(__file__).resolve().parent
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[2] / "target")) / "release"

Results = dict[str, Measurement | None]
"""By the scenario's name. A runtime that lacks the operation has `None`."""


@dataclass
class Side:
    """How to start one runtime."""

    name: str
    interface: str
    library: str
    """HIP's library, or the OpenCL implementation's."""
    variables: dict[str, str] = field(default_factory=dict)
    python: list[str] = field(default_factory=lambda: [sys.executable])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="pattern", help="the scenarios to run, such as 'read*' (all)")
    add("--hip", default="libamdhip64.so.5", metavar="LIBRARY", help="HIP; Ochre uses the ROCr beside it")
    add("--amd-opencl", type=Path, metavar="ROOT", help="a Debian root with rocm-opencl-icd and python3")
    add("--gpu", default="gfx1030", help="the processor of both simulated GPUs (gfx1030)")
    add("--built", type=Path, default=BUILT, help="the folder that has Ochre and the simulator")
    add("--packets", action="store_true", help="list each packet in place of the table")
    return parser.parse_args()


def sides(arguments: argparse.Namespace) -> list[Side]:
    rocm = {"LD_LIBRARY_PATH": os.path.dirname(arguments.hip)} if "/" in arguments.hip else {}
    # HIP 5 assumes that the host can map video memory.
    found = [Side("HIP", "hip", arguments.hip, rocm | {"ROC_ENABLE_LARGE_BAR": "0"})]
    if root := arguments.amd_opencl:
        libraries = root.resolve() / "usr/lib/x86_64-linux-gnu"
        python = [
            f"{libraries}/ld-linux-x86-64.so.2",
            "--library-path",
            str(libraries),
            f"{root}/usr/bin/python3",
        ]
        found.append(Side("AMD's OpenCL", "opencl", "libamdocl64.so", {"ROC_ENABLE_LARGE_BAR": "0"}, python))
    return [*found, Side("Ochre", "opencl", str(arguments.built.resolve() / "libochre.so"), rocm)]


def run(side: Side, names: list[str], arguments: argparse.Namespace) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "only.icd").write_text(side.library)
        variables = {
            "LD_PRELOAD": str(arguments.built.resolve() / "libochre_amd_sim.so"),
            "AMD_SIM_GPUS": f"{arguments.gpu},{arguments.gpu}",
            "AMD_SIM_LOG": f"{folder}/log",
            "OCL_ICD_VENDORS": folder,
            "OCL_ICD_FILENAMES": "",
            "OCHRE_DEVICES": "amd",
            # Loading a variant would add a packet of ROCr's own.
            "OCHRE_SPECIALISE": "off",
        }
        command = [*side.python, "-B", str(HERE / "trial.py"), side.interface, side.library, *names]
        done = subprocess.run(command, env=os.environ | variables | side.variables, stdout=subprocess.PIPE)
    results = {
        name: Measurement(**fields) if fields else None
        for name, fields in map(json.loads, done.stdout.splitlines())
    }
    if missing := [name for name in names if name not in results]:
        sys.exit(f"{side.name} ended with status {done.returncode} in: {missing[0]}")
    return results


def faults(name: str, ochre: Measurement | None, peers: list[Measurement]) -> list[str]:
    """What is wrong with Ochre in one scenario."""
    if ochre is None or not ochre.right:
        return [f"{name}: Ochre does not give the right bytes"]
    exceptions = tomllib.loads((HERE / "exceptions.toml").read_text())["exception"]
    excused = [
        each["cost"] for each in exceptions if any(fnmatch(name, pattern) for pattern in each["scenarios"])
    ]
    return [
        f"{name}: Ochre has {amount} {cost}, where {least} are enough"
        for cost, amount in ochre.costs().items()
        if peers and amount > (least := min(peer.costs()[cost] for peer in peers)) and cost not in excused
    ]


def main() -> int:
    arguments = parse_arguments()
    names = [s.name for s in SCENARIOS if any(fnmatch(s.name, each) for each in arguments.patterns or ["*"])]
    if not names:
        sys.exit("no scenario matches")
    results = {side.name: run(side, names, arguments) for side in sides(arguments)}
    if not arguments.packets:
        print(f"| Scenario | {' | '.join(results)} |\n|---|{'---|' * len(results)}")
    found = []
    for name in names:
        *peers, ochre = row = [each[name] for each in results.values()]
        found += faults(name, ochre, [peer for peer in peers if peer and peer.right])
        if not arguments.packets:
            print(f"| {name} | {' | '.join(str(each or 'none') for each in row)} |")
            continue
        for runtime, each in zip(results, row, strict=True):
            print(f"{name}, on {runtime}: {each}", *(each.packets if each else []), sep="\n    ")
    print(*found, sep="\n", end="\n" * bool(found), file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
