//! Where the rest of Ochre is. Everything is found from the command's own path, so a copy can move.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ochre_compiler::{Compiler, Config, Overrides};
use ochre_runtime::Settings;

pub const LIBRARY: &str = "libochre.so";
const COMPILER: &str = "ochre-cc";

/// The name of the wheel's folder in `site-packages`.
const PYTHON_PACKAGE: &str = "ochre_opencl";

/// One copy of Ochre.
pub struct Installation {
    /// The folder of the library and the compiler.
    folder: PathBuf,
}

impl Installation {
    /// Looks beside the command, as in a build or a wheel, and then in `../lib/ochre`.
    pub fn find() -> Result<Self> {
        let command = env::current_exe().context("cannot find its own folder")?;
        let beside = command.parent().context("cannot find its own folder")?;
        let installed = beside.with_file_name("lib").join("ochre");
        let is_installed = !beside.join(LIBRARY).exists() && installed.is_dir();
        Ok(Self { folder: if is_installed { installed } else { beside.to_owned() } })
    }

    pub fn library(&self) -> Result<PathBuf> {
        self.file(LIBRARY)
    }

    pub fn compiler_path(&self) -> Result<PathBuf> {
        self.file(COMPILER)
    }

    /// The compiler, with no cache.
    pub fn compiler(&self, settings: &Settings) -> Result<Compiler> {
        self.compiler_path()?;
        Ok(Compiler::new(Config { search_dir: self.folder.clone(), cache_dir: None })
            .with_limits(settings.limits)
            .with_overrides(Overrides { checks: settings.overrides.checks, ..Overrides::default() }))
    }

    /// PyOpenCL's folder in the same environment, if pip installed this copy.
    pub fn pyopencl(&self) -> Option<PathBuf> {
        self.folder.ends_with(PYTHON_PACKAGE).then(|| self.folder.with_file_name("pyopencl"))
    }

    /// Whether `library` is this copy's, by any path.
    pub fn owns(&self, library: &Path) -> bool {
        let ours = self.folder.join(LIBRARY).canonicalize();
        ours.is_ok_and(|ours| library.canonicalize().is_ok_and(|library| library == ours))
    }

    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        ensure!(
            path.is_file(),
            "{} is missing; install Ochre again, or run `make` in its source",
            path.display()
        );
        Ok(path)
    }
}
