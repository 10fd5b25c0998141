"""The scenarios. Each is one operation between two kernels, so that it needs fences on both sides."""

from dataclasses import dataclass
from itertools import product
from typing import Literal, get_args

KIB, MIB = 1 << 10, 1 << 20

Operation = Literal[
    "write", "read", "copy", "fill", "write rectangle", "read rectangle", "copy rectangle", "migrate", "graph"
]
Dependency = Literal["a kernel", "another queue", "a host function", "a user event"]


@dataclass(frozen=True)
class Scenario:
    operation: Operation
    size: int
    """The bytes that it moves."""
    behind: Dependency | None = None
    """With none, the first kernel has finished before the operation is enqueued."""
    pinned: bool = False
    """The host memory is the runtime's own, and not pageable."""
    blocking: bool = False

    @property
    def name(self) -> str:
        words = (
            ["blocking"] * self.blocking + ["pinned"] * self.pinned + [self.operation, in_units(self.size)]
        )
        return " ".join(words + ([f"behind {self.behind}"] if self.behind else []))

    @property
    def is_pageable(self) -> bool:
        return self.operation.startswith(("write", "read")) and not self.pinned


def in_units(size: int) -> str:
    """Such as `4 B`, `16 KiB` or `1 MiB + 4`."""
    unit, name = next((unit, name) for unit, name in ((MIB, "MiB"), (KIB, "KiB"), (1, "B")) if size >= unit)
    rest = size % unit
    return f"{size // unit} {name}" + (f" + {in_units(rest).removesuffix(' B')}" if rest else "")


def around(*thresholds: int) -> list[int]:
    return [size for threshold in thresholds for size in (threshold, threshold + 4)]


TRANSFERS: list[Operation] = ["write", "read"]
ON_DEVICE: list[Operation] = ["copy", "fill", "write rectangle", "read rectangle", "copy rectangle"]
SMALL_AND_LARGE = [4 * KIB, 2 * MIB]

# The thresholds are those for a blit, one staging slot and a pin, and the size of HIP's pinned pieces.
SCENARIOS = [
    *(
        Scenario(way, size)
        for way, size in product(TRANSFERS, [4, *around(16 * KIB, 64 * KIB, MIB, 32 * MIB)])
    ),
    *(Scenario(way, size, pinned=True) for way, size in product(TRANSFERS, around(16 * KIB))),
    *(Scenario(way, size, "a kernel", blocking=True) for way, size in product(TRANSFERS, [4, 2 * MIB])),
    *(Scenario(way, 2 * MIB, "a kernel", pinned=True) for way in TRANSFERS),
    *(Scenario(way, size, on) for on, way, size in product(get_args(Dependency), TRANSFERS, SMALL_AND_LARGE)),
    *(Scenario(operation, size) for operation, size in product(ON_DEVICE, SMALL_AND_LARGE)),
    *(Scenario("migrate", size, "another queue") for size in around(MIB)),
    Scenario("graph", 4 * KIB),
]
