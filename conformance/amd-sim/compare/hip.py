"""The scenarios' operations in HIP."""

import ctypes
import os
from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t, c_uint, c_void_p
from functools import cache

from runtime import ITEMS, KERNEL_BODY, Address, Buffer, Library, Queue, Rectangle, Runtime

SOURCE = f"""#define ID __builtin_amdgcn_workitem_id_x()
extern "C" __global__ void add(unsigned *p, unsigned count, unsigned stride) {{ {KERNEL_BODY} }}"""
TO_DEVICE, TO_HOST, ON_DEVICE = 1, 2, 3
NON_BLOCKING = 1
NO_TIMING = 2
EQUAL = 1
CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_uint, c_void_p)


class Hip(Runtime):
    def __init__(self, library: str) -> None:
        # From version 6 on, the compiler is a library of its own.
        compiler = [] if ".so.5" in library else [library.replace("libamdhip64", "libhiprtc")]
        self.hip = Library(library, *compiler)
        self.hip.call("hipInit", 0)
        self.gpus: dict[Queue, int] = {}
        self.callbacks: list[object] = []
        self.stream = cache(self.new_stream)
        self.kernel = cache(self.load_kernel)
        self.flag = self.pinned(4)

    def make(self, name: str, *arguments: object) -> int:
        """Calls a function whose first parameter receives a handle."""
        handle = c_size_t()
        self.hip.call(name, byref(handle), *arguments)
        return handle.value

    def load_kernel(self, gpu: int) -> int:
        self.hip.call("hipSetDevice", gpu)
        program, size = self.make("hiprtcCreateProgram", SOURCE.encode(), b"add.hip", 0, 0, 0), c_size_t()
        # HIP 5 does not take the processor from the current device.
        option = f"--gpu-architecture={os.environ['AMD_SIM_GPUS'].split(',')[gpu]}"
        self.hip.call("hiprtcCompileProgram", program, 1, byref(c_char_p(option.encode())))
        self.hip.call("hiprtcGetCodeSize", program, byref(size))
        code = ctypes.create_string_buffer(size.value)
        self.hip.call("hiprtcGetCode", program, code)
        self.callbacks.append(code)
        return self.make("hipModuleGetFunction", self.make("hipModuleLoadData", code), b"add")

    def new_stream(self, gpu: int, _index: int) -> Queue:
        self.hip.call("hipSetDevice", gpu)
        stream = Queue(self.make("hipStreamCreateWithFlags", NON_BLOCKING))
        self.gpus[stream] = gpu
        return stream

    def on(self, queue: Queue, name: str, *arguments: object) -> None:
        """Calls a function whose last parameter is a stream."""
        self.hip.call("hipSetDevice", self.gpus[queue])
        self.hip.call(name, *arguments, queue)

    def use_gpus(self, count: int) -> None:
        # A status other than 0 says that the access is already there.
        for gpu in range(count if count > 1 else 0):
            self.hip.call("hipSetDevice", gpu)
            self.hip.word("hipDeviceEnablePeerAccess", 1 - gpu, 0)

    def queue(self, gpu: int, index: int) -> Queue:
        return self.stream(gpu, index)

    def buffer(self, size: int) -> Buffer:
        self.hip.call("hipSetDevice", 0)
        return Buffer(self.make("hipMalloc", size))

    def pinned(self, size: int) -> Address:
        return Address(self.make("hipHostMalloc", size, 0))

    def write(self, queue: Queue, to: Buffer, source: Address, size: int, *, blocking: bool) -> None:
        self.on(queue, "hipMemcpyWithStream" if blocking else "hipMemcpyAsync", to, source, size, TO_DEVICE)

    def read(self, queue: Queue, to: Address, source: Buffer, size: int, *, blocking: bool) -> None:
        self.on(queue, "hipMemcpyWithStream" if blocking else "hipMemcpyAsync", to, source, size, TO_HOST)

    def copy(self, queue: Queue, to: Buffer, source: Buffer, size: int) -> None:
        self.on(queue, "hipMemcpyAsync", to, source, size, ON_DEVICE)

    def fill(self, queue: Queue, to: Buffer, word: int, size: int) -> None:
        self.on(queue, "hipMemsetD32Async", to, word, size // 4)

    def rectangle(self, queue: Queue, to: int, source: int, shape: Rectangle, kind: int) -> None:
        self.on(
            queue, "hipMemcpy2DAsync", to, shape.pitch, source, shape.pitch, shape.width, shape.height, kind
        )

    def write_rectangle(self, queue: Queue, to: Buffer, source: Address, shape: Rectangle) -> None:
        self.rectangle(queue, to, source, shape, TO_DEVICE)

    def read_rectangle(self, queue: Queue, to: Address, source: Buffer, shape: Rectangle) -> None:
        self.rectangle(queue, to, source, shape, TO_HOST)

    def copy_rectangle(self, queue: Queue, to: Buffer, source: Buffer, shape: Rectangle) -> None:
        self.rectangle(queue, to, source, shape, ON_DEVICE)

    def migrate(self, queue: Queue, buffer: Buffer, size: int) -> Buffer:
        self.hip.call("hipSetDevice", 1)
        twin = Buffer(self.make("hipMalloc", size))
        self.on(queue, "hipMemcpyPeerAsync", twin, 1, buffer, 0, size)
        return twin

    def launch(self, queue: Queue, buffer: Buffer, count: int, stride: int) -> None:
        values = [c_size_t(value) for value in (buffer, count, stride)]
        arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
        kernel = self.kernel(self.gpus[queue])
        self.hip.call("hipSetDevice", self.gpus[queue])
        self.hip.call("hipModuleLaunchKernel", kernel, 1, 1, 1, ITEMS, 1, 1, 0, queue, arguments, 0)

    def follow(self, queue: Queue, other: Queue) -> None:
        self.hip.call("hipSetDevice", self.gpus[other])
        event = self.make("hipEventCreateWithFlags", NO_TIMING)
        self.on(other, "hipEventRecord", event)
        self.hip.call("hipStreamWaitEvent", queue, event, 0)

    def host_function(self, queue: Queue, function: Callable[[], None]) -> None:
        self.callbacks.append(CALLBACK(lambda *_: function()))
        self.hip.call("hipStreamAddCallback", queue, self.callbacks[-1], 0, 0)

    def gate(self, queue: Queue) -> Callable[[], None]:
        """HIP has no user events. The nearest thing is a wait for a word that the host writes."""
        flag = c_uint.from_address(self.flag)
        opened = flag.value + 1
        self.hip.call("hipStreamWaitValue32", queue, self.flag, opened, EQUAL, 0xFFFF_FFFF)
        return lambda: setattr(flag, "value", opened)

    def record(self, queue: Queue, commands: Callable[[], None]) -> Callable[[], None]:
        graph = c_size_t()
        self.hip.call("hipStreamBeginCapture", queue, 0)
        commands()
        self.hip.call("hipStreamEndCapture", queue, byref(graph))
        executable = self.make("hipGraphInstantiate", graph, 0, 0, 0)
        return lambda: self.on(queue, "hipGraphLaunch", executable)

    def finish(self, queue: Queue) -> None:
        self.on(queue, "hipStreamSynchronize")
