//! The ICD loaders through which programs reach Ochre.

use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::Library;

use crate::installation::Installation;

pub const SYSTEM_LOADER: &str = "libOpenCL.so.1";

pub const HOW_TO_GET_ONE: &str = "OpenCL programs need an ICD loader, unless they bring their own. On Debian or \
    Ubuntu: `sudo apt-get install ocl-icd-libopencl1`. On Fedora or Rocky: `sudo dnf install ocl-icd`. Without root: \
    `conda install -c conda-forge ocl-icd`, and add the environment's lib folder to LD_LIBRARY_PATH.";

/// The loader in PyOpenCL's wheel, given that package's folder.
pub fn of_pyopencl(pyopencl: &Path) -> Option<PathBuf> {
    let mut files = fs::read_dir(pyopencl.join(".libs")).ok()?.flatten();
    files.find(|file| file.file_name().as_encoded_bytes().starts_with(b"libOpenCL")).map(|file| file.path())
}

/// Whether there is a loader in the active conda environment, beside this copy's wheel, or for the whole system.
pub fn any_exists(ochre: &Installation) -> bool {
    let has_loader = |prefix| Path::new(&prefix).join("lib").join(SYSTEM_LOADER).exists();
    env::var_os("CONDA_PREFIX").is_some_and(has_loader)
        || ochre.pyopencl().is_some_and(|pyopencl| of_pyopencl(&pyopencl).is_some())
        // SAFETY: a loader starts no driver until it is first called.
        || unsafe { Library::new(SYSTEM_LOADER) }.is_ok()
}
