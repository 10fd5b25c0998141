"""`ochre doctor`, `build` and `cache`, from an installed copy."""

import json
from typing import Any

from support import BUILT, InstallTest, files

KERNEL = """#include "scale.h"
kernel void scale(global float *values, float by) {
    local float tile[N];
    tile[get_local_id(0)] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] = SCALE(tile[N - 1 - get_local_id(0)], by);
}
"""


class CommandTest(InstallTest):
    def setUp(self) -> None:
        super().setUp()
        self.make("install")


class RegisterTest(CommandTest):
    def test_a_conda_environment_gets_the_file_and_loses_it_again(self) -> None:
        conda = self.folder / "conda"
        vendors = conda / "etc/OpenCL/vendors"
        self.assertIn("no conda environment", self.call(self.ochre, "register", "--conda", status=1))
        self.call("sh", "-c", 'umask 077 && exec "$0" register --conda', self.ochre, CONDA_PREFIX=conda)
        self.assertIn("Ochre", self.call("clinfo", "--list", OCL_ICD_VENDORS=vendors))
        self.assertEqual((vendors / "ochre.icd").stat().st_mode & 0o777, 0o644)
        self.assertIn("is removed", self.call(self.ochre, "unregister", "--conda", CONDA_PREFIX=conda))
        self.assertIn("does not exist", self.call(self.ochre, "unregister", "--conda", CONDA_PREFIX=conda))

    def test_another_copy_is_replaced_but_is_unregistered_only_once_it_has_gone(self) -> None:
        other, place = self.folder / "other", ("--vendors", self.vendors)
        self.make("install", PREFIX=other)
        self.assertIn("names another copy", self.call(self.ochre, "unregister", *place))
        self.assertIn(f"in place of {other}", self.call(self.ochre, "register", *place))
        self.call(other / "bin/ochre", "register", *place)
        (other / "lib/ochre/libochre.so").unlink()
        self.call(self.ochre, "unregister", *place)
        self.assertEqual(files(self.vendors), set())


class DoctorTest(CommandTest):
    def test_without_a_loader_both_commands_say_how_to_get_one(self) -> None:
        (self.folder / "libOpenCL.so.1").write_text("")
        self.assert_finds(self.doctor(LD_LIBRARY_PATH=self.folder), "loader", "warning", "dnf install")
        self.assertIn("dnf install", self.call(self.ochre, "run", "true", LD_LIBRARY_PATH=self.folder))
        self.assertEqual(self.call(self.ochre, "run", "true"), "")

    def test_a_sound_copy_passes_every_check(self) -> None:
        findings = self.doctor()
        passed = {finding["check"] for finding in findings if finding["status"] == "ok"}
        self.assertEqual(
            passed, {"library", "settings", "loader", "registration", "compiler", "cache", "cpu"}
        )
        self.assertRegex(self.call(self.ochre, "doctor", OCL_ICD_VENDORS=self.vendors), r"\nOchre \S+ works")

    def test_bad_settings_are_named_here_and_in_the_log_but_not_unasked(self) -> None:
        findings = self.doctor(OCHRE_CACHE_SIZE="lots", OCHRE_DEVICE="cpu")
        self.assert_finds(findings, "settings", "warning", 'OCHRE_CACHE_SIZE="lots"', "default")
        self.assert_finds(findings, "settings", "warning", "OCHRE_DEVICE is not a setting")
        clinfo = self.ochre, "run", "clinfo", "--list"
        self.assertEqual(self.call(*clinfo, OCHRE_DEVICES="fpga"), self.call(*clinfo))
        self.assertIn(
            'warn: OCHRE_DEVICES="fpga"', self.call(*clinfo, OCHRE_DEVICES="fpga", OCHRE_LOG="warn")
        )

    def test_a_missing_llvm_is_named_with_its_package(self) -> None:
        compiler = self.prefix / "lib/ochre/ochre-cc"
        compiler.write_bytes(compiler.read_bytes().replace(b"libLLVM.so.22.1\0", b"libLLVM.so.22.x\0"))
        self.assert_finds(self.doctor(status=1), "compiler", "failed", "libLLVM.so.22", "libllvm22")

    def test_missing_and_damaged_parts_fail(self) -> None:
        (self.prefix / "lib/ochre/ochre-cc").unlink()
        findings = self.doctor(status=1)
        self.assert_finds(findings, "compiler", "failed", "ochre-cc is missing")
        self.assert_finds(findings, "cpu", "failed", "clBuildProgram returns -3")
        (self.prefix / "lib/ochre/libochre.so").write_text("")
        self.assert_finds(self.doctor(status=1), "cpu", "failed", "libochre.so")

    def test_a_cache_that_others_can_write_is_reported(self) -> None:
        self.prefix.chmod(0o777)
        self.assert_finds(self.doctor(OCHRE_CACHE_DIR=self.prefix), "cache", "warning", "cannot be used")

    def test_a_simulated_amd_gpu_is_checked_or_its_absence_explained(self) -> None:
        simulated = {"LD_PRELOAD": str(BUILT / "libochre_amd_sim.so"), "OCHRE_DEVICES": "amd"}
        self.assert_finds(self.doctor(0, **simulated), "amd", "ok", "gfx1030", "right results")
        for name, value, remedy in [
            ("AMD_SIM_KFD", "forbidden", "usermod"),
            ("ROCR_VISIBLE_DEVICES", "-1", "Unset ROCR_VISIBLE_DEVICES"),
            ("AMD_SIM_GPUS", "gfx803", "gfx900 to gfx1201"),
        ]:
            self.assert_finds(self.doctor(0, **simulated, **{name: value}), "amd", "warning", remedy)


class BuildTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "my kernels").mkdir()
        (self.folder / "my kernels/scale.h").write_text("#define SCALE(x, by) ((x) * (by))\n")
        self.source = self.folder / "my kernels/scale.cl"
        self.source.write_text(KERNEL)

    def build(self, *words: str, status: int = 0) -> str:
        return self.call(self.ochre, "build", self.source, *words, status=status)

    def test_it_describes_the_kernels(self) -> None:
        self.assertIn("scale(global float* values, float by)", self.build("-DN=16"))
        (kernel,) = json.loads(self.build("-D", "N=(8 + 8)", "--json"))["kernels"]
        self.assertEqual((kernel["name"], kernel["local_bytes"]), ("scale", 64))

    def test_it_lists_code_for_each_kind_of_target(self) -> None:
        for target, triple, instruction in [
            ("baseline", "x86_64", "mulps"),
            ("sm_90", "nvptx64", "bar.sync"),
            ("gfx1100", "amdgcn", "s_barrier"),
        ]:
            words = "--options", "-DN=64 -cl-std=CL3.0", "--target", target, "--emit"
            self.assertIn(f'target triple = "{triple}', self.build(*words, "ir"))
            self.assertIn(instruction, self.build(*words, "asm"))

    def test_it_takes_spirv(self) -> None:
        module = self.folder / "scale.spv"
        self.call("clang-22", "--target=spirv64", "-DN=4", "-c", self.source, "-o", module)
        self.source = module
        self.assertIn("scale(global float*, float)", self.build())
        self.assertIn("bar.sync", self.build("--target", "sm_90", "--emit", "asm"))
        module.write_bytes(module.read_bytes()[:-4])
        self.assertIn("ends inside a function", self.build(status=1))

    def test_it_writes_a_file_only_if_the_build_succeeds(self) -> None:
        self.build("--emit", "binary", "-o", "out", status=1)
        self.assertFalse((self.folder / "out").exists())
        self.assertEqual(self.build("-DN=4", "--emit", "binary", "-o", "out"), "")
        self.assertIn(b"scale", (self.folder / "out").read_bytes())

    def test_each_failure_names_its_cause(self) -> None:
        self.assertIn(f"{self.source}:3:", self.build(status=1))
        report = json.loads(self.build("--json", "--options", "-cl-nv-verbose-x", status=1))
        self.assertTrue(not report["ok"] and "-cl-nv-verbose-x" in report["log"], report)
        self.assertIn("gfx1030", self.build("--target", "sm_50", status=2))
        self.assertIn("over the limit", self.call(self.ochre, "build", "/dev/zero", status=1))
        self.assertIn("cannot read absent.cl", self.call(self.ochre, "build", "absent.cl", status=1))


class CacheTest(CommandTest):
    def cache(self, action: str, **variables: str) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(
            self.call(self.ochre, "cache", action, "--json", status=0, **variables)
        )
        return report

    def test_clear_removes_the_builds_and_nothing_else(self) -> None:
        folder = self.folder / ".cache/ochre"
        self.assertEqual(self.cache("show")["entries"], 0)
        # clinfo builds one kernel.
        self.call(self.ochre, "run", "clinfo", OCHRE_DEVICES="cpu")
        (folder / "notes").write_text("mine")
        shown = self.cache("show", OCHRE_CACHE_SIZE="2M")
        self.assertEqual(
            [shown[key] for key in ("folder", "entries", "limit_bytes")], [str(folder), 1, 2 << 20]
        )
        self.assertEqual(self.cache("clear", OCHRE_CACHE="off")["bytes"], shown["bytes"])
        self.assertEqual((self.cache("show")["entries"], files(folder)), (0, {"notes"}))
