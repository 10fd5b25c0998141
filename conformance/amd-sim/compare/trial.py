"""Runs scenarios on one runtime, in a process that has the simulator preloaded.

Usage: trial.py hip LIBRARY NAME...   or   trial.py opencl - NAME...
It prints a line of JSON for each, which `measurement.Measurement` describes.
"""

import ctypes
import json
import mmap
import os
import sys
import threading
from array import array
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from hip import Hip
from measurement import Measurement, measure
from opencl import OpenCl
from scenarios import SCENARIOS, Scenario

from runtime import ITEMS, Address, Buffer, Queue, Rectangle, Runtime, UnsupportedError

SIMULATOR = ctypes.CDLL(None)
PATIENCE = 0.3
"""A call that has not returned after this many seconds is waiting for the stopped GPU."""
ROW = 256
"""The bytes in a row of a rectangle. As many again lie between rows."""
FILLER = 0x0F0F0F0F


class HostMemory:
    def __init__(self, runtime: Runtime, contents: "array[int]", *, pinned: bool = False) -> None:
        self.size = 4 * len(contents)
        self.pages = mmap.mmap(-1, self.size, mmap.MAP_PRIVATE)
        ordinary = Address(ctypes.addressof(ctypes.c_char.from_buffer(self.pages)))
        self.address = runtime.pinned(self.size) if pinned else ordinary
        self.set(contents)

    def set(self, contents: "array[int]") -> None:
        ctypes.memmove(self.address, contents.tobytes(), self.size)

    def get(self) -> "array[int]":
        return array("I", ctypes.string_at(self.address, self.size))


class Trial:
    """One run of a scenario, on new memory. It works out the right bytes as it goes."""

    def __init__(self, runtime: Runtime, scenario: Scenario) -> None:
        self.runtime, self.scenario = runtime, scenario
        self.shape = Rectangle(ROW, scenario.size // ROW, 2 * ROW)
        self.size = scenario.size * (2 if "rectangle" in scenario.operation else 1)
        gpus = 2 if scenario.operation == "migrate" else 1
        runtime.use_gpus(gpus)
        self.first = runtime.queue(0, 0)
        self.queue = runtime.queue(gpus - 1, 1) if scenario.behind == "another queue" else self.first
        self.expected: dict[Buffer, array[int]] = {}
        self.memories: list[HostMemory] = []
        self.source, self.target = self.new_buffer(), self.new_buffer()
        self.host_words = self.noise()
        self.host = HostMemory(runtime, self.host_words, pinned=scenario.pinned)

    def noise(self) -> "array[int]":
        return array("I", os.urandom(self.size))

    def new_buffer(self) -> Buffer:
        """A buffer of random words."""
        buffer, words = self.runtime.buffer(self.size), self.noise()
        self.memories.append(HostMemory(self.runtime, words))
        self.runtime.write(self.first, buffer, self.memories[-1].address, self.size, blocking=True)
        self.expected[buffer] = words
        return buffer

    def launch(self, queue: Queue, buffer: Buffer) -> None:
        words = self.expected[buffer]
        count = min(ITEMS, len(words))
        stride = len(words) // count
        self.runtime.launch(queue, buffer, count, stride)
        for index in range(0, count * stride, stride):
            words[index] = (words[index] + 1) % (1 << 32)

    def move(self, to: "array[int]", source: "array[int]") -> None:
        if "rectangle" not in self.scenario.operation:
            to[:] = source
            return
        for start in range(0, len(to), 2 * ROW // 4):
            to[start : start + ROW // 4] = source[start : start + ROW // 4]

    def operate(self) -> Buffer:
        """Enqueues the operation, and returns the buffer for the second kernel."""
        runtime, queue, host, size = self.runtime, self.queue, self.host.address, self.size
        source, target, expected = self.source, self.target, self.expected
        match self.scenario.operation:
            case "write":
                runtime.write(queue, source, host, size, blocking=self.scenario.blocking)
            case "write rectangle":
                runtime.write_rectangle(queue, source, host, self.shape)
            case "read":
                runtime.read(queue, host, source, size, blocking=self.scenario.blocking)
            case "read rectangle":
                runtime.read_rectangle(queue, host, source, self.shape)
            case "copy" | "graph":
                runtime.copy(queue, target, source, size)
            case "copy rectangle":
                runtime.copy_rectangle(queue, target, source, self.shape)
            case "fill":
                runtime.fill(queue, source, FILLER, size)
                expected[source] = array("I", [FILLER]) * (size // 4)
            case "migrate":
                moved = runtime.migrate(queue, source, size)
                expected[moved] = expected.pop(source)
                del expected[target]
                return moved
        match self.scenario.operation.split()[0]:
            case "write":
                self.move(expected[source], self.host_words)
            case "read":
                self.move(self.host_words, expected[source])
            case "copy" | "graph":
                self.move(expected[target], expected[source])
                return target
        return source

    def add_dependency(self) -> Callable[[], None]:
        """Puts the scenario's dependency after the first kernel, and returns what ends it."""
        match self.scenario.behind:
            case "another queue":
                self.runtime.follow(self.queue, self.first)
            case "a host function":
                self.runtime.host_function(self.queue, lambda: None)
            case "a user event":
                return self.runtime.gate(self.queue)
        return lambda: None

    def prepare(self) -> Callable[[], bool]:
        """Returns what is measured. That returns whether the caller was made to wait."""
        for buffer in self.expected:
            self.launch(self.first, buffer)
        self.runtime.finish(self.first)
        if self.scenario.operation != "graph":
            return self.run

        def commands() -> None:
            self.launch(self.queue, self.source)
            self.launch(self.queue, self.operate())

        launch_graph = self.runtime.record(self.queue, commands)
        return lambda: self.while_stopped(launch_graph, lambda: None)

    def run(self) -> bool:
        SIMULATOR.amd_sim_pause(self.scenario.behind is not None)
        self.launch(self.first, self.source)
        if self.scenario.behind is None:
            self.runtime.finish(self.first)
        end_dependency = self.add_dependency()
        return self.while_stopped(lambda: self.launch(self.queue, self.operate()), end_dependency)

    def while_stopped(self, enqueue: Callable[[], None], end_dependency: Callable[[], None]) -> bool:
        """Enqueues while the GPU is stopped, and finishes. Returns whether the enqueue had to wait."""
        returned, waited = threading.Event(), threading.Event()

        def resume() -> None:
            if not returned.wait(PATIENCE * (1 + self.size / (8 << 20))):
                waited.set()
            SIMULATOR.amd_sim_pause(False)
            end_dependency()

        SIMULATOR.amd_sim_pause(True)
        resumer = threading.Thread(target=resume)
        resumer.start()
        try:
            enqueue()
        finally:
            returned.set()
            resumer.join()
        self.runtime.finish(self.queue)
        return waited.is_set()

    def is_right(self) -> bool:
        if self.host.get() != self.host_words:
            return False
        result = HostMemory(self.runtime, self.noise())
        for buffer, words in self.expected.items():
            self.runtime.read(self.queue, result.address, buffer, self.size, blocking=True)
            if result.get() != words:
                return False
        return True


def run(runtime: Runtime, scenario: Scenario, log: Path) -> Measurement:
    """The second run is measured, since a runtime sets things up at their first use."""
    first, measured = Trial(runtime, scenario), Trial(runtime, scenario)
    first.prepare()()
    was_right = first.is_right()
    work = measured.prepare()
    start = log.stat().st_size
    waited = work()
    lines = log.read_bytes()[start:].decode().splitlines()
    return measure(scenario, lines, waited=waited, right=was_right and measured.is_right())


def main() -> None:
    interface, library, *names = sys.argv[1:]
    runtime = Hip(library) if interface == "hip" else OpenCl()
    for scenario in SCENARIOS:
        if scenario.name in names:
            try:
                result = asdict(run(runtime, scenario, Path(os.environ["AMD_SIM_LOG"])))
            except UnsupportedError:
                result = {}
            print(json.dumps([scenario.name, result]), flush=True)


if __name__ == "__main__":
    main()
