"""What a scenario cost, from the simulator's log."""

from dataclasses import dataclass

from scenarios import Scenario, in_units

AQL = ("dispatch", "barrier-and", "barrier-value", "cache-flush")
SDMA = ("sdma-copy", "sdma-rectangle", "sdma-fill")
OWN_KERNELS = 2


@dataclass(frozen=True)
class Measurement:
    path: str
    packets: list[str]
    """Each AQL packet with its scopes and each SDMA copy, in the order in which they ran."""
    acquires: int
    releases: int
    """These two count fences of system scope."""
    signals: int
    locked: int
    """Bytes of host memory."""
    waited: bool
    right: bool

    def costs(self) -> dict[str, int]:
        """What Ochre should have no more of than AMD's runtimes."""
        fences = self.acquires + self.releases
        return {"packets": len(self.packets), "system-scope fences": fences, "locked bytes": self.locked}

    def __str__(self) -> str:
        figures = f"{len(self.packets)}, {self.acquires}+{self.releases}, {self.signals}"
        notes = [f"locks {in_units(self.locked)}"] if self.locked else []
        notes += ["waits"] * self.waited + ["**wrong bytes**"] * (not self.right)
        return "; ".join([f"{self.path}: {figures}", *notes])


def parse(line: str) -> tuple[str, dict[str, str]]:
    kind, *fields = line.split()
    return kind, {key: value for key, _, value in (field.partition("=") for field in fields)}


def measure(scenario: Scenario, lines: list[str], *, waited: bool, right: bool) -> Measurement:
    events = [parse(line) for line in lines]
    aql = [fields for kind, fields in events if kind in AQL]
    copies = sum(kind in SDMA for kind, _ in events)
    locked = sum(int(fields["bytes"]) for kind, fields in events if kind in ("lock", "register"))
    # HIP waits for a word in memory with a kernel, which is then counted as a packet but is no blit.
    blits = {fields["kernel"] for kind, fields in events if kind == "dispatch"}
    dispatches = sum(kind == "dispatch" for kind, _ in events)
    has_blit = dispatches > OWN_KERNELS and not (
        copies and scenario.behind == "a user event" and len(blits) == 2
    )
    units = " and ".join(["blit"] * has_blit + ["SDMA"] * (copies > 0)) or "host"
    return Measurement(
        path=("" if locked or not scenario.is_pageable or units == "host" else "staged ") + units,
        packets=[describe(kind, fields) for kind, fields in events if kind in AQL + SDMA],
        acquires=sum(fields["acquire"] == "system" for fields in aql),
        releases=sum(fields["release"] == "system" for fields in aql),
        signals=sum(fields["signal"] != "" for fields in aql) + sum(kind == "sdma-add" for kind, _ in events),
        locked=locked,
        waited=waited,
        right=right,
    )


def describe(kind: str, fields: dict[str, str]) -> str:
    words = [f"queue {fields['queue']}: {kind}"]
    words += [f"{key} {fields[key]}" for key in ("acquire", "release", "bytes") if key in fields]
    return ", ".join(words + [key for key in ("waits", "signal") if fields.get(key)])
