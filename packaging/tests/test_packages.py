"""`make install`, the Debian package and the wheel: what they hold, and that it works where it lands."""

import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

from support import BUILT, SOURCE, InstallTest, files

VERSION = tomllib.loads((SOURCE / "Cargo.toml").read_text())["workspace"]["package"]["version"]
PACKAGES = BUILT.parent / "packages"
DEB = PACKAGES / f"ochre_{VERSION}_amd64.deb"
WHEEL = PACKAGES / f"ochre_opencl-{VERSION}-py3-none-linux_x86_64.whl"
PYOPENCL = "pyopencl==2026.1.5"

PROGRAMS = {"bin/ochre", "lib/ochre/libochre.so", "lib/ochre/ochre-cc"}
ROWS = [line.split() for line in (SOURCE / "packaging/files").read_text().splitlines() if line[:1].isalpha()]
SHIPPED = PROGRAMS | {f"{folder}/{Path(file).name}" for file, _, _, folder in ROWS}

SQUARES = """
import numpy, pyopencl, pyopencl.array
platform = next(platform for platform in pyopencl.get_platforms() if platform.name == "Ochre")
assert "ochre_opencl/libochre.so" in open("/proc/self/maps").read()
queue = pyopencl.CommandQueue(pyopencl.Context(platform.get_devices()[-1:]))
numbers = pyopencl.array.arange(queue, 1000, dtype=numpy.int64)
print((numbers * numbers).get().sum())
"""


class MakeInstallTest(InstallTest):
    def test_destdir_gets_everything_and_uninstall_takes_it_back(self) -> None:
        stage = self.folder / "stage"
        self.make("install", DESTDIR=stage, PREFIX="/opt/x", VENDORS="/v")
        expected = {f"opt/x/{name}" for name in (*SHIPPED, "share/man/man1/ochre.1")} | {"v/ochre.icd"}
        self.assertEqual({name for name in files(stage) if "/doc/ochre/" not in name}, expected)
        self.assertEqual((stage / "v/ochre.icd").read_text(), "/opt/x/lib/ochre/libochre.so\n")
        self.make("uninstall", DESTDIR=stage, PREFIX="/opt/x", VENDORS="/v")
        self.assertEqual((files(stage), list(stage.rglob("ochre"))), (set(), []))

    def test_uninstall_leaves_another_copys_registration(self) -> None:
        self.make("install")
        self.assertIn("named another copy", self.make("install", PREFIX=self.folder / "other"))
        self.make("uninstall")
        self.assertEqual(
            (self.vendors / "ochre.icd").read_text(), f"{self.folder}/other/lib/ochre/libochre.so\n"
        )

    def test_a_moved_copy_works_and_says_how_to_register_it(self) -> None:
        self.make("install")
        self.ochre = self.prefix.rename(self.folder / "moved") / "bin/ochre"
        self.assertIn("Ochre", self.call(self.ochre, "run", "clinfo", "--list"))
        findings = self.doctor()
        self.assert_finds(findings, "compiler", "ok", f"{self.folder}/moved/lib/ochre/ochre-cc")
        self.assert_finds(findings, "cpu", "ok")
        self.assert_finds(findings, "registration", "warning", "which is missing")
        (remedy,) = [f["remedy"] for f in findings if (f["remedy"] or "").startswith("To register it: ")]
        self.call("sh", "-c", remedy.removeprefix("To register it: ").replace("sudo ", ""))
        self.assertEqual([f for f in self.doctor() if f["status"] == "warning"], [])

    def test_it_is_listed_beside_another_platform(self) -> None:
        self.make("install", PREFIX=self.folder / "other")
        (self.vendors / "ochre.icd").rename(self.vendors / "other.icd")
        self.make("install")
        findings = self.doctor()
        for prefix in "prefix", "other":
            self.assert_finds(findings, "loader", "ok", f"Ochre, from {self.folder}/{prefix}/lib/ochre")

    def test_a_copy_that_is_registered_twice_is_reported(self) -> None:
        self.make("install")
        (self.vendors / "again.icd").write_text((self.vendors / "ochre.icd").read_text())
        self.assert_finds(self.doctor(), "loader", "warning", "lists this copy of Ochre 2 times")

    def test_no_program_looks_for_libraries_in_the_source(self) -> None:
        self.make("install")
        for name in PROGRAMS:
            self.assertNotRegex(self.call("readelf", "--dynamic", self.prefix / name), "RPATH|RUNPATH")

    def test_the_manual_page_has_each_command_and_no_warning(self) -> None:
        self.make("install")
        page = self.call("man", "--warnings", "--local-file", self.prefix / "share/man/man1/ochre.1")
        for words in "ochre run", "ochre doctor", "ochre build", "ochre cache", "--emit", "OCHRE_CACHE_DIR":
            self.assertIn(words, page)
        self.assertNotRegex(page, r"troff:|ochre probe")


class DebTest(InstallTest):
    def test_it_depends_on_run_time_libraries_alone(self) -> None:
        depends = self.call("dpkg-deb", "--field", DEB, "Depends").split(",")
        expected = {"libc6", "libgcc-s1", "libstdc++6", "libllvm22", "libclang-cpp22", "ocl-icd-libopencl1"}
        self.assertEqual({entry.split()[0] for entry in depends}, expected)

    def test_its_files_are_roots_and_none_outlives_it(self) -> None:
        for line in self.call("dpkg-deb", "--contents", DEB).splitlines():
            self.assertRegex(line, r"^[-d]rw[-x](r-[-x]){2} root/root ")
        self.call("dpkg-deb", "--control", DEB, "control")
        self.assertEqual(files(self.folder / "control"), {"control", "md5sums"})

    def test_it_registers_a_copy_that_works(self) -> None:
        self.call("dpkg-deb", "--extract", DEB, self.prefix)
        others = {"share/man/man1/ochre.1.gz", "share/doc/ochre/copyright", "share/doc/ochre/docs/install.md"}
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
