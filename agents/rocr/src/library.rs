//! Chooses among the copies of ROCr on a machine.
//!
//! Only one copy in a process can open the GPUs, and an old one ignores the GPUs that it does not know. So a copy
//! that the process has loaded comes first, then one that the user names, and then one that it may yet load. The
//! distribution's own is usually the oldest, and comes last.

use std::error::Error as _;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ochre_hsa_sys::Hsa;

/// PyTorch's copy has this name.
const UNVERSIONED: &str = "libhsa-runtime64.so";

/// The error names the cause.
pub(crate) fn open() -> Result<Hsa, String> {
    if let Some(hsa) =
        [Hsa::LIBRARY, UNVERSIONED].into_iter().find_map(|name| Hsa::open_loaded(name.as_ref()).ok())
    {
        tracing::info!("using the ROCr that the process has loaded");
        return Ok(hsa);
    }
    let mut errors = Vec::new();
    for library in installed().filter(|path| path.exists()).chain([Hsa::LIBRARY.into()]) {
        match Hsa::open(&library) {
            Ok(hsa) => {
                for error in errors {
                    tracing::warn!("passing over a ROCr: {error}");
                }
                tracing::info!("using ROCr from {}", library.display());
                return Ok(hsa);
            }
            Err(error) => errors.push(error.source().unwrap_or(&error).to_string()),
        }
    }
    errors.dedup();
    Err(errors.join("; "))
}

/// The places where a copy may be, best first.
fn installed() -> impl Iterator<Item = PathBuf> {
    let prefix = ochre_os::trusted_variable("ROCM_PATH").filter(|prefix| !prefix.is_empty());
    let search_path = ochre_os::trusted_variable("LD_LIBRARY_PATH").unwrap_or_default();
    let mut folders = Vec::from_iter(prefix.map(|prefix| Path::new(&prefix).join("lib")));
    folders.extend(env::split_paths(&search_path).filter(|folder| folder.is_absolute()));
    let named = folders.into_iter().map(|folder| folder.join(Hsa::LIBRARY));
    let in_wheels = python_packages().into_iter().flat_map(|packages| {
        [packages.join("torch/lib").join(UNVERSIONED), packages.join("_rocm_sdk_core/lib").join(Hsa::LIBRARY)]
    });
    named.chain(in_wheels).chain([Path::new("/opt/rocm/lib").join(Hsa::LIBRARY)])
}

/// The folders of Python packages from which the process has loaded a library, such as PyOpenCL's.
fn python_packages() -> Vec<PathBuf> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let files = maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let start = line.iter().position(|&byte| byte == b'/')?;
        Some(Path::new(OsStr::from_bytes(&line[start..])))
    });
    let is_packages = |folder: &&Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    let mut folders =
        Vec::from_iter(files.filter_map(|file| Some(file.ancestors().find(is_packages)?.to_owned())));
    folders.dedup();
    folders
}
