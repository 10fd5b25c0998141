"""The tarball, the Debian package and the wheel: what they hold, and that it works where it lands."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
import unittest
import zipfile
from pathlib import Path

from support import BUILT, SHIPPED, SOURCE, InstallTest, files

VERSION = tomllib.loads((SOURCE / "Cargo.toml").read_text())["workspace"]["package"]["version"]
PACKAGES = SOURCE / os.environ.get("OCHRE_PACKAGES", "target/packages")
IS_PORTABLE = (BUILT.parent / "toolchain").is_dir()
PLATFORM = "manylinux_2_28_x86_64" if IS_PORTABLE else "linux_x86_64"
TARBALL = PACKAGES / f"ochre-{VERSION}-x86_64-linux.tar.xz"
DEB = PACKAGES / f"ochre_{VERSION}_amd64.deb"
WHEEL = PACKAGES / f"ochre_opencl-{VERSION}-py3-none-{PLATFORM}.whl"
PYOPENCL = "pyopencl==2026.1.5"
GLIBC = {
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "ld-linux-x86-64.so.2",
}

SQUARES = """
import numpy, pyopencl, pyopencl.array
platform = next(platform for platform in pyopencl.get_platforms() if platform.name == "Ochre")
assert "ochre_opencl/libochre.so" in open("/proc/self/maps").read()
queue = pyopencl.CommandQueue(pyopencl.Context(platform.get_devices()[-1:]))
numbers = pyopencl.array.arange(queue, 1000, dtype=numpy.int64)
print((numbers * numbers).get().sum())
"""


@unittest.skipUnless(IS_PORTABLE, "this is not a portable build, which needs micromamba, mamba or conda")
class PortableTest(InstallTest):
    def unpack(self) -> None:
        self.call("tar", "--extract", "--file", TARBALL)
        self.prefix = self.folder / TARBALL.name.removesuffix(".tar.xz")
        self.ochre = self.prefix / "bin/ochre"

    def test_the_tarball_runs_where_it_is_unpacked(self) -> None:
        self.unpack()
        self.assertIn("Ochre", self.call(self.ochre, "run", "clinfo", "--list"))
        self.assert_finds(self.doctor(), "cpu", "ok")
        for target, store in ("sm_90", "st.global"), ("gfx1100", "global_store"):
            (self.folder / "k.cl").write_text("kernel void k(global float *p) { *p = sin(*p); }")
            self.assertIn(store, self.call(self.ochre, "build", "k.cl", "--target", target, "--emit", "asm"))

    def test_its_programs_need_only_glibc_2_28(self) -> None:
        self.unpack()
        for name in (name for name in SHIPPED if not name.startswith("include/")):
            text = self.call("readelf", "--dynamic", "--version-info", self.prefix / name)
            self.assertLessEqual(set(re.findall(r"Shared library: \[(.*)\]", text)), GLIBC, name)
            self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", text))), 28, name)
            self.assertNotRegex(text, "RPATH|RUNPATH")

    def test_it_has_the_licences_of_what_is_linked_in(self) -> None:
        self.unpack()
        text = (self.prefix / "share/doc/ochre/THIRD-PARTY-LICENSES").read_text()
        for words in "LLVM Exceptions", "GCC RUNTIME LIBRARY EXCEPTION", "For zlib", "For zstd", "- clap ":
            self.assertIn(words, text)

    def test_no_package_is_over_50_mb(self) -> None:
        for package in TARBALL, DEB, WHEEL:
            self.assertLessEqual(package.stat().st_size, 50_000_000, package.name)


class DebTest(InstallTest):
    def test_it_depends_on_run_time_libraries_alone(self) -> None:
        depends = self.call("dpkg-deb", "--field", DEB, "Depends").split(",")
        expected = {"libc6", "ocl-icd-libopencl1"}
        if not IS_PORTABLE:
            expected |= {"libgcc-s1", "libstdc++6", "libllvm22", "libclang-cpp22"}
        self.assertEqual({entry.split()[0] for entry in depends}, expected)

    def test_its_files_are_roots_and_none_outlives_it(self) -> None:
        for line in self.call("dpkg-deb", "--contents", DEB).splitlines():
            self.assertRegex(line, r"^[-d]rw[-x](r-[-x]){2} root/root ")
        self.call("dpkg-deb", "--control", DEB, "control")
        self.assertEqual(files(self.folder / "control"), {"control", "md5sums"})

    def test_it_registers_a_copy_that_works(self) -> None:
        self.call("dpkg-deb", "--extract", DEB, self.prefix)
        others = {
            f"share/doc/ochre/{name}" for name in ("copyright", "THIRD-PARTY-LICENSES", "docs/install.md")
        }
        others.add("share/man/man1/ochre.1.gz")
        self.assertLessEqual(SHIPPED | others, files(self.prefix / "usr"))
        icd = self.prefix / "etc/OpenCL/vendors/ochre.icd"
        self.assertEqual(icd.read_text(), "/usr/lib/ochre/libochre.so\n")
        self.ochre = self.prefix / "usr/bin/ochre"
        self.assert_finds(self.doctor(), "cpu", "ok")


class WheelTest(InstallTest):
    def test_it_holds_ochre_and_one_file_for_pyopencl(self) -> None:
        names = {
            name for name in zipfile.ZipFile(WHEEL).namelist() if not re.match(r"[^/]*\.dist-info/", name)
        }
        own = {"__init__.py", "__main__.py"} | {Path(name).name for name in SHIPPED}
        self.assertEqual(names, {f"ochre_opencl/{name}" for name in own} | {"pyopencl/.libs/ochre.icd"})

    def test_it_has_the_licences(self) -> None:
        names = {Path(name).name for name in zipfile.ZipFile(WHEEL).namelist()}
        self.assertLessEqual({"LICENSE-MIT", "LICENSE-APACHE", "NOTICE", "THIRD-PARTY-LICENSES"}, names)

    def test_pyopencl_finds_it_with_no_variable_set(self) -> None:
        # pip's launchers cannot start from a path with a quote in it.
        environment = Path(self.enterContext(tempfile.TemporaryDirectory()))
        python, self.ochre = environment / "bin/python", environment / "bin/ochre"
        self.call(sys.executable, "-m", "venv", environment)
        # This call alone has the user's environment, for pip's own settings.
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", "--no-compile", WHEEL, PYOPENCL], check=True
        )

        self.assertEqual(self.call(python, "-c", SQUARES).strip(), str(sum(n * n for n in range(1000))))
        # This loader is ocl-icd 2.3.5, which reads both of the variables that `ochre run` sets.
        count = "import pyopencl; print(len(pyopencl.get_platforms()))"
        self.assertEqual(self.call(self.ochre, "run", python, "-c", count).strip(), "1")
        findings = self.doctor(OCL_ICD_VENDORS="")
        self.assert_finds(findings, "loader", "ok", "Ochre, from", "site-packages/ochre_opencl/libochre.so")
        self.assert_finds(findings, "registration", "ok", "pyopencl/.libs/ochre.icd")

        self.call(python, "-m", "pip", "uninstall", "--yes", "ochre-opencl")
        self.assertEqual(list(environment.rglob("*ochre*")), [])
