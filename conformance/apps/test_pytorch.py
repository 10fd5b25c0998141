"""PyTorch and PyOpenCL on one NVIDIA GPU, in one process. Run this through `ochre run`."""

import ctypes
import importlib
import importlib.util
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
from numpy.testing import assert_array_equal

NVIDIA = 0x10DE
LENGTH = 1 << 20
# Each work-item takes `steps` steps of a linear congruential generator.
SOURCE = """kernel void advance(global uint *p, uint steps) {
    uint x = p[get_global_id(0)];
    for (uint i = 0; i < steps; i++) x = x * 1664525 + INCREMENT;
    p[get_global_id(0)] = x;
}"""


def use_opencl(device: cl.Device, increment: int) -> None:
    """Makes a context, builds a program, runs it, checks its result and releases everything."""
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    kernel = cl.Program(context, SOURCE).build([f"-DINCREMENT={increment}"]).advance
    values = np.arange(LENGTH, dtype=np.uint32)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    launches, steps = 40, 5000
    for _ in range(launches):
        kernel(queue, values.shape, None, buffer, np.uint32(steps))
    result = np.empty_like(values)
    cl.enqueue_copy(queue, result, buffer)

    # All those steps together multiply by one number and add another.
    factor, term = 1, 0
    for _ in range(launches * steps):
        factor, term = factor * 1664525 % 2**32, (term * 1664525 + increment) % 2**32
    assert_array_equal(result, values * np.uint32(factor) + np.uint32(term))


class PyTorchTest(unittest.TestCase):
    def setUp(self) -> None:
        if importlib.util.find_spec("torch") is None:
            self.skipTest("PyTorch is not installed")
        self.torch = importlib.import_module("torch")
        if not self.torch.cuda.is_available():
            self.skipTest("PyTorch finds no NVIDIA GPU")
        (platform,) = cl.get_platforms()
        self.assertEqual(platform.name, "Ochre")
        gpus = [device for device in platform.get_devices() if device.vendor_id == NVIDIA]
        if not gpus:
            self.skipTest("Ochre lists no NVIDIA GPU")
        # Both take their order of GPUs from the driver.
        self.device = gpus[0]

    def test_a_tensor_is_changed_in_place_and_copied(self) -> None:
        context = cl.Context([self.device])
        queue, kernel = cl.CommandQueue(context), cl.Program(context, SOURCE).build(["-DINCREMENT=7"]).advance
        tensor = self.torch.arange(LENGTH + 1, dtype=self.torch.int32, device="cuda")[1:]
        self.torch.cuda.synchronize()
        # PyOpenCL takes a pointer as an array, whose bytes the host never touches.
        pointer = np.ctypeslib.as_array((ctypes.c_uint32 * LENGTH).from_address(tensor.data_ptr()))
        expected, copied = np.arange(1, LENGTH + 1, dtype=np.uint32), np.empty(LENGTH, np.uint32)
        for argument in cl.SVM(pointer), cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=pointer):
            kernel(queue, (LENGTH,), None, argument, np.uint32(1)).wait()
            expected = expected * np.uint32(1664525) + np.uint32(7)
            assert_array_equal(tensor.cpu().numpy().view(np.uint32), expected)
        cl.enqueue_copy(queue, copied, cl.SVM(pointer))
        assert_array_equal(copied, expected)

    def test_an_allocation_becomes_a_tensor(self) -> None:
        context = cl.Context([self.device])
        queue, values = cl.CommandQueue(context), np.arange(LENGTH, dtype=np.int32)
        allocation = cl.SVMAllocation(context, values.nbytes, 0, cl.svm_mem_flags.READ_WRITE)
        cl.enqueue_copy(queue, allocation, values)
        interface = {"shape": (LENGTH,), "typestr": "<i4", "data": (allocation.svm_ptr, False), "version": 3}
        self.torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda").mul_(3)
        self.torch.cuda.synchronize()
        cl.enqueue_copy(queue, values, allocation)
        assert_array_equal(values, 3 * np.arange(LENGTH))

    def test_a_graph_is_captured_and_replayed_while_opencl_works(self) -> None:
        torch = self.torch
        source = torch.zeros(LENGTH, dtype=torch.int64, device="cuda")
        # This loads PyTorch's kernels before the capture.
        (source * 3 + 1).sum().item()
        round_done, stop = threading.Event(), threading.Event()

        def keep_using_opencl() -> None:
            increment = 1
            while not stop.is_set():
                try:
                    use_opencl(self.device, increment)
                finally:
                    round_done.set()
                increment += 2

        with ThreadPoolExecutor(1) as pool:
            background = pool.submit(keep_using_opencl)
            try:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    tripled = source * 3
                    # OpenCL is used from the capturing thread, and for a whole round from the other.
                    use_opencl(self.device, 1013904223)
                    for _ in range(2):
                        round_done.clear()
                        while not (round_done.wait(0.1) or background.done()):
                            pass
                    result = tripled + 1
                for start in range(100):
                    values = torch.arange(start, start + LENGTH)
                    source.copy_(values)
                    graph.replay()
                    self.assertTrue(torch.equal(result.cpu(), values * 3 + 1))
            finally:
                stop.set()
            background.result()
        use_opencl(self.device, 12345)
