"""What a scenario can ask of a GPU runtime."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NewType

Queue = NewType("Queue", int)
Buffer = NewType("Buffer", int)
Address = NewType("Address", int)
"""An address in host memory."""
Function = Callable[..., int]
WordFunction = ctypes.CFUNCTYPE(ctypes.c_size_t)
"""The type of a C function whose result is a whole word."""

KERNEL_BODY = "if (ID < count) p[ID * stride] += 1;"
"""The kernel that every scenario runs, as one group of `ITEMS` work-items."""
ITEMS = 256


@dataclass(frozen=True)
class Rectangle:
    """Rows of `width` bytes, which start `pitch` bytes apart on both sides."""

    width: int
    height: int
    pitch: int


class UnsupportedError(Exception):
    """The runtime has no such operation."""


class Library:
    """Calls C functions, with each integer as a whole word. That suits every integer parameter on x86-64."""

    def __init__(self, *names: str) -> None:
        self.libraries = [ctypes.CDLL(name) for name in names]

    def function(self, name: str) -> Function:
        found = [library for library in self.libraries if hasattr(library, name)]
        if not found:
            raise UnsupportedError(name)
        return WordFunction((name, found[0]))

    def word(self, name: str, *arguments: object) -> int:
        """Returns the function's result as an address."""
        return self.function(name)(*(ctypes.c_size_t(a) if isinstance(a, int) else a for a in arguments))

    def call(self, name: str, *arguments: object) -> None:
        """Calls a function whose status is 0 for success."""
        if status := ctypes.c_int(self.word(name, *arguments)).value:
            raise RuntimeError(f"{name} gave {status}")


class Runtime(ABC):
    """No operation blocks unless it says so, or the runtime cannot do otherwise."""

    @abstractmethod
    def use_gpus(self, count: int) -> None:
        """Makes later queues and buffers belong to this many GPUs."""

    @abstractmethod
    def queue(self, gpu: int, index: int) -> Queue:
        """An in-order queue. The same numbers give the same queue."""

    @abstractmethod
    def buffer(self, size: int) -> Buffer:
        """Video memory."""

    @abstractmethod
    def pinned(self, size: int) -> Address:
        """Host memory from the runtime's own allocator."""

    @abstractmethod
    def write(self, queue: Queue, to: Buffer, source: Address, size: int, *, blocking: bool) -> None: ...

    @abstractmethod
    def read(self, queue: Queue, to: Address, source: Buffer, size: int, *, blocking: bool) -> None: ...

    @abstractmethod
    def copy(self, queue: Queue, to: Buffer, source: Buffer, size: int) -> None: ...

    @abstractmethod
    def fill(self, queue: Queue, to: Buffer, word: int, size: int) -> None: ...

    @abstractmethod
    def write_rectangle(self, queue: Queue, to: Buffer, source: Address, shape: Rectangle) -> None: ...

    @abstractmethod
    def read_rectangle(self, queue: Queue, to: Address, source: Buffer, shape: Rectangle) -> None: ...

    @abstractmethod
    def copy_rectangle(self, queue: Queue, to: Buffer, source: Buffer, shape: Rectangle) -> None: ...

    @abstractmethod
    def migrate(self, queue: Queue, buffer: Buffer, size: int) -> Buffer:
        """Brings a buffer of the first GPU to the second, whose queue this is."""

    @abstractmethod
    def launch(self, queue: Queue, buffer: Buffer, count: int, stride: int) -> None: ...

    @abstractmethod
    def follow(self, queue: Queue, other: Queue) -> None:
        """Makes the queue's next command wait for all that the other has so far."""

    @abstractmethod
    def host_function(self, queue: Queue, function: Callable[[], None]) -> None:
        """Runs a function between the queue's earlier commands and its later ones."""

    @abstractmethod
    def gate(self, queue: Queue) -> Callable[[], None]:
        """Makes the queue's next command wait until the result has been called."""

    @abstractmethod
    def record(self, queue: Queue, commands: Callable[[], None]) -> Callable[[], None]:
        """Makes a graph of the launches and copies that `commands` enqueues. The result launches it."""

    @abstractmethod
    def finish(self, queue: Queue) -> None: ...
