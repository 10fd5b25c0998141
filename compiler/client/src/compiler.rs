//! Building, compiling and linking programs.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{self, PathBuf};
use std::sync::Arc;

use ochre_abi::{DeviceCode, Target};
use xxhash_rust::xxh3::xxh3_128;

use crate::limits::{BINARY_SIZE, check_size};
use crate::options::{CompileOptions, LinkOptions};
use crate::process::Pool;
use crate::protocol::{Failure, GREETING, Goal, Input, Job, Machine, Request, Response, encode};
use crate::{Binary, BinaryKind, Cache, Error, Form, Header, Limits, Overrides, Result, overrides};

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
    /// The kernels, and their code unless that is deferred. It is there exactly when `binary` is an executable.
    pub code: Option<Arc<DeviceCode>>,
    /// The build log.
    pub log: String,
    /// The compiler that has made it.
    pub identity: Identity,
}

/// A hash that tells one build of `ochre-cc` from another.
pub type Identity = u128;

/// A stage of a build, as text.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The IR or the assembly.
    pub text: String,
    /// The build log.
    pub log: String,
}

/// The kernel compiler. Any number of threads may use it at once.
pub struct Compiler {
    processes: Pool,
    cache_dir: Option<PathBuf>,
    limits: Limits,
    overrides: Overrides,
    /// How far a build or a link goes.
    goal: Goal,
}

impl Compiler {
    /// Makes a compiler. No process starts and no file is touched until the first build.
    pub fn new(config: Config) -> Self {
        Self {
            processes: Pool::new(absolute(config.search_dir.join("ochre-cc"))),
            cache_dir: config.cache_dir.map(absolute),
            limits: Limits::default(),
            overrides: Overrides::default(),
            goal: Goal::AllCode,
        }
    }

    /// Replaces the default limits.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Applies a user's overrides to every later build and compilation.
    pub fn with_overrides(self, mut overrides: Overrides) -> Self {
        // The application may change its working directory later.
        overrides.source_folder = overrides.source_folder.map(absolute);
        Self { overrides, ..self }
    }

    /// Lets builds and links leave each kernel's code to a [`KernelCompiler`](crate::KernelCompiler).
    pub fn with_deferred_code(self) -> Self {
        Self { goal: Goal::DeferredCode, ..self }
    }

    /// The application's options, followed by the user's.
    pub fn complete_options(&self, options: &str) -> String {
        // A last backslash would escape a space, but not a line break.
        match &*self.overrides.options {
            "" => options.to_owned(),
            added => format!("{options}\n{added}"),
        }
    }

    /// Starts `ochre-cc`. The error says why it does not run, and the remedy.
    pub fn check(&self) -> Result<()> {
        self.processes.check(self.identity()?, self.limits.build_time)
    }

    /// Whether `ochre-cc` is there, for `CL_DEVICE_COMPILER_AVAILABLE`.
    pub fn is_available(&self) -> bool {
        self.processes.program().is_file()
    }

    /// Builds an executable from source, as `clBuildProgram` does.
    pub fn build(&self, source: &[u8], options: &str, target: &Target) -> Result<Output> {
        self.build_input(self.source_input(source, &[], options)?, target)
    }

    /// Builds an executable from either language.
    pub fn build_input(&self, input: Input, target: &Target) -> Result<Output> {
        self.run(BinaryKind::Executable, self.job(input, target, self.goal))
    }

    /// Builds as [`Self::build_input`] does, and shows one stage of the work.
    pub fn list(&self, input: Input, target: &Target, form: Form) -> Result<Listing> {
        let goal = if form == Form::PortableIr { Goal::PortableIr } else { Goal::AllCode };
        let job = Job { listing: Some(form), ..self.job(input, target, goal) };
        let Response { log, listing, product } = self.ask(self.identity()?, job)?;
        match product {
            Ok(_) => Ok(Listing { text: listing, log }),
            Err(_) => Err(Error::Failed(log)),
        }
    }

    /// Compiles source to an object, as `clCompileProgram` does. The object fits every target, unless it
    /// has this one's own code.
    pub fn compile(
        &self,
        source: &[u8],
        headers: &[Header],
        options: &str,
        target: &Target,
    ) -> Result<Output> {
        self.compile_input(self.source_input(source, headers, options)?, target)
    }

    /// Compiles either language to an object.
    pub fn compile_input(&self, input: Input, target: &Target) -> Result<Output> {
        self.run(BinaryKind::Object, self.job(input, target, Goal::PortableIr))
    }

    /// Links objects and libraries to an executable or a library, as `clLinkProgram` does.
    pub fn link(&self, inputs: &[&Binary], options: &str, target: &Target) -> Result<Output> {
        for binary in inputs {
            binary.require_fit(target)?;
        }
        let size = inputs.iter().map(|binary| binary.ir().len()).sum();
        check_size("the input of the link", size, BINARY_SIZE).map_err(Error::Failed)?;
        let input = Input::Modules(inputs.iter().map(|binary| binary.ir().to_vec()).collect());
        if LinkOptions::parse(options)?.create_library {
            self.run(BinaryKind::Library, self.job(input, target, Goal::PortableIr))
        } else {
            self.build_input(input, target)
        }
    }

    /// Builds an executable from a binary of any kind, as `clBuildProgram` does.
    ///
    /// The stored kernels and code are used if this compiler made them for this target and CPU. Otherwise
    /// the portable IR is built again. The options are checked, but have no effect.
    pub fn build_binary(&self, binary: &Binary, options: &str, target: &Target) -> Result<Output> {
        CompileOptions::parse(options)?;
        let identity = self.identity()?;
        match binary.code(stamp(identity, &self.machine(target))) {
            Some(code) => {
                Ok(Output { binary: binary.clone(), code: Some(code.into()), log: String::new(), identity })
            }
            None => self.link(&[binary], "", target),
        }
    }

    fn source_input(&self, source: &[u8], headers: &[Header], options: &str) -> Result<Input> {
        let options = self.complete_options(options);
        let mut input = Input::source(source, headers, &options);
        let debugged = match &mut input {
            Ok(Input::Source { options, .. }) if options.debugged => Some(options),
            _ => None,
        };
        // A debugger reads the source from a file.
        let in_cache =
            self.cache().filter(|_| debugged.is_some()).and_then(|cache| cache.make_source_folder().ok());
        let folder = self.overrides.source_folder.as_ref().or(in_cache.as_ref());
        if let Some(stem) = folder.and_then(|folder| overrides::save(folder, source, headers, &options))
            && let Some(debugged) = debugged
        {
            for (name, extension) in [("<source>", "cl"), ("<headers>", "headers")] {
                debugged.arguments.push(format!("-fdebug-prefix-map={name}={}.{extension}", stem.display()));
            }
        }
        input
    }

    pub(crate) fn machine(&self, target: &Target) -> Machine {
        Machine { checks: self.overrides.checks, ..Machine::new(target) }
    }

    pub(crate) fn job(&self, input: Input, target: &Target, goal: Goal) -> Job {
        Job { input, machine: self.machine(target), goal, listing: None }
    }

    fn run(&self, kind: BinaryKind, job: Job) -> Result<Output> {
        let identity = self.identity()?;
        let code_stamp = stamp(identity, &job.machine);
        let Response { log, product, .. } = self.respond(identity, job)?;
        match product {
            Ok(product) => {
                let code = product.code.as_ref().map(|code| (code_stamp, code));
                let binary = Binary::new(kind, &product.ir, product.tied_to, code);
                check_size("the binary", binary.to_bytes().len(), BINARY_SIZE).map_err(Error::Failed)?;
                Ok(Output { binary, code: product.code.map(Arc::new), log, identity })
            }
            Err(Failure::Program) => Err(Error::Failed(log)),
            Err(Failure::Module) => Err(Error::InvalidBinary(log)),
        }
    }

    fn respond(&self, identity: Identity, job: Job) -> Result<Response> {
        let cache = self.cache();
        let entry = cache.as_ref().map(|cache| (cache, stamp(identity, &job)));
        if let Some(response) = entry.and_then(|(cache, key)| cache.get(key)) {
            tracing::debug!("the build was found in the cache");
            return Ok(response);
        }
        let response = self.ask(identity, job)?;
        if let Some((cache, key)) = entry {
            cache.put(key, &response);
        }
        Ok(response)
    }

    pub(crate) fn cache(&self) -> Option<Cache> {
        self.cache_dir.clone().map(|root| Cache::new(root, self.limits.cache_size))
    }

    pub(crate) fn ask(&self, identity: Identity, job: Job) -> Result<Response> {
        let directory = std::env::current_dir().ok().map(|path| path.into_os_string().into_vec());
        let request = Request { directory, memory_limit: self.limits.build_memory, job };
        self.processes.run(identity, &request, self.limits.build_time)
    }

    /// That of the file as it is now. Its first page holds the linker's build ID.
    pub(crate) fn identity(&self) -> Result<Identity> {
        let program = self.processes.program();
        let read = || -> io::Result<Identity> {
            let file = File::open(program)?;
            let mut bytes = encode(&(GREETING, file.metadata()?.len()));
            file.take(4096).read_to_end(&mut bytes)?;
            Ok(xxh3_128(&bytes))
        };
        read().map_err(|error| {
            let note = "the kernel compiler belongs in the folder of libochre.so; install Ochre again";
            Error::Unavailable(format!("error: cannot read {}: {error}\nnote: {note}\n", program.display()))
        })
    }
}

fn absolute(path: PathBuf) -> PathBuf {
    path::absolute(&path).unwrap_or(path)
}

/// A hash of `subject` together with the compiler's identity, so that another compiler gives another hash.
pub(crate) fn stamp(identity: Identity, subject: &impl serde::Serialize) -> u128 {
    xxh3_128(&encode(&(identity, subject)))
}
