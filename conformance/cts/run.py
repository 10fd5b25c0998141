#!/usr/bin/env python3
"""Runs a Khronos OpenCL CTS that is already built, one subtest to a process.

Start it through `ochre run --`. It carries on from the results that it finds. The exit status is 1
if a subtest fails that is not a known failure, or if a known failure does not.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from fnmatch import fnmatch
from pathlib import Path

import records
import suites
from suites import SUITES, Result, Subtest, Suite

HERE = Path(__file__).resolve().parent


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def matching(patterns: list[str]) -> list[Suite]:
    return [suite for suite in SUITES if any(fnmatch(suite.name, pattern) for pattern in patterns)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("build", type=Path, help="the CTS's build folder")
    add("suites", nargs="*", metavar="suite", help="names or patterns; by default all that are built")
    add("--device", choices=records.DEVICES, default="cpu", help="the kind of device (cpu)")
    add("--index", type=int, default=0, help="which of that kind (0)")
    add("--every", type=positive, default=1, metavar="N", help="run every Nth subtest, in name order")
    add("--jobs", type=positive, default=1, metavar="N", help="subtests at a time (1)")
    add("--timeout", type=float, default=1200, metavar="SECONDS", help="the limit for each (1200)")
    add(
        "--results",
        type=Path,
        default=Path("target/cts"),
        help="the folder for results and logs (target/cts)",
    )
    add("--retry", action="store_true", help="run failed subtests again")
    add("--known", type=Path, default=HERE / "known-failures.toml", help="the list of known failures")
    add("--publish", metavar="CTS_COMMIT", help="run nothing, and write the device's column in the manual")
    add("--page", type=Path, default=HERE.parent.parent / "docs/conformance.md", help="the manual's page")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.suites if not matching([name])]:
        parser.error(f"no suite {min(unknown)}; there are {', '.join(suite.name for suite in SUITES)}")
    return arguments


def built_suites(build: Path, names: list[str]) -> dict[Suite, Path]:
    wanted = matching(names or ["*"])
    programs = {suite: build.resolve() / "test_conformance" / suite.program for suite in wanted}
    missing = [suite.name for suite, program in programs.items() if not program.is_file()]
    if missing and (names or len(missing) == len(wanted)):
        raise ValueError(f"not built under {build}: {', '.join(missing)}")
    if missing:
        print(f"skipped, because they are not built: {', '.join(missing)}")
    return {suite: program for suite, program in programs.items() if suite.name not in missing}


def run_all(arguments: argparse.Namespace, todo: list[tuple[Suite, Path, Subtest]], journal: Path) -> None:
    settings = {
        "OCHRE_DEVICES": arguments.device,
        "CL_DEVICE_TYPE": "cpu" if arguments.device == "cpu" else "gpu",
        "CL_DEVICE_INDEX": str(arguments.index),
    }

    def run_one(suite: Suite, program: Path, test: Subtest) -> Result:
        log = journal.with_name(f"{suite.name}-{test.name}.log")
        return suites.run(suite, program, test, log, settings, arguments.timeout)

    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        for done, future in enumerate(as_completed([pool.submit(run_one, *job) for job in todo]), 1):
            result = future.result()
            records.append(journal, result)
            print(f"[{done}/{len(todo)}] {result.verdict:7} {result.suite} {result.test}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)


def main() -> int:
    arguments = parse_arguments()
    known = records.known_failures(arguments.known, arguments.device)
    programs = built_suites(arguments.build, arguments.suites)
    tests = {suite: suites.subtests(suite, program) for suite, program in programs.items()}
    journal = arguments.results.resolve() / arguments.device / "results.jsonl"
    journal.parent.mkdir(parents=True, exist_ok=True)
    if not arguments.publish:
        done = {
            key for key, result in records.load(journal).items() if not (arguments.retry and result.failed)
        }
        chosen = [
            (suite, programs[suite], test) for suite in tests for test in tests[suite][:: arguments.every]
        ]
        run_all(arguments, [job for job in chosen if (job[0].name, job[2].name) not in done], journal)

    current = {(suite.name, test.name) for suite in tests for test in tests[suite]}
    results = [result for key, result in records.load(journal).items() if key in current]
    column = records.column(results, {suite: len(names) for suite, names in tests.items()})
    if arguments.publish:
        records.publish(arguments.page, arguments.device, column, arguments.publish)
    table = records.table([arguments.device], [column])
    surprises = records.surprises(results, known)
    print(table, *surprises, f"The logs are in {journal.parent}.", sep="\n")
    return 1 if surprises else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyError as error:
        sys.exit(f"a known failure has no {error}")
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("interrupted; the same command carries on")
