//! `ochre register` and `ochre unregister`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow};

use crate::installation::Installation;
use crate::output::print;

pub const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";
const FILE: &str = "ochre.icd";

// The loader's folder. It is the system's, unless a flag says otherwise.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Place {
    /// For the loader of the active conda environment, and not the system's
    #[arg(long)]
    conda: bool,
    /// For a loader that reads this folder, as it does if OCL_ICD_VENDORS names it
    #[arg(long, value_name = "FOLDER")]
    vendors: Option<PathBuf>,
}

impl Place {
    fn folder(&self) -> Result<PathBuf> {
        if !self.conda {
            return Ok(self.vendors.clone().unwrap_or(SYSTEM_VENDORS.into()));
        }
        let prefix = env::var_os("CONDA_PREFIX").filter(|prefix| !prefix.is_empty());
        Ok(Path::new(&prefix.context("no conda environment is active")?).join("etc/OpenCL/vendors"))
    }
}

pub fn register(place: &Place) -> Result<ExitCode> {
    let (ochre, folder) = (Installation::find()?, place.folder()?);
    let (library, file) = (ochre.library()?, folder.join(FILE));
    let other = named_in(&file).ok().filter(|named| !ochre.owns(named));
    let line = [library.as_os_str().as_encoded_bytes(), b"\n"].concat();
    // Every user's programs read the file, whatever the mask of the one who registers it.
    // SAFETY: the call has no precondition.
    unsafe { libc::umask(0o022) };
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&file, line))
        .map_err(|error| cannot_change(&file, &error))?;
    let replaced = other.map(|other| format!(", in place of {}", other.display())).unwrap_or_default();
    print(format!("{} now names {}{replaced}.\n", file.display(), library.display()))?;
    Ok(ExitCode::SUCCESS)
}

/// It leaves the registration of another copy, unless that copy has gone.
pub fn unregister(place: &Place) -> Result<ExitCode> {
    let (ochre, file) = (Installation::find()?, place.folder()?.join(FILE));
    let outcome = match named_in(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist".to_owned(),
        Err(error) => return Err(cannot_change(&file, &error)),
        Ok(other) if other.exists() && !ochre.owns(&other) => {
            format!("stays, since it names another copy, {}", other.display())
        }
        Ok(_) => {
            fs::remove_file(&file).map_err(|error| cannot_change(&file, &error))?;
            "is removed".to_owned()
        }
    };
    print(format!("{} {outcome}.\n", file.display()))?;
    Ok(ExitCode::SUCCESS)
}

fn named_in(file: &Path) -> io::Result<PathBuf> {
    Ok(String::from_utf8_lossy(&fs::read(file)?).trim_end().into())
}

fn cannot_change(file: &Path, error: &io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            ". Run this through sudo. Without root, use --conda, or start programs with `ochre run -- PROGRAM`"
        }
        _ => "",
    };
    anyhow!("cannot change {}: {error}{remedy}", file.display())
}
