//! Assembles and compiles the tests' SPIR-V modules.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The line of an assembly file that stands for `common.inc`.
const INCLUDE: &str = "; include common.inc\n";

/// Makes a `.spv` file in `out` of each `.spvasm` and `.cl` file in `sources`, and lists them by name.
pub fn make(sources: &Path, out: &Path) -> Vec<PathBuf> {
    let read = |path: &Path| fs::read_to_string(path).expect("a module's text can be read");
    let (common, mut modules) = (read(&sources.join("common.inc")), Vec::new());
    for entry in fs::read_dir(sources).expect("the modules' folder can be read").flatten() {
        let (source, module) = (entry.path(), out.join(entry.file_name()).with_extension("spv"));
        match source.extension().and_then(|kind| kind.to_str()) {
            Some("spvasm") => {
                let whole = module.with_extension("spvasm");
                fs::write(&whole, read(&source).replace(INCLUDE, &common)).expect("the text can be written");
                run(Command::new("spirv-as").arg(whole).arg("-o").arg(&module));
                run(Command::new("spirv-val").arg(&module));
            }
            Some("cl") => {
                let options = ["--target=spirv64", "-cl-std=CL3.0", "-O2", "-c"];
                run(Command::new("clang-22").args(options).arg(source).arg("-o").arg(&module));
            }
            _ => continue,
        }
        modules.push(module);
    }
    modules.sort();
    modules
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| {
        panic!("cannot run {command:?}: {error}; install the packages spirv-tools and clang-22")
    });
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
