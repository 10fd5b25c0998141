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


@dataclass(frozen=True)
class Suite:
    """Tests that are named for the rules."""

    name: str
    cargo_test: tuple[str, ...]
    """The arguments that choose them."""
    timeout: str
    """A broken rule often shows as a hang, which the tests report after this many seconds."""
    loads_the_library: bool = False


MODEL = Suite("the model", ("--package", "ochre-model", "--test", "core"), "5")
SIMULATOR = Suite(
    "the simulated AMD GPU", ("--package", "ochre-amd-sim", "--test", "amd"), "60", loads_the_library=True
)


@dataclass(frozen=True)
class Mutant:
    """One entry of mutants.toml."""

    rule: int
    fault: str
    file: str
    old: str
    new: str
    weakens_a_fence: bool = False

    def suites(self) -> list[Suite]:
        """Those that must notice it."""
        return [MODEL, SIMULATOR] if self.weakens_a_fence else [MODEL]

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


def failing_tests(copy: Path, suite: Suite, rule: int) -> list[str]:
    """Builds the copy, and runs the suite's tests of one rule."""
    command = ["cargo", "test", "--locked", *suite.cargo_test, "--", f"::r{rule}_"]
    environment = os.environ | {"CARGO_TARGET_DIR": str(copy / "target"), "OCHRE_TEST_TIMEOUT": suite.timeout}
    if suite.loads_the_library:
        # Otherwise a test would build it, and the time taken could pass for a hang.
        subprocess.run(["cargo", "build", "--workspace"], cwd=copy, env=environment, capture_output=True)
    run = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    if not re.search(r"^running [1-9]", run.stdout, re.MULTILINE):
        sys.exit(f"{run.stderr}no test of R{rule} ran on {suite.name}")
    failed = sorted(set(re.findall(r"^test (\S+) \.\.\. FAILED$", run.stdout, re.MULTILINE)))
    return failed or (["a crash of the tests"] if run.returncode else [])


def is_caught(copy: Path, mutant: Mutant) -> bool:
    path = copy / mutant.file
    original = path.read_text()
    path.write_text(original.replace(mutant.old, mutant.new))
    try:
        failed = {suite: failing_tests(copy, suite, mutant.rule) for suite in mutant.suites()}
    finally:
        path.write_text(original)
    for suite, tests in failed.items():
        verdict = f"caught by {', '.join(tests)}" if tests else "NOT CAUGHT"
        print(f"{mutant}, on {suite.name}: {verdict}", flush=True)
    return all(failed.values())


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
    for suite, rule in dict.fromkeys((suite, mutant.rule) for mutant in chosen for suite in mutant.suites()):
        if failed := failing_tests(copy, suite, rule):
            sys.exit(f"with nothing broken, these fail: {', '.join(failed)}")
    caught = sum(is_caught(copy, mutant) for mutant in chosen)
    print(f"{caught} of {len(chosen)} caught")
    return int(caught < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
