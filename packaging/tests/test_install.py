"""`make install`: what it puts where, and that it works there."""

from support import PROGRAMS, SHIPPED, InstallTest, files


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
        self.call("sh", "-c", remedy.removeprefix("To register it: ").removeprefix("sudo "))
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
