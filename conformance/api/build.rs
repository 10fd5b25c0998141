//! Makes the SPIR-V modules that the tests carry, so that they run where there is no assembler or clang.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const MODULES: &str = "tests/spirv/modules";

/// The line of an assembly file that stands for `common.inc`.
const INCLUDE: &str = "; include common.inc\n";

fn main() {
    println!("cargo::rerun-if-changed={MODULES}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let read = |path: &Path| fs::read_to_string(path).expect("a module's text can be read");
    let common = read(&Path::new(MODULES).join("common.inc"));
    for entry in fs::read_dir(MODULES).expect("the modules' folder can be read") {
        let source = entry.expect("the modules' folder can be read").path();
        let module = out.join(source.file_name().unwrap_or_default()).with_extension("spv");
        if source.extension().is_some_and(|kind| kind == "spvasm") {
            let whole = module.with_extension("spvasm");
            fs::write(&whole, read(&source).replace(INCLUDE, &common)).expect("OUT_DIR can be written");
            run(Command::new("spirv-as").arg(whole).arg("-o").arg(&module));
            run(Command::new("spirv-val").arg(&module));
        } else if source.extension().is_some_and(|kind| kind == "cl") {
            let options = ["--target=spirv64", "-cl-std=CL3.0", "-O2", "-c"];
            run(Command::new("clang-22").args(options).arg(source).arg("-o").arg(module));
        }
    }
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| {
        panic!("cannot run {command:?}: {error}; install the packages spirv-tools and clang-22")
    });
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
