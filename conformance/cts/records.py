"""What is kept of a run: its results, the known failures, and the table in the manual."""

import json
import re
import tomllib
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from suites import SUITES, Result

Key = tuple[str, str]
"""A suite and one of its subtests."""


def load(journal: Path) -> dict[Key, Result]:
    """The results so far. A line that an interruption cut short is left out."""
    results = {}
    for line in journal.read_text().splitlines() if journal.exists() else []:
        with suppress(ValueError, TypeError):
            result = Result(**json.loads(line))
            results[result.suite, result.test] = result
    return results


def append(journal: Path, result: Result) -> None:
    with journal.open("a") as lines:
        lines.write(f"\n{json.dumps(asdict(result))}")


def known_failures(listing: Path, device: str) -> dict[Key, str]:
    """The cause of each failure that is expected on this device."""
    entries = tomllib.loads(listing.read_text()).get("failure", [])
    return {
        (entry["suite"], test): entry["cause"]
        for entry in entries
        if device in entry["devices"]
        for test in entry["tests"]
    }


def surprises(results: list[Result], known: dict[Key, str]) -> list[str]:
    """New failures, and known ones that no longer fail."""
    return [
        f"{result.suite} {result.test}: {result.verdict}, "
        + ("which is new" if result.failed else "but it is listed as a failure")
        for result in results
        if result.failed != ((result.suite, result.test) in known)
    ]


def table(results: list[Result], totals: dict[str, int]) -> str:
    """One row for each suite that was built, given how many subtests it has."""
    rows = ["| Suite | Mode | Passed | Failed | Skipped | Not run |", "|---|---|--:|--:|--:|--:|"]
    for suite in (suite for suite in SUITES if suite.name in totals):
        own = [result for result in results if result.suite == suite.name]
        counts = Counter("fail" if result.failed else result.verdict for result in own)
        figures = [counts["pass"], counts["fail"], counts["skip"], totals[suite.name] - len(own)]
        mode = f"`{' '.join(suite.mode)}`" if suite.mode else "full"
        only = "" if suite.only == "*" else f", only `{suite.only}`"
        rows.append(f"| {suite.name} | {mode}{only} | {' | '.join(map(str, figures))} |")
    return "\n".join(rows)


def publish(page: Path, device: str, text: str) -> None:
    """Replaces what stands between a device's two markers."""
    start, end = f"<!-- {device} -->", f"<!-- /{device} -->"
    between = re.compile(f"{start}.*{end}", re.DOTALL)
    rewritten, found = between.subn(lambda _: f"{start}\n{text}\n{end}", page.read_text())
    if not found:
        raise ValueError(f"{page} has no {start} and {end}")
    page.write_text(rewritten)
