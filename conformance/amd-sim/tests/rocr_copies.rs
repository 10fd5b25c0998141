//! Which ROCr a process gets, when the machine has several.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ochre_hsa_sys::Hsa;

use crate::simulator::{self, simulated};
use crate::support::*;

/// The files of ROCr that this process has loaded.
fn loaded() -> Vec<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let lines = maps.lines().filter(|line| line.contains("libhsa-runtime64"));
    let mut files = Vec::from_iter(lines.map(|line| PathBuf::from(&line[line.find('/').unwrap()..])));
    files.dedup();
    files
}

fn load(library: &Path) {
    let path = CString::new(library.as_os_str().as_bytes()).unwrap();
    // SAFETY: the library is a copy of an installed one.
    assert!(!unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }.is_null(), "{library:?} does not load");
}

/// Makes a folder with a library in each of these places: the installed ROCr where the name says so. A new process
/// then `loads` some of them, uses the GPU, and must end up with the `expected` copy alone.
fn check(places: &[&str], rocm_path: Option<&str>, loads: &[&str], expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    if env::var_os("COPIES").is_none() {
        let Some(_) = simulator::rocr() else { return };
        for place in places {
            let path = folder.path().join(place);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let original = if place.contains("libhsa") { loaded().remove(0) } else { LIBRARY.clone() };
            fs::copy(original, path).unwrap();
        }
    }
    let prefix = rocm_path.map(|prefix| folder.path().join(prefix)).unwrap_or_default();
    simulated(
        &[("COPIES", folder.path().to_str().unwrap()), ("ROCM_PATH", prefix.to_str().unwrap())],
        || {
            let folder = PathBuf::from(env::var_os("COPIES").unwrap());
            for file in loads {
                load(&folder.join(file));
            }
            let rig = Rig::new();
            assert_eq!(device_info(CL_DEVICE_TYPE).get::<cl_device_type>(), CL_DEVICE_TYPE_GPU);
            assert_eq!(rig.run(rig.kernel(ADD).set(1, 2), &[1], &[1], &[]), [3]);
            assert_eq!(loaded(), [folder.join(expected)]);
        },
    );
}

const NAMED: &str = "rocm/lib/libhsa-runtime64.so.1";
const OF_PYTORCH: &str = "site-packages/torch/lib/libhsa-runtime64.so";

#[test]
fn rocm_path_comes_before_the_distributions_copy() {
    check(&[NAMED], Some("rocm"), &[], NAMED);
}

#[test]
fn a_copy_that_is_loaded_comes_before_rocm_path() {
    check(&[NAMED, OF_PYTORCH], Some("rocm"), &[OF_PYTORCH], OF_PYTORCH);
}

#[test]
fn pytorchs_copy_is_used_even_before_pytorch_is_imported() {
    const EXTENSION: &str = "site-packages/pyopencl/extension.so";
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    if env::split_paths(&search_path).any(|folder| folder.join(Hsa::LIBRARY).exists()) {
        return skip("LD_LIBRARY_PATH names a ROCr, which comes first");
    }
    check(&[OF_PYTORCH, EXTENSION], None, &[EXTENSION], OF_PYTORCH);
}
