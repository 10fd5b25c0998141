#!/usr/bin/env python3
"""Breaks each rule of docs/transfers.md in turn, and checks that one of the rule's own tests fails.

The changes are made in a copy of the repository, never in the working tree. The exit status is 1 if a
change no longer applies or compiles, or if no test notices it.
"""

import argparse
import filecmp
import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
RULES = range(1, 27)
# A broken rule often shows as a hang, which the tests report after this many seconds.
TEST_TIMEOUT = "5"
CARGO_TEST = ["cargo", "test", "--locked", "--package", "ochre-model", "--test", "core"]


@dataclass(frozen=True)
class Mutant:
    """One entry of mutants.toml."""

    rule: int
    fault: str
    file: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"R{self.rule} ({self.fault})"


def load() -> list[Mutant]:
    return [Mutant(**entry) for entry in tomllib.loads((HERE / "mutants.toml").read_text())["mutant"]]


def problems(mutants: list[Mutant]) -> list[str]:
    """The rules that have no mutant, and the mutants whose text is not in their file exactly once."""
    found = [f"R{rule} has no mutant" for rule in RULES if all(mutant.rule != rule for mutant in mutants)]
    for mutant in mutants:
        count = (ROOT / mutant.file).read_text().count(mutant.old)
        if count != 1:
            found.append(f"{mutant}: its old text is in {mutant.file} {count} times")
    return found


def copy_repository(copy: Path) -> None:
    """Writes only the files that differ, so that a second run builds little."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split(
        "\0"
    ):
        source, target = ROOT / name, copy / name
        if source.is_file() and not (target.exists() and filecmp.cmp(source, target, shallow=False)):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)


def failing_tests(copy: Path, pattern: str) -> list[str]:
    """Builds the copy, and runs the tests whose names contain the pattern."""
    environment = os.environ | {"CARGO_TARGET_DIR": str(copy / "target"), "OCHRE_TEST_TIMEOUT": TEST_TIMEOUT}
    run = subprocess.run(
        [*CARGO_TEST, "--", pattern], cwd=copy, env=environment, capture_output=True, text=True
    )
    if not re.search(r"^running [1-9]", run.stdout, re.MULTILINE):
        sys.exit(f"{run.stderr}no test ran for {pattern}")
    failed = re.findall(r"^test (\S+) \.\.\. FAILED$", run.stdout, re.MULTILINE)
    return failed or (["a crash of the tests"] if run.returncode else [])


def is_caught(copy: Path, mutant: Mutant) -> bool:
    path = copy / mutant.file
    original = path.read_text()
    path.write_text(original.replace(mutant.old, mutant.new))
    try:
        catchers = failing_tests(copy, f"::r{mutant.rule}_")
    finally:
        path.write_text(original)
    print(f"{mutant}: {'caught by ' + ', '.join(catchers) if catchers else 'NOT CAUGHT'}", flush=True)
    return bool(catchers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rules", nargs="*", type=int, metavar="RULE", help="the rules' numbers; by default all"
    )
    parser.add_argument(
        "--check", action="store_true", help="build nothing, and check that each change applies"
    )
    arguments = parser.parse_args()
    mutants = load()
    if found := problems(mutants):
        sys.exit("\n".join(found))
    if arguments.check:
        return 0
    copy = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "mutants"
    copy_repository(copy)
    chosen = [mutant for mutant in mutants if mutant.rule in (arguments.rules or RULES)]
    for rule in sorted({mutant.rule for mutant in chosen}):
        if failed := failing_tests(copy, f"::r{rule}_"):
            sys.exit(f"with nothing broken, these fail: {', '.join(failed)}")
    caught = sum(is_caught(copy, mutant) for mutant in chosen)
    print(f"{caught} of {len(chosen)} caught")
    return int(caught < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
