//! The `.icd` files that name a copy of Ochre.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::report::Finding;
use crate::installation::{Installation, LIBRARY};
use crate::output::shell_word;
use crate::register::SYSTEM_VENDORS;

pub fn check(ochre: &Installation) -> Vec<Finding> {
    let chosen =
        ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let vendors = chosen.into_iter().find(|path| path.is_dir()).unwrap_or(SYSTEM_VENDORS.into());
    let folders =
        ochre.pyopencl().map(|pyopencl| pyopencl.join(".libs")).into_iter().chain([vendors.clone()]);
    let entries: Vec<_> = folders.flat_map(|folder| entries(&folder)).collect();

    let to_finding = |(file, library): &(PathBuf, PathBuf)| match file.display() {
        name if ochre.owns(library) => Finding::ok(format!("{name} names this copy")),
        name if library.exists() => {
            Finding::note(format!("{name} names another copy, {}", library.display()))
        }
        name if library.is_relative() => {
            Finding::note(format!("{name} leaves {library:?} to the dynamic linker"))
        }
        name => Finding::warning(format!("{name} names {library:?}, which is missing"))
            .remedy(format!("Correct it, or run `sudo rm {}`.", shell_word(file))),
    };
    let mut findings: Vec<_> = entries.iter().map(to_finding).collect();
    if ochre.library().is_ok()
        && let Ok(command) = env::current_exe()
        && !entries.iter().any(|(_, library)| ochre.owns(library))
    {
        let (command, folder) = (shell_word(&command), shell_word(&vendors));
        let flag =
            if vendors == Path::new(SYSTEM_VENDORS) { String::new() } else { format!(" --vendors {folder}") };
        let remedy = format!("To register it: sudo {command} register{flag}");
        findings.push(Finding::warning(format!("no file in {folder} names this copy")).remedy(remedy));
    }
    findings
}

/// The `.icd` files in `folder` that name a `libochre.so`, and what each names.
fn entries(folder: &Path) -> Vec<(PathBuf, PathBuf)> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let named = |file: PathBuf| {
        let text = fs::read_to_string(&file).ok().filter(|text| text.contains(LIBRARY))?;
        // A loader strips only a final line feed. A stray space or CR is kept here too, so that it shows as a
        // missing file.
        let line = text.strip_suffix('\n').unwrap_or(&text);
        Some((file, line.strip_prefix("$ORIGIN/").map_or(line.into(), |rest| folder.join(rest))))
    };
    let mut entries: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|end| end == "icd")).filter_map(named).collect();
    entries.sort();
    entries
}
