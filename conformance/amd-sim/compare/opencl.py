"""The scenarios' operations in OpenCL, on the only platform that the loader finds."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from functools import cache

from runtime import (
    ITEMS,
    KERNEL_BODY,
    Address,
    Buffer,
    Function,
    Library,
    Queue,
    Rectangle,
    Runtime,
    UnsupportedError,
    WordFunction,
)

SOURCE = f"""#define ID get_local_id(0)
kernel void add(global uint *p, uint count, uint stride) {{ {KERNEL_BODY} }}"""
GPU = 1 << 2
ALLOC_HOST_PTR = 1 << 4
READ_AND_WRITE = 3
COMPLETE = 0
CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_void_p)


def words(*values: int) -> ctypes.Array[c_size_t]:
    return (c_size_t * len(values))(*values)


class WithExtensions(Library):
    def __init__(self) -> None:
        super().__init__("libOpenCL.so.1")
        self.platform = c_size_t()
        self.call("clGetPlatformIDs", 1, byref(self.platform), 0)

    def function(self, name: str) -> Function:
        if not name.endswith("KHR"):
            return super().function(name)
        if address := self.word("clGetExtensionFunctionAddressForPlatform", self.platform, name.encode()):
            return WordFunction(address)
        raise UnsupportedError(name)


class OpenCl(Runtime):
    def __init__(self) -> None:
        self.cl = WithExtensions()
        self.devices = words(0, 0)
        self.cl.call("clGetDeviceIDs", self.cl.platform, GPU, 2, self.devices, 0)
        self.open = cache(self.new_context)
        self.context, self.kernel = self.open(1)
        self.queue_of = cache(self.new_queue)
        self.callbacks: list[object] = []
        self.waits: dict[Queue, list[int]] = {}
        """The wait list of each queue's next command."""
        self.recording = 0

    def make(self, name: str, *arguments: object) -> int:
        """Calls a function whose last parameter receives a status."""
        status = c_int()
        handle = self.cl.word(name, *arguments, byref(status))
        if status.value:
            raise RuntimeError(f"{name} gave {status.value}")
        return handle

    def new_context(self, gpus: int) -> tuple[int, int]:
        context = self.make("clCreateContext", 0, gpus, self.devices, 0, 0)
        program = self.make("clCreateProgramWithSource", context, 1, byref(c_char_p(SOURCE.encode())), 0)
        self.cl.call("clBuildProgram", program, 0, 0, b"", 0, 0)
        return context, self.make("clCreateKernel", program, b"add")

    def new_queue(self, context: int, gpu: int, _index: int) -> Queue:
        return Queue(self.make("clCreateCommandQueue", context, self.devices[gpu], 0))

    def enqueue(self, name: str, queue: Queue, *arguments: object, event: object = 0) -> None:
        """AMD's runtime may keep a command back until a flush, and HIP never does. So each is flushed."""
        waits = self.waits.pop(queue, [])
        self.cl.call(name, queue, *arguments, len(waits), words(*waits) if waits else 0, event)
        self.cl.call("clFlush", queue)

    def marker(self, queue: Queue) -> int:
        event = c_size_t()
        self.enqueue("clEnqueueMarkerWithWaitList", queue, event=byref(event))
        return event.value

    def use_gpus(self, count: int) -> None:
        self.context, self.kernel = self.open(count)

    def queue(self, gpu: int, index: int) -> Queue:
        return self.queue_of(self.context, gpu, index)

    def buffer(self, size: int) -> Buffer:
        return Buffer(self.make("clCreateBuffer", self.context, 0, size, 0))

    def pinned(self, size: int) -> Address:
        buffer = self.make("clCreateBuffer", self.context, ALLOC_HOST_PTR, size, 0)
        queue = self.queue(0, 0)
        return Address(self.make("clEnqueueMapBuffer", queue, buffer, 1, READ_AND_WRITE, 0, size, 0, 0, 0))

    def write(self, queue: Queue, to: Buffer, source: Address, size: int, *, blocking: bool) -> None:
        self.enqueue("clEnqueueWriteBuffer", queue, to, blocking, 0, size, source)

    def read(self, queue: Queue, to: Address, source: Buffer, size: int, *, blocking: bool) -> None:
        self.enqueue("clEnqueueReadBuffer", queue, source, blocking, 0, size, to)

    def copy(self, queue: Queue, to: Buffer, source: Buffer, size: int) -> None:
        if self.recording:
            self.cl.call("clCommandCopyBufferKHR", self.recording, 0, 0, source, to, 0, 0, size, 0, 0, 0, 0)
        else:
            self.enqueue("clEnqueueCopyBuffer", queue, source, to, 0, 0, size)

    def fill(self, queue: Queue, to: Buffer, word: int, size: int) -> None:
        self.enqueue("clEnqueueFillBuffer", queue, to, byref(c_uint(word)), 4, 0, size)

    @staticmethod
    def rectangle(shape: Rectangle) -> list[object]:
        """Both origins, the region, and both pairs of pitches."""
        return [words(0, 0, 0), words(0, 0, 0), words(shape.width, shape.height, 1), *[shape.pitch, 0] * 2]

    def write_rectangle(self, queue: Queue, to: Buffer, source: Address, shape: Rectangle) -> None:
        self.enqueue("clEnqueueWriteBufferRect", queue, to, 0, *self.rectangle(shape), source)

    def read_rectangle(self, queue: Queue, to: Address, source: Buffer, shape: Rectangle) -> None:
        self.enqueue("clEnqueueReadBufferRect", queue, source, 0, *self.rectangle(shape), to)

    def copy_rectangle(self, queue: Queue, to: Buffer, source: Buffer, shape: Rectangle) -> None:
        self.enqueue("clEnqueueCopyBufferRect", queue, source, to, *self.rectangle(shape))

    def migrate(self, queue: Queue, buffer: Buffer, size: int) -> Buffer:
        """The next command that uses the buffer moves it."""
        return buffer

    def launch(self, queue: Queue, buffer: Buffer, count: int, stride: int) -> None:
        for index, value in enumerate([c_size_t(buffer), c_uint(count), c_uint(stride)]):
            self.cl.call("clSetKernelArg", self.kernel, index, ctypes.sizeof(value), byref(value))
        shape = [self.kernel, 1, 0, words(ITEMS), words(ITEMS)]
        if self.recording:
            self.cl.call("clCommandNDRangeKernelKHR", self.recording, 0, 0, *shape, 0, 0, 0, 0)
        else:
            self.enqueue("clEnqueueNDRangeKernel", queue, *shape)

    def follow(self, queue: Queue, other: Queue) -> None:
        self.waits[queue] = [self.marker(other)]

    def host_function(self, queue: Queue, function: Callable[[], None]) -> None:
        """A GPU has no native kernels. The usual substitute is a callback that sets a user event."""
        earlier, set_event = self.marker(queue), self.gate(queue)

        def run(*_: object) -> None:
            function()
            set_event()

        self.callbacks.append(CALLBACK(run))
        self.cl.call("clSetEventCallback", earlier, COMPLETE, self.callbacks[-1], 0)

    def gate(self, queue: Queue) -> Callable[[], None]:
        event = self.make("clCreateUserEvent", self.context)
        self.waits[queue] = [event]
        return lambda: self.cl.call("clSetUserEventStatus", event, COMPLETE)

    def record(self, queue: Queue, commands: Callable[[], None]) -> Callable[[], None]:
        self.recording = graph = self.make("clCreateCommandBufferKHR", 1, words(queue), 0)
        commands()
        self.recording = 0
        self.cl.call("clFinalizeCommandBufferKHR", graph)
        return lambda: self.cl.call("clEnqueueCommandBufferKHR", 0, 0, graph, 0, 0, 0)

    def finish(self, queue: Queue) -> None:
        self.cl.call("clFinish", queue)
