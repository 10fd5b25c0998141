"""PyOpenCL's arrays and algorithms against NumPy. Run these through `ochre run`."""

import unittest

import numpy as np
import pyopencl as cl
import pyopencl.algorithm
import pyopencl.array
import pyopencl.clmath
import pyopencl.reduction
import pyopencl.scan
from numpy.testing import assert_allclose, assert_array_equal

# Many groups, the last of them partly filled.
LENGTH = 100_003


class PyOpenCLTest(unittest.TestCase):
    def setUp(self) -> None:
        (platform,) = cl.get_platforms()
        self.assertEqual(platform.name, "Ochre")
        self.context = cl.Context(platform.get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)
        random = np.random.default_rng(1)
        self.integers = random.integers(-1000, 1000, LENGTH, dtype=np.int32)
        self.reals = random.uniform(0.5, 2, LENGTH)

    def upload(self, values: object) -> cl.array.Array:
        return cl.array.to_device(self.queue, values)

    def test_array_arithmetic(self) -> None:
        a = self.upload(self.integers)
        assert_array_equal((3 * a + a * a - 7).get(), 3 * self.integers + self.integers**2 - 7)
        assert_array_equal((a[5:] - a[:-5]).get(), self.integers[5:] - self.integers[:-5])

    def test_array_functions(self) -> None:
        for dtype, tolerance in (np.float32, 1e-5), (np.float64, 1e-14):
            reals = self.reals.astype(dtype)
            result = cl.clmath.exp(cl.clmath.sin(self.upload(reals)))
            assert_allclose(result.get(), np.exp(np.sin(reals)), rtol=tolerance)

    def test_built_in_reductions(self) -> None:
        a, x = self.upload(self.integers), self.upload(self.reals)
        self.assertEqual(cl.array.sum(a).get(), self.integers.sum())
        self.assertEqual(cl.array.max(x).get(), self.reals.max())
        assert_allclose(cl.array.dot(x, x).get(), self.reals @ self.reals, rtol=1e-12)

    def test_custom_reduction(self) -> None:
        squares = cl.reduction.ReductionKernel(
            self.context, np.int64, "0", "a + b", "(long)v[i] * v[i]", arguments="__global const int *v"
        )
        self.assertEqual(
            squares(self.upload(self.integers)).get(), (self.integers.astype(np.int64) ** 2).sum()
        )

    def test_scans(self) -> None:
        inclusive = cl.scan.InclusiveScanKernel(self.context, np.int32, "a + b", "0")
        exclusive = cl.scan.ExclusiveScanKernel(self.context, np.int32, "a + b", "0")
        sums = np.cumsum(self.integers)
        assert_array_equal(inclusive(self.upload(self.integers)).get(), sums)
        assert_array_equal(exclusive(self.upload(self.integers)).get(), sums - self.integers)

    def test_selection_by_scan(self) -> None:
        kept, count, _ = cl.algorithm.copy_if(self.upload(self.integers), "ary[i] > 300")
        assert_array_equal(kept.get()[: int(count.get())], self.integers[self.integers > 300])
