//! Building, compiling and linking programs.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{self, PathBuf};
use std::sync::Arc;

use ochre_abi::{DeviceCode, Target};
use xxhash_rust::xxh3::xxh3_128;

use crate::cache::Cache;
use crate::options::{CompileOptions, LinkOptions};
use crate::process::Pool;
use crate::protocol::{Failure, GREETING, Input, Job, Machine, Request, Response, encode};
use crate::{Binary, BinaryKind, Error, Header, Result};

/// Where the compiler and its cache are.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The folder of the disk cache; none for no cache.
    pub cache_dir: Option<PathBuf>,
    /// The folder that holds `ochre-cc`.
    pub search_dir: PathBuf,
}

/// What a successful call made.
#[derive(Clone, Debug)]
pub struct Output {
    /// The program binary.
    pub binary: Binary,
    /// The code for the target. It is there exactly when `binary` is an executable.
    pub code: Option<Arc<DeviceCode>>,
    /// The build log.
    pub log: String,
}

/// The kernel compiler. Any number of threads may use it at once.
pub struct Compiler {
    processes: Pool,
    cache: Option<Cache>,
}

impl Compiler {
    /// Makes a compiler. No process starts and no file is touched until the first build.
    pub fn new(config: Config) -> Self {
        let absolute = |path: PathBuf| path::absolute(&path).unwrap_or(path);
        Self {
            processes: Pool::new(absolute(config.search_dir.join("ochre-cc"))),
            cache: config.cache_dir.map(absolute).map(Cache::new),
        }
    }

    /// Whether `ochre-cc` is there, for `CL_DEVICE_COMPILER_AVAILABLE`.
    pub fn is_available(&self) -> bool {
        self.processes.program().is_file()
    }

    /// Builds an executable from source, as `clBuildProgram` does.
    pub fn build(&self, source: &[u8], options: &str, target: &Target) -> Result<Output> {
        let options = CompileOptions::parse(options)?;
        let input = Input::Source { text: source.to_vec(), headers: Vec::new(), options };
        self.run(BinaryKind::Executable, input, Some(target))
    }

    /// Compiles source to an object, as `clCompileProgram` does. An object fits every target.
    pub fn compile(&self, source: &[u8], headers: &[Header], options: &str) -> Result<Output> {
        let options = CompileOptions::parse(options)?;
        let input = Input::Source { text: source.to_vec(), headers: headers.to_vec(), options };
        self.run(BinaryKind::Object, input, None)
    }

    /// Links objects and libraries to an executable or a library, as `clLinkProgram` does.
    pub fn link(&self, inputs: &[&Binary], options: &str, target: &Target) -> Result<Output> {
        let input = Input::Modules(inputs.iter().map(|binary| binary.ir().to_vec()).collect());
        if LinkOptions::parse(options)?.create_library {
            self.run(BinaryKind::Library, input, None)
        } else {
            self.run(BinaryKind::Executable, input, Some(target))
        }
    }

    /// Builds an executable from a binary of any kind, as `clBuildProgram` does.
    ///
    /// The stored code is used if this compiler made it for this target and CPU. Otherwise new
    /// code is made from the portable IR. The options are checked, but have no effect.
    pub fn build_binary(&self, binary: &Binary, options: &str, target: &Target) -> Result<Output> {
        CompileOptions::parse(options)?;
        match binary.code(stamp(self.identity()?, &Machine::new(target))) {
            Some(code) => Ok(Output { binary: binary.clone(), code: Some(code.into()), log: String::new() }),
            None => self.link(&[binary], "", target),
        }
    }

    fn run(&self, kind: BinaryKind, input: Input, target: Option<&Target>) -> Result<Output> {
        let identity = self.identity()?;
        let machine = target.map(Machine::new);
        let code_stamp = machine.as_ref().map(|machine| stamp(identity, machine));
        let Response { log, product } = self.respond(identity, Job { input, machine })?;
        match product {
            Ok(product) => {
                let binary = Binary::new(kind, &product.ir, code_stamp.zip(product.code.as_ref()));
                Ok(Output { binary, code: product.code.map(Arc::new), log })
            }
            Err(Failure::Program) => Err(Error::Failed(log)),
            Err(Failure::Module) => Err(Error::InvalidBinary(log)),
        }
    }

    fn respond(&self, identity: u128, job: Job) -> Result<Response> {
        let entry = self.cache.as_ref().map(|cache| (cache, stamp(identity, &job)));
        if let Some(response) = entry.and_then(|(cache, key)| cache.get(key)) {
            tracing::debug!("the build was found in the cache");
            return Ok(response);
        }
        // In a working directory that has been removed, no relative path leads anywhere.
        let directory = std::env::current_dir().unwrap_or_default().into_os_string().into_vec();
        let response = self.processes.run(&Request { directory, job })?;
        if let Some((cache, key)) = entry {
            cache.put(key, &response);
        }
        Ok(response)
    }

    /// Tells one build of `ochre-cc` from another: its first page holds the linker's build ID.
    fn identity(&self) -> Result<u128> {
        let program = self.processes.program();
        let read = || -> io::Result<u128> {
            let file = File::open(program)?;
            let mut bytes = encode(&(GREETING, file.metadata()?.len()));
            file.take(4096).read_to_end(&mut bytes)?;
            Ok(xxh3_128(&bytes))
        };
        read().map_err(|error| {
            Error::Unavailable(format!("error: cannot read {}: {error}\n", program.display()))
        })
    }
}

/// Names `subject` as the compiler with this identity treats it.
fn stamp(identity: u128, subject: &impl serde::Serialize) -> u128 {
    xxh3_128(&encode(&(identity, subject)))
}
