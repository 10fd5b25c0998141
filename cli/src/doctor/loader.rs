//! The ICD loaders that programs here would use, and the platforms that they list.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::{env, fs, mem};

use anyhow::Result;
use libloading::Library;
use opencl_sys::{CL_PLATFORM_NAME, cl_int, cl_platform_id, cl_uint};
use serde::{Deserialize, Serialize};

use super::probe::{Outcome, Probe, answer, text};
use super::report::{Finding, Status};
use crate::installation::Installation;
use crate::loaders::{self, SYSTEM_LOADER};

/// The queries of `cl_loader_info`.
const LOADER_VERSION: cl_uint = 2;
const LOADER_NAME: cl_uint = 3;

/// The loader or a platform, and the library that it is in. The probe reports the loader first.
#[derive(Serialize, Deserialize)]
struct Component {
    name: String,
    file: String,
}

pub fn check(ochre: &Installation) -> Vec<Finding> {
    let system = Probe::Loader { library: SYSTEM_LOADER.into() }.run(&[]);
    let Some(pyopencl) = ochre.pyopencl() else { return to_findings(ochre, system, Status::Warning) };
    let mut findings = match loaders::of_pyopencl(&pyopencl) {
        Some(library) => {
            // Importing PyOpenCL sets this, and its loader then reads the `.icd` files beside itself.
            let outcome = Probe::Loader { library }.run(&[("PYOPENCL_HOME", pyopencl.as_os_str())]);
            to_findings(ochre, outcome, Status::Warning)
        }
        None => vec![
            Finding::note("PyOpenCL's wheel is not installed here").remedy("Run `pip install pyopencl`."),
        ],
    };
    // A copy from pip is not meant to be in the system's list.
    findings.extend(to_findings(ochre, system, Status::Note));
    findings
}

/// Turns a probe's outcome into findings. `unlisted` is the status to give if the loader does not list this copy
/// of Ochre.
fn to_findings(ochre: &Installation, outcome: Outcome<Component>, unlisted: Status) -> Vec<Finding> {
    let Some((loader, platforms)) = outcome.answers.split_first() else {
        let finding = Finding::new(unlisted, outcome.failure.unwrap_or_default());
        return vec![finding.remedy(loaders::HOW_TO_GET_ONE)];
    };
    let mut findings = vec![Finding::ok(format!("{} is {}", loader.file, loader.name))];
    findings.extend(platforms.iter().enumerate().map(|(index, Component { name, file })| {
        Finding::ok(format!("  platform {index}: {name}, from {file}"))
    }));
    let listings = platforms.iter().filter(|platform| ochre.owns(Path::new(&platform.file))).count();
    if let Some(failure) = outcome.failure {
        findings.push(Finding::warning(format!("listing the platforms fails: {failure}")).remedy(
            "Any vendor's .icd file may be the cause. `ochre run -- PROGRAM` loads none of the others.",
        ));
    } else if listings > 1 {
        let finding = Finding::warning(format!("this loader lists this copy of Ochre {listings} times"));
        findings.push(finding.remedy("Name it once: in one .icd file, or in OCL_ICD_FILENAMES."));
    } else if listings == 0 {
        let remedy = match env::var_os("OCL_ICD_VENDORS").is_some_and(|value| !value.is_empty()) {
            true => {
                "OCL_ICD_VENDORS is set, and replaces /etc/OpenCL/vendors. Unset it, or use `ochre run -- PROGRAM`."
            }
            false => "Its programs see this copy only through `ochre run -- PROGRAM`.",
        };
        findings.push(Finding::new(unlisted, "this loader does not list this copy of Ochre").remedy(remedy));
    }
    findings
}

pub fn probe(loader: &Library) -> Result<()> {
    type Ids = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    type PlatformInfo =
        unsafe extern "C" fn(cl_platform_id, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    type LoaderInfo = unsafe extern "C" fn(cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    type Find = unsafe extern "C" fn(*const c_char) -> Option<LoaderInfo>;

    // SAFETY: each function has the type that OpenCL gives its name, and each pointer the size that
    // goes with it. A platform starts with the address of its vendor's dispatch table.
    unsafe {
        let ids = *loader.get::<Ids>("clGetPlatformIDs")?;
        let platform_info = *loader.get::<PlatformInfo>("clGetPlatformInfo")?;
        let find = *loader.get::<Find>("clGetExtensionFunctionAddress")?;
        let info = find(c"clGetICDLoaderInfoOCLICD".as_ptr());
        let query = |name| info.and_then(|info| text(|size, out| info(name, size, out, null_mut())));
        let name =
            query(LOADER_NAME).zip(query(LOADER_VERSION)).map(|(name, version)| format!("{name} {version}"));
        answer(&Component {
            name: name.unwrap_or("a loader that gives no name".into()),
            file: file_at(ids as _),
        })?;

        let (mut platforms, mut count) = ([null_mut(); 64], 0);
        // With no platform this fails, and leaves the count at 0.
        ids(platforms.len() as cl_uint, platforms.as_mut_ptr(), &mut count);
        for platform in platforms.into_iter().take(count as usize) {
            let name = text(|size, out| platform_info(platform, CL_PLATFORM_NAME, size, out, null_mut()));
            answer(&Component { name: name.unwrap_or_default(), file: file_at(*platform.cast()) })?;
        }
    }
    Ok(())
}

/// The library that holds `address`.
fn file_at(address: *const c_void) -> String {
    // SAFETY: all zeros is a valid `Dl_info`, and the name that `dladdr` gives lasts as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname))
    };
    let name = name.map_or("an unknown file".into(), CStr::to_string_lossy);
    fs::canonicalize(&*name).map_or(name.into_owned(), |path| path.display().to_string())
}
