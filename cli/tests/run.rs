//! `ochre run`, from a folder laid out as a build leaves it.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// A folder with the command and empty files of these names.
fn folder(files: &[&str]) -> TempDir {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_ochre"), folder.path().join("ochre")).unwrap();
    for name in files {
        fs::write(folder.path().join(name), "").unwrap();
    }
    folder
}

/// The exit status, and all that was printed.
fn ochre(folder: &TempDir, arguments: &[&str]) -> (i32, String) {
    let output = Command::new(folder.path().join("ochre")).args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_program_gets_the_library_and_its_own_arguments_and_status() {
    let folder = folder(&["libochre.so", "ochre-cc"]);
    let library = folder.path().canonicalize().unwrap().join("libochre.so");
    let expected = (7, format!("{0} {0} --help a b\n", library.display()));
    let program =
        ["sh", "-c", r#"echo "$OCL_ICD_VENDORS $OCL_ICD_FILENAMES $0 $1"; exit 7"#, "--help", "a b"];
    assert_eq!(ochre(&folder, &[&["run", "--"][..], &program].concat()), expected);
    assert_eq!(ochre(&folder, &[&["run"][..], &program].concat()), expected);
}

#[test]
fn the_library_is_named_once_whatever_the_variables_held() {
    let folder = folder(&["libochre.so", "libochre_forwarder.so", "ochre-cc"]);
    let output = Command::new(folder.path().join("ochre"))
        .args(["run", "printenv", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"])
        .envs([("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"), ("OCL_ICD_FILENAMES", "libother.so")])
        .output()
        .unwrap();
    let path = folder.path().canonicalize().unwrap();
    let expected = format!("{0}/libochre.so\n{0}/libochre_forwarder.so\n", path.display());
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
}

#[test]
fn each_failure_names_its_cause() {
    let cases: [(&[&str], &[&str], i32, &str); 5] = [
        (&["ochre-cc"], &["run", "true"], 125, "libochre.so is missing"),
        (&["libochre.so"], &["run", "true"], 125, "ochre-cc is missing"),
        (&["libochre.so", "ochre-cc"], &["run", "/"], 126, "cannot run /"),
        (&["libochre.so", "ochre-cc"], &["run", "./absent"], 127, "cannot run ./absent"),
        (&[], &["run"], 2, "<PROGRAM>"),
    ];
    for (files, arguments, expected, cause) in cases {
        let (status, text) = ochre(&folder(files), arguments);
        assert!(status == expected && text.contains(cause), "{arguments:?} gave {status}: {text}");
    }
}
