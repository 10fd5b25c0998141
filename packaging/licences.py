#!/usr/bin/env python3
"""Prints the licences of all that a build of Ochre contains and that others wrote.

Usage: licences.py [TOOLCHAIN]
TOOLCHAIN is the conda environment of a portable build, whose libraries are linked in.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
LINKED_IN = [
    "llvmdev",
    "clangdev",
    "libstdcxx-devel_linux-64",
    "libgcc-devel_linux-64",
    "zlib",
    "zstd-static",
]
LICENCE_NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")
DEBIAN_LIBCLC = Path("/usr/share/doc/libclc-22/copyright")

Part = tuple[str, list[Path]]
"""A name with its version and its terms, and the files that have those terms in full."""


def output(*command: str) -> str:
    return subprocess.run(command, cwd=HERE, check=True, stdout=subprocess.PIPE, text=True).stdout


def crates() -> Iterator[Part]:
    rows = [line.split() for line in (HERE / "files").read_text().splitlines() if not line.startswith("#")]
    shipped = [f"--package={row[1]}" for row in rows if row[1] != "-"]
    tree = output("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", *shipped)
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    platform = "--filter-platform=x86_64-unknown-linux-gnu"
    for crate in json.loads(output("cargo", "metadata", "--locked", "--format-version=1", platform))[
        "packages"
    ]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in used:
            files = Path(crate["manifest_path"]).parent.iterdir()
            texts = [file for file in files if file.is_file() and file.name.upper().startswith(LICENCE_NAMES)]
            yield f"{crate['name']} {crate['version']} ({crate['license']})", texts


def libraries(toolchain: Path) -> Iterator[Part]:
    for name in LINKED_IN:
        (record,) = toolchain.glob(f"conda-meta/{name}-[0-9]*.json")
        package = json.loads(record.read_text())
        files = Path(package["extracted_package_dir"], "info/licenses").rglob("*")
        yield (
            f"{name} {package['version']} ({package['license']})",
            [file for file in files if file.is_file()],
        )
    yield (
        "GCC's exception for its run-time libraries",
        [*toolchain.glob("share/licenses/*/RUNTIME.LIBRARY.EXCEPTION")],
    )


def embedded() -> Iterator[Part]:
    rust = Path(output("rustc", "--print=sysroot").strip(), "share/doc/rust/licenses")
    yield "Rust's standard library (MIT OR Apache-2.0)", [*rust.glob("MIT.txt"), *rust.glob("Apache-2.0.txt")]
    from_debian = DEBIAN_LIBCLC.is_file() and not os.environ.get("OCHRE_LIBCLC")
    yield (
        "libclc, and clang's opencl-c-base.h (Apache-2.0 WITH LLVM-exception)",
        [DEBIAN_LIBCLC] * from_debian,
    )


def main() -> None:
    parts = [*(libraries(Path(sys.argv[1])) if sys.argv[1:] else []), *embedded(), *crates()]
    print("Ochre contains these works. Each of their licence texts follows once.\n")
    users: dict[bytes, list[str]] = {}
    for name, files in parts:
        print(f"- {name}")
        for file in sorted(files):
            users.setdefault(file.read_bytes().strip(), []).append(name.split(" (")[0])
    sys.stdout.flush()
    for text, names in users.items():
        sys.stdout.buffer.write(f"\n{'=' * 80}\nFor {', '.join(names)}:\n\n".encode() + text + b"\n")


if __name__ == "__main__":
    main()
