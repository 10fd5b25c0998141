"""Measures how a build's processor time and memory grow when a program grows ten times.

usage: python3 bench/build_growth.py OCHRE-CC TARGET [SHAPE]...
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

START = "kernel void k(global float *p) { size_t i = get_global_id(0); float x = p[i];\n"
END = "p[i] = x; }\n"

KERNELS = [
    "size_t i = get_global_id(0); if (i < n) p[i] = sqrt(p[i]) * N + exp(q[i]);",
    """size_t i = get_global_id(0); float sum = 0;
    for (int j = 0; j < n; j++) sum += q[i * n + j] * q[j] + N;
    p[i] = sum;""",
    """local float part[256]; size_t i = get_local_id(0); part[i] = q[get_global_id(0)] * N;
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) part[i] += part[i + step];
    }
    if (i == 0) p[get_group_id(0)] = part[0];""",
]


def kernels(count: int) -> str:
    """Maps, loops and reductions in turn."""
    bodies = (
        KERNELS[n % len(KERNELS)].replace("* N", f"* {n}").replace("+ N", f"+ {n}") for n in range(count)
    )
    return "".join(
        f"kernel void k{n}(global float *p, global const float *q, int n) {{ {body} }}\n"
        for n, body in enumerate(bodies)
    )


def functions(count: int) -> str:
    """One kernel that calls each function once."""
    helpers = (f"float f{n}(float x) {{ return x > {n} ? x * {n}.5f : x + {n}; }}\n" for n in range(count))
    return "".join(helpers) + START + "".join(f"x = f{n}(x);\n" for n in range(count)) + END


def arguments(count: int) -> str:
    """One kernel that calls a function of many parameters 200 times."""
    parameters = ", ".join(f"float a{n}" for n in range(count))
    helper = f"float f({parameters}) {{ return a0 * a{count - 1} + get_local_id(0); }}\n"
    return helper + START + f"x = f({', '.join('x' * count)});\n" * 200 + END


def statements(count: int) -> str:
    """One kernel of straight code, as generators write."""
    return START + "".join(f"x = x * p[i + {n}] + {n}.5f;\n" for n in range(count)) + END


def branches(count: int) -> str:
    """One kernel of conditional stores."""
    return START + "".join(f"if (x > {n}) {{ p[i + {n}] = x; x *= 0.5f; }}\n" for n in range(count)) + END


def barriers(count: int) -> str:
    """One kernel of exchanges through local memory."""
    wait = "barrier(CLK_LOCAL_MEM_FENCE);"
    steps = (f"part[l] = x; {wait} x += part[(l + {n}) % 256]; {wait}\n" for n in range(1, count // 2 + 1))
    return START + "local float part[256]; size_t l = get_local_id(0);\n" + "".join(steps) + END


def constants(count: int) -> str:
    """One table of numbers."""
    numbers = "".join(f"{n * 7919 % 10007}.5f,\n" for n in range(count))
    return f"constant float table[] = {{{numbers}}};\n{START}x += table[i];\n{END}"


# Each shape with its usual size.
SHAPES: list[tuple[Callable[[int], str], int]] = [
    (kernels, 30),
    (functions, 100),
    (arguments, 100),
    (statements, 500),
    (branches, 50),
    (barriers, 10),
    (constants, 50_000),
]


def measure(compiler: str, target: str, source: str, runs: int) -> tuple[float, float]:
    """The least processor seconds and the least peak MiB of some builds."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.cl")
        path.write_text(source)
        for _ in range(runs):
            process = subprocess.Popen([compiler, target, path, os.devnull])
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                sys.exit("the build failed")
            results.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(time for time, _ in results), min(memory for _, memory in results)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    compiler, target, *wanted = sys.argv[1:]
    print("| Program | Seconds | At ten times | Ratio | MiB | At ten times |\n|---|--:|--:|--:|--:|--:|")
    for shape, size in SHAPES:
        if not wanted or shape.__name__ in wanted:
            (time, memory), (later, more) = (
                measure(compiler, target, shape(n), 2) for n in (size, 10 * size)
            )
            figures = f"{time:.2f} | {later:.2f} | {later / time:.1f} | {memory:.0f} | {more:.0f}"
            print(f"| {size:,} {shape.__name__} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
