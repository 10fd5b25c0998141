"""Runs each kernel of `kernels.cl`, and then makes the host's mistakes. Arguments choose kernels instead."""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

os.environ["PYOPENCL_NO_CACHE"] = "1"

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

ITEMS, GROUP, BYTES = 64, 32, 256
FLAGS = cl.mem_flags
CONTEXT = cl.Context(cl.get_platforms()[0].get_devices()[:1])
QUEUE, OTHER_QUEUE = cl.CommandQueue(CONTEXT), cl.CommandQueue(CONTEXT)
PROGRAM = cl.Program(CONTEXT, Path(__file__).with_name("kernels.cl").read_text()).build(["-w"])
Argument: TypeAlias = cl.Buffer | cl.SVMAllocation | cl.SVM | None
KEPT: list[object] = []


def buffer(flags: int = FLAGS.READ_WRITE, first: int = 0) -> cl.Buffer:
    words = np.zeros(BYTES // 8, np.uint64)
    words[0] = first
    return cl.Buffer(CONTEXT, flags | FLAGS.COPY_HOST_PTR, hostbuf=words)


def svm() -> cl.SVMAllocation:
    allocation = cl.SVMAllocation(CONTEXT, BYTES, 4096, cl.svm_mem_flags.READ_WRITE)
    KEPT.append(allocation)
    return allocation


def usm() -> cl.SVM:
    find = ctypes.CDLL("libOpenCL.so.1").clGetExtensionFunctionAddressForPlatform
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    find.restype, find.argtypes = pointer, [pointer, ctypes.c_char_p]
    device = CONTEXT.devices[0]
    signature = ctypes.CFUNCTYPE(pointer, pointer, pointer, pointer, size, ctypes.c_uint, pointer)
    allocate = signature(find(device.platform.int_ptr, b"clDeviceMemAllocINTEL"))
    start = allocate(CONTEXT.int_ptr, device.int_ptr, None, BYTES, 0, None)
    return cl.SVM(np.ctypeslib.as_array((ctypes.c_char * BYTES).from_address(start)))


def middle_of_svm() -> cl.SVM:
    middle = (ctypes.c_char * (BYTES // 2)).from_address(svm().svm_ptr + BYTES // 2)
    return cl.SVM(np.ctypeslib.as_array(middle))


FIRST_ARGUMENTS: dict[str, Callable[[], Argument]] = {
    "overrun_a_sub_buffer": lambda: buffer().get_sub_region(0, BYTES // 2),
    "overrun_svm": svm,
    "overrun_usm": usm,
    "overrun_through_a_stored_pointer": lambda: buffer(first=svm().svm_ptr),
    "right_negative_index": middle_of_svm,
    "use_freed_svm": svm,
    "use_a_null_argument": lambda: None,
    "write_a_read_only_buffer": lambda: buffer(FLAGS.READ_ONLY),
}


def launch(
    name: str, queue: cl.CommandQueue, first: Argument, after: list[cl.Event] | None = None
) -> cl.Event:
    kernel = cl.Kernel(PROGRAM, name)
    second = cl.LocalMemory(4 * GROUP) if name == "overrun_a_local_argument" else buffer()
    kernel.set_args(first, second, np.int32(ITEMS))
    if name == "use_freed_svm" and first is not None:
        first.release()
    return cl.enqueue_nd_range_kernel(queue, kernel, (ITEMS,), (GROUP,), wait_for=after)


def write(queue: cl.CommandQueue, to: cl.Buffer, source: NDArray[np.int32]) -> None:
    # PyOpenCL waits for a transfer when its event is dropped.
    KEPT.append(cl.enqueue_copy(queue, to, source, is_blocking=False))


def make_the_hosts_mistakes() -> None:
    shared, source = buffer(), np.zeros(ITEMS, np.int32)
    write(QUEUE, shared, source)
    launch("right_reduction", OTHER_QUEUE, shared).wait()
    QUEUE.finish()

    out_of_order = cl.CommandQueue(
        CONTEXT, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    )
    launch("right_flag", out_of_order, shared)
    cl.enqueue_copy(out_of_order, source, shared)
    out_of_order.finish()

    write(QUEUE, shared, source)
    source[5] += 1
    QUEUE.finish()

    mapped, _ = cl.enqueue_map_buffer(QUEUE, shared, cl.map_flags.READ, 0, (ITEMS,), np.int32)
    launch("right_neighbouring_bytes", QUEUE, shared).wait()
    mapped.base.release(QUEUE)
    QUEUE.finish()


def order_commands_rightly() -> None:
    shared, source, gate = buffer(), np.zeros(ITEMS, np.int32), cl.UserEvent(CONTEXT)
    write(QUEUE, shared, source)
    launch("right_components", OTHER_QUEUE, shared, [cl.enqueue_marker(QUEUE)]).wait()
    source[0] = 1
    # Two readers need no order, and the host orders a gated command itself.
    readers = [launch("right_pointer_outside", queue, shared) for queue in (QUEUE, OTHER_QUEUE)]
    gated = launch("right_compare_exchange", cl.CommandQueue(CONTEXT), shared, [gate])
    cl.wait_for_events(readers)
    gate.set_status(cl.command_execution_status.COMPLETE)
    gated.wait()
    # A kernel may use other bytes than a write does.
    launch("right_flag", OTHER_QUEUE, shared)
    cl.enqueue_copy(QUEUE, shared, source[:4], dst_offset=BYTES // 2)
    OTHER_QUEUE.finish()
    # A read may fill the source of a later write.
    KEPT.append(cl.enqueue_copy(QUEUE, source, shared, is_blocking=False))
    write(QUEUE, buffer(), source)
    QUEUE.finish()


def reuse_freed_memory() -> None:
    # In a context of its own, the second allocation has the bytes of the first.
    context = cl.Context(CONTEXT.devices)
    queues = [cl.CommandQueue(context), cl.CommandQueue(context)]
    for queue in queues:
        allocation = cl.SVMAllocation(context, BYTES, 0, cl.svm_mem_flags.READ_WRITE)
        cl.enqueue_svm_memfill(queue, allocation, np.int32(1))
        queue.flush()
        time.sleep(0.1)
        allocation.release()


def main() -> None:
    for name in sys.argv[1:] or PROGRAM.kernel_names.split(";"):
        launch(name, QUEUE, FIRST_ARGUMENTS[name]() if name in FIRST_ARGUMENTS else buffer()).wait()
    if not sys.argv[1:]:
        make_the_hosts_mistakes()
        order_commands_rightly()
        reuse_freed_memory()
    print("The program has survived.")


if __name__ == "__main__":
    main()
