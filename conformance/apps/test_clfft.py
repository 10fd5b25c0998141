"""clFFT against NumPy. Its kernels are full of barriers. Run these through `ochre run`."""

import ctypes
import unittest
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array
from numpy.typing import NDArray

LIBRARY = ctypes.CDLL("libclFFT.so.2")

# From clFFT.h.
SINGLE, DOUBLE = 1, 2
FORWARD, BACKWARD = -1, 1
OUT_OF_PLACE = 2

BATCH = 3


class ClFftTest(unittest.TestCase):
    def setUp(self) -> None:
        (platform,) = cl.get_platforms()
        self.assertEqual(platform.name, "Ochre")
        self.context = cl.Context(platform.get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)
        self.call("clfftSetup", None)
        self.addCleanup(self.call, "clfftTeardown")

    def call(self, name: str, *arguments: object) -> None:
        self.assertEqual(LIBRARY[name](*arguments), 0, name)

    def transform(self, plan: c_size_t, direction: int, values: object) -> NDArray[Any]:
        source = cl.array.to_device(self.queue, values)
        result = cl.array.zeros_like(source)
        queue, given, made = (byref(c_void_p(it.int_ptr)) for it in (self.queue, source.data, result.data))
        self.call("clfftEnqueueTransform", plan, direction, 1, queue, 0, None, None, given, made, None)
        return np.asarray(result.get())

    def check(self, precision: int, *shape: int) -> None:
        """Transforms a batch of random signals, and transforms them back."""
        dtype, tolerance = (np.complex64, 1e-5) if precision == SINGLE else (np.complex128, 1e-13)
        real, imaginary = np.random.default_rng(1).normal(size=(2, BATCH, *shape))
        signals = (real + 1j * imaginary).astype(dtype)
        plan, lengths = c_size_t(), (c_size_t * len(shape))(*reversed(shape))
        self.call("clfftCreateDefaultPlan", byref(plan), c_void_p(self.context.int_ptr), len(shape), lengths)
        self.call("clfftSetPlanPrecision", plan, precision)
        self.call("clfftSetPlanBatchSize", plan, c_size_t(BATCH))
        self.call("clfftSetResultLocation", plan, OUT_OF_PLACE)
        spectra = self.transform(plan, FORWARD, signals)
        again = self.transform(plan, BACKWARD, spectra)
        self.call("clfftDestroyPlan", byref(plan))
        expected = np.fft.fftn(signals, axes=range(1, 1 + len(shape)))
        self.assertLess(abs(spectra - expected).max(), tolerance * abs(expected).max(), shape)
        self.assertLess(abs(again - signals).max(), tolerance * abs(signals).max(), shape)

    def test_powers_of_two(self) -> None:
        for length in 256, 1024, 4096:
            self.check(SINGLE, length)

    def test_mixed_radices_in_double_precision(self) -> None:
        self.check(DOUBLE, 60)

    def test_two_dimensions(self) -> None:
        self.check(SINGLE, 16, 8)
