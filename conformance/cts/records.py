"""What is kept of a run: its results, the known failures, and the table in the manual."""

import json
import tomllib
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from suites import SUITES, Result, Suite

Key = tuple[str, str]
"""A suite and one of its subtests."""

DEVICES = ("cpu", "nvidia", "amd")
"""The kinds of device, in the order of their columns in the manual."""

Column = dict[tuple[str, str], str]
"""One device's cells, by the first two cells of their row: the suite and its mode."""

START, END = "<!-- results -->", "<!-- /results -->"
COMMIT_ROW = ("CTS commit", "")
NOT_RUN = "not run"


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


def row_name(suite: Suite) -> tuple[str, str]:
    mode = f"`{' '.join(suite.mode)}`" if suite.mode else "full"
    only = "" if suite.only == "*" else f", only `{suite.only}`"
    return suite.name, mode + only


def column(results: list[Result], totals: dict[Suite, int]) -> Column:
    """A cell for each suite that has results, given how many subtests each has."""
    cells = {}
    for suite, total in totals.items():
        own = [result for result in results if result.suite == suite.name]
        verdicts = Counter("fail" if result.failed else result.verdict for result in own)
        counts = [
            (verdicts["pass"], "{} passed"),
            (verdicts["fail"], "**{} failed**"),
            (verdicts["skip"], "{} skipped"),
            (total - len(own), "{} not run"),
        ]
        if own:
            cells[row_name(suite)] = ", ".join(text.format(count) for count, text in counts if count)
    return cells


def table(headings: list[str], columns: list[Column]) -> str:
    """A row for each suite that some device has run in its present mode."""
    rows = [["Suite", "Mode", *headings], ["---"] * (2 + len(headings))]
    for name in [*map(row_name, SUITES), COMMIT_ROW]:
        if any(name in cells for cells in columns):
            rows.append([*name, *(cells.get(name, NOT_RUN) for cells in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def parse_table(text: str) -> tuple[list[str], list[Column]]:
    """The headings and the columns from which `table` made this text."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.strip().splitlines()]
    if len(rows) < 2 or any(len(row) != 2 + len(DEVICES) for row in rows):
        raise ValueError(f"the table must have a suite, a mode and a column for each of {', '.join(DEVICES)}")
    columns = [
        {(row[0], row[1]): row[index] for row in rows[2:] if row[index] != NOT_RUN}
        for index in range(2, 2 + len(DEVICES))
    ]
    return rows[0][2:], columns


def publish(page: Path, device: str, cells: Column, commit: str) -> None:
    """Replaces one device's column of the page's table, and keeps the headings and the other columns."""
    before, _, rest = page.read_text().partition(START)
    old, found, after = rest.partition(END)
    if not found:
        raise ValueError(f"{page} has no {START} and {END}")
    headings, columns = parse_table(old)
    columns[DEVICES.index(device)] = cells | {COMMIT_ROW: f"`{commit}`"}
    page.write_text(f"{before}{START}\n{table(headings, columns)}\n{END}{after}")
