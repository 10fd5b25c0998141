"""Runs OpenCV functions on `UMat`s and on host arrays, and prints a line for each.

A function passes if the results agree and it ran kernels. OpenCV falls back to host code without
a word, so Ochre's trace is searched for failed calls and for buffers that came back to the host.

Usage: ochre run -- python3 opencv_umat.py [FUNCTION]...
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

os.environ |= {
    "OCHRE_LOG": "trace",
    "OPENCV_OPENCL_DEVICE": "Ochre:GPU|CPU:",
    "OPENCV_OPENCL_CACHE_ENABLE": "0",
}

import cv2  # type: ignore[import-not-found]
import numpy as np
from numpy.typing import NDArray


def pictures() -> dict[str, Any]:
    """Smooth scenes with edges and corners. `moved` is `grey`, shifted."""
    noise = np.random.default_rng(1).integers(0, 256, (15, 20, 3), dtype=np.uint8)
    colour = cv2.resize(noise, (320, 240), interpolation=cv2.INTER_CUBIC)
    for n in range(12):
        cv2.rectangle(
            colour, (20 + 22 * n, 30 + 13 * n), (45 + 22 * n, 50 + 13 * n), (n * 20, 255 - n * 9, 0), -1
        )
    grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
    real = grey.astype(np.float32) / 256 + 0.5
    y, x = np.indices(grey.shape, dtype=np.float32)
    return {
        "colour": colour,
        "grey": grey,
        "moved": np.roll(grey, (1, 2), (0, 1)),
        "edges": cv2.Canny(grey, 100, 200),
        "patch": grey[40:72, 60:92].copy(),
        "real": real,
        "other": real[::-1].copy(),
        "double": real.astype(np.float64),
        "x": x * 0.75 + 3.25,
        "y": y * 0.5 + 1.5,
        "square": real[:64, :64].copy(),
        "table": np.arange(255, -1, -1, dtype=np.uint8),
        "corners": cv2.goodFeaturesToTrack(grey, 20, 0.1, 10).reshape(1, -1, 2),
        "descriptors": np.random.default_rng(2).random((100, 64), dtype=np.float32),
    }


class Case(NamedTuple):
    run: Callable[[SimpleNamespace], object]
    # The largest difference allowed, and the share of elements that may exceed it.
    tolerance: float = 0
    outliers: float = 0
    # The buffers that OpenCV reads on the host even when its kernels run: small arguments, partial results.
    downloads: int = 0


AFFINE = np.array([[0.75, 0.25, 3], [-0.25, 1, 9]])
PERSPECTIVE = np.array([*AFFINE, [0.0001, 0, 1]])
SQUARE = np.ones((5, 5), np.uint8)


def subtract_background(p: SimpleNamespace) -> object:
    model = cv2.createBackgroundSubtractorMOG2()
    return [model.apply(frame) for frame in [p.grey] * 8 + [p.moved]][-1]


def places(points: list[Any]) -> object:
    return sorted(point.pt for point in points)


CASES = {
    "add": Case(lambda p: cv2.add(p.grey, p.moved)),
    "subtract": Case(lambda p: cv2.subtract(p.grey, p.moved)),
    "multiply": Case(lambda p: cv2.multiply(p.real, p.other), 1e-6),
    "divide": Case(lambda p: cv2.divide(p.real, p.other), 1e-6),
    "absdiff": Case(lambda p: cv2.absdiff(p.grey, p.moved)),
    "addWeighted": Case(lambda p: cv2.addWeighted(p.grey, 0.3, p.moved, 0.6, 5), 1),
    "scaleAdd": Case(lambda p: cv2.scaleAdd(p.real, 3, p.other), 1e-6),
    "bitwise_xor": Case(lambda p: cv2.bitwise_xor(p.grey, p.moved)),
    "compare": Case(lambda p: cv2.compare(p.grey, p.moved, cv2.CMP_GT)),
    "inRange": Case(lambda p: cv2.inRange(p.colour, (10, 20, 30), (200, 210, 220)), downloads=2),
    "max": Case(lambda p: cv2.max(p.grey, p.moved)),
    "exp": Case(lambda p: cv2.exp(p.real), 1e-5),
    "log": Case(lambda p: cv2.log(p.double), 1e-12),
    "pow": Case(lambda p: cv2.pow(p.real, 2.5), 1e-5),
    "sqrt": Case(lambda p: cv2.sqrt(p.real), 1e-6),
    "magnitude": Case(lambda p: cv2.magnitude(p.real, p.other), 1e-6),
    "phase": Case(lambda p: cv2.phase(p.real, p.other), 1e-2),
    "cartToPolar": Case(lambda p: cv2.cartToPolar(p.real, p.other), 1e-2),
    "polarToCart": Case(lambda p: cv2.polarToCart(p.real, p.other), 1e-5),
    "convertScaleAbs": Case(lambda p: cv2.convertScaleAbs(p.real, alpha=100), 1),
    "normalize": Case(lambda p: cv2.normalize(p.real, None, 0, 1, cv2.NORM_MINMAX), 1e-6, downloads=1),
    "LUT": Case(lambda p: cv2.LUT(p.grey, p.table)),
    "flip": Case(lambda p: cv2.flip(p.colour, -1)),
    "transpose": Case(lambda p: cv2.transpose(p.colour)),
    "merge": Case(lambda p: cv2.merge([p.grey, p.moved, p.edges])),
    "extractChannel": Case(lambda p: cv2.extractChannel(p.colour, 1)),
    "copyMakeBorder": Case(lambda p: cv2.copyMakeBorder(p.colour, 3, 4, 5, 6, cv2.BORDER_REFLECT)),
    "sumElems": Case(lambda p: cv2.sumElems(p.colour), downloads=1),
    "countNonZero": Case(lambda p: cv2.countNonZero(p.edges), downloads=1),
    "minMaxLoc": Case(lambda p: cv2.minMaxLoc(p.real)[:2], downloads=1),
    "reduce": Case(lambda p: cv2.reduce(p.real, 1, cv2.REDUCE_SUM), 1e-3),
    "gemm": Case(lambda p: cv2.gemm(p.descriptors, p.square, 2, p.descriptors, 3), 1e-4),
    "dft": Case(lambda p: cv2.dft(p.real, flags=cv2.DFT_COMPLEX_OUTPUT), 0.05, downloads=2),
    "mulSpectrums": Case(lambda p: cv2.mulSpectrums(*[cv2.merge([p.real, p.other])] * 2, 0), 1e-5),
    "cvtColor_grey": Case(lambda p: cv2.cvtColor(p.colour, cv2.COLOR_BGR2GRAY), 1),
    "cvtColor_HSV": Case(lambda p: cv2.cvtColor(p.colour, cv2.COLOR_BGR2HSV), 1),
    "cvtColor_Lab": Case(lambda p: cv2.cvtColor(p.colour, cv2.COLOR_BGR2Lab), 1),
    "cvtColor_NV12": Case(lambda p: cv2.cvtColor(p.grey, cv2.COLOR_YUV2BGR_NV12), 1),
    "threshold": Case(lambda p: cv2.threshold(p.grey, 100, 255, cv2.THRESH_BINARY)[1]),
    "blur": Case(lambda p: cv2.blur(p.colour, (5, 5)), 1),
    "sqrBoxFilter": Case(lambda p: cv2.sqrBoxFilter(p.real, -1, (3, 3)), 1e-5),
    "GaussianBlur": Case(lambda p: cv2.GaussianBlur(p.colour, (7, 7), 1.5), 1, downloads=1),
    "medianBlur": Case(lambda p: cv2.medianBlur(p.grey, 5)),
    "bilateralFilter": Case(lambda p: cv2.bilateralFilter(p.grey, 5, 30, 3), 1),
    "filter2D": Case(lambda p: cv2.filter2D(p.real, -1, PERSPECTIVE), 1e-5, downloads=1),
    "Sobel": Case(lambda p: cv2.Sobel(p.grey, cv2.CV_16S, 1, 0)),
    "Scharr": Case(lambda p: cv2.Scharr(p.real, -1, 0, 1), 1e-5),
    "Laplacian": Case(lambda p: cv2.Laplacian(p.real, -1, ksize=5), 1e-4),
    "erode": Case(lambda p: cv2.erode(p.colour, SQUARE), downloads=1),
    "morphologyEx": Case(lambda p: cv2.morphologyEx(p.grey, cv2.MORPH_GRADIENT, SQUARE), downloads=1),
    "pyrDown": Case(lambda p: cv2.pyrDown(p.colour), 1),
    "pyrUp": Case(lambda p: cv2.pyrUp(p.grey), 1),
    "resize_linear": Case(lambda p: cv2.resize(p.colour, (401, 333)), 1),
    "resize_area": Case(lambda p: cv2.resize(p.colour, (101, 77), interpolation=cv2.INTER_AREA), 1),
    "resize_sampler": Case(lambda p: cv2.resize(p.grey, (640, 480)), 1),
    "warpAffine": Case(lambda p: cv2.warpAffine(p.real, AFFINE, (300, 200)), 0.05, downloads=2),
    "warpPerspective": Case(
        lambda p: cv2.warpPerspective(p.real, PERSPECTIVE, (300, 200)), 0.05, downloads=2
    ),
    "remap": Case(lambda p: cv2.remap(p.colour, p.x, p.y, cv2.INTER_LINEAR), 1),
    "integral": Case(lambda p: cv2.integral(p.grey)),
    "calcHist": Case(lambda p: cv2.calcHist([p.grey], [0], None, [256], [0, 256])),
    "equalizeHist": Case(lambda p: cv2.equalizeHist(p.grey), 1),
    "CLAHE": Case(lambda p: cv2.createCLAHE().apply(p.grey), 1),
    "blendLinear": Case(lambda p: cv2.blendLinear(p.grey, p.moved, p.real, p.other), 1),
    "Canny": Case(lambda p: cv2.Canny(p.grey, 50, 150), outliers=0.002),
    "cornerHarris": Case(lambda p: cv2.cornerHarris(p.real, 3, 3, 0.04), 1e-6),
    "goodFeaturesToTrack": Case(lambda p: cv2.goodFeaturesToTrack(p.grey, 10, 0.1, 10), downloads=1),
    "HoughLines": Case(
        lambda p: np.sort(host(cv2.HoughLines(p.edges, 1, np.pi / 2, 12)), 0), 1e-5, downloads=3
    ),
    "matchTemplate": Case(
        lambda p: cv2.matchTemplate(p.grey, p.patch, cv2.TM_CCOEFF_NORMED), 1e-2, downloads=3
    ),
    "fastNlMeansDenoising": Case(lambda p: cv2.fastNlMeansDenoising(p.patch), 1),
    "FAST": Case(lambda p: places(cv2.FastFeatureDetector_create().detect(p.grey)), downloads=2),
    "ORB": Case(lambda p: places(cv2.ORB_create(nlevels=1).detect(p.grey)), downloads=3),
    "BFMatcher": Case(
        lambda p: [m.trainIdx for m in cv2.BFMatcher().match(*[p.descriptors] * 2)], downloads=2
    ),
    "HOG": Case(lambda p: detect_people(p.grey), downloads=1),
    "calcOpticalFlowPyrLK": Case(
        lambda p: cv2.calcOpticalFlowPyrLK(p.grey, p.moved, p.corners, None)[0], 0.05, downloads=1
    ),
    "calcOpticalFlowFarneback": Case(
        lambda p: cv2.calcOpticalFlowFarneback(p.grey, p.moved, cv2.UMat(), 0.5, 2, 13, 3, 5, 1.1, 0),
        0.1,
        0.02,
    ),
    "DISOpticalFlow": Case(
        lambda p: cv2.DISOpticalFlow_create(0).calc(p.grey, p.moved, None), 0.5, 0.05, downloads=6
    ),
    "MOG2": Case(subtract_background),
    "StereoBM": Case(lambda p: disparity(p.moved, p.grey), 16, 0.05),
}


def disparity(left: object, right: object) -> object:
    matcher = cv2.StereoBM_create(16, 9)
    # Its kernels do not take any other threshold.
    matcher.setTextureThreshold(0)
    return matcher.compute(left, right)


def detect_people(grey: object) -> object:
    hog = cv2.HOGDescriptor()
    hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    return sorted(map(tuple, hog.detectMultiScale(grey, hitThreshold=-1.5, scale=2, groupThreshold=0)[0]))


def host(result: object) -> NDArray[np.float64]:
    if isinstance(result, tuple | list):
        return np.array([host(part) for part in result], np.float64)
    return np.asarray(result.get() if isinstance(result, cv2.UMat) else result, np.float64)


def traced(action: Callable[[], Any]) -> tuple[Any, str]:
    """The result of an action, and what it wrote to standard error."""
    with tempfile.TemporaryFile("w+") as log:
        saved = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            result = action()
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        log.seek(0)
        return result, log.read()


def verdict(case: Case, arrays: dict[str, Any]) -> str:
    cv2.ocl.setUseOpenCL(False)
    expected = host(case.run(SimpleNamespace(**arrays))).ravel()
    cv2.ocl.setUseOpenCL(True)
    mats = SimpleNamespace(**{name: cv2.UMat(array) for name, array in arrays.items()})
    result, trace = traced(lambda: case.run(mats))
    found = host(result).ravel()
    downloads = trace.count("clEnqueueMapBuffer") + trace.count("clEnqueueReadBuffer")
    if errors := [line for line in trace.splitlines() if " error: " in line]:
        return errors[0]
    if "clEnqueueNDRangeKernel" not in trace or downloads != case.downloads:
        return f"fell back to the host, with {downloads} downloads"
    if found.size != expected.size or not found.size:
        return f"gave {found.size} values for {expected.size}"
    wrong = np.mean(~(abs(found - expected) <= case.tolerance))
    return f"{wrong:.2%} of the values differ" if wrong > case.outliers else "right"


def main() -> int:
    arrays, failed = pictures(), False
    for name in sys.argv[1:] or CASES:
        found, _ = traced(partial(verdict, CASES[name], arrays))
        print(f"{name}: {found}", flush=True)
        failed |= found != "right"
    return failed


if __name__ == "__main__":
    sys.exit(main())
