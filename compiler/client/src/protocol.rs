//! What the client and `ochre-cc` say to each other.
//!
//! The process first sends [`GREETING`], then answers each [`Request`] with one [`Response`]. A
//! message is a little-endian `u32` length and that many bytes of postcard. Both ends come from
//! the same release, so nothing here is stable.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ochre_abi::{Architecture, CheckLevel, DeviceCode, Target, VariantKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::Error;
use crate::il::Il;
use crate::limits::{MESSAGE_SIZE, SOURCE_SIZE, check_size};
use crate::options::CompileOptions;

/// The first message of `ochre-cc`. The fingerprint tells apart builds between two releases.
pub const GREETING: &str =
    concat!("ochre-cc ", env!("CARGO_PKG_VERSION"), " (", env!("PROTOCOL_FINGERPRINT"), ")");

/// The argument that makes `ochre-cc` serve the socket on its standard input.
pub const SERVE: &str = "--serve";

/// A header that the application supplies from memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The name that `#include` uses.
    pub name: String,
    /// The header's text.
    pub source: Vec<u8>,
}

/// One job, and where to do it.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// The application's working directory, as bytes; none if it has been removed.
    pub directory: Option<Vec<u8>>,
    /// The most bytes of memory that the process may occupy.
    pub memory_limit: u64,
    /// What to do.
    pub job: Job,
}

/// Everything but the files on disk that decides a result.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// Where the portable IR comes from.
    pub input: Input,
    /// The machine whose dialect a source is written in, and that any code is made for.
    pub machine: Machine,
    /// How far to go.
    pub goal: Goal,
    /// The listing to make, if any.
    pub listing: Option<Form>,
}

impl Job {
    /// The job that makes all of an executable's code.
    pub fn build(input: Input, target: &Target) -> Self {
        Self { input, machine: Machine::new(target), goal: Goal::AllCode, listing: None }
    }

    /// The job that stops at portable IR.
    pub fn compile(input: Input, target: &Target) -> Self {
        Self { goal: Goal::PortableIr, ..Self::build(input, target) }
    }
}

/// What a job makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Goal {
    /// An object or a library.
    PortableIr,
    /// An executable, whose code is [deferred](ochre_abi::Contents::Deferred) if the program allows that.
    DeferredCode,
    /// An executable with all its code, or the code of [one kernel](Input::Kernel).
    AllCode,
}

/// A stage of a build that can be shown as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    /// The LLVM IR that a program binary holds: unoptimised, and in the same form for every target.
    PortableIr,
    /// The LLVM IR that the target's code is made from.
    Ir,
    /// The target's assembly language; PTX for NVIDIA GPUs.
    Assembly,
}

/// Where a job's portable IR comes from.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// OpenCL C.
    Source {
        /// The program's text.
        text: Vec<u8>,
        /// Headers that are found before any on disk.
        headers: Vec<Header>,
        /// The build options.
        options: CompileOptions,
    },
    /// SPIR-V.
    Il {
        /// The module, with its specialization constants.
        module: Il,
        /// The build options.
        options: CompileOptions,
    },
    /// Modules of portable IR, to be linked.
    Modules(Vec<Vec<u8>>),
    /// One kernel of an executable.
    Kernel {
        /// The executable's portable IR.
        ir: Vec<u8>,
        /// The kernel's name.
        name: String,
        /// The variant to make.
        variant: VariantKind,
    },
}

impl Input {
    /// OpenCL C, if it is within the limits and the options are valid.
    pub fn source(text: &[u8], headers: &[Header], options: &str) -> crate::Result<Self> {
        let options = CompileOptions::parse(options)?;
        let size = text.len() + headers.iter().map(|header| header.source.len()).sum::<usize>();
        check_size("the source", size, SOURCE_SIZE).map_err(Error::Failed)?;
        Ok(Self::Source { text: text.to_vec(), headers: headers.to_vec(), options })
    }

    /// SPIR-V, if the options are valid.
    pub fn il(module: Il, options: &str) -> crate::Result<Self> {
        Ok(Self::Il { module, options: CompileOptions::parse(options)? })
    }

    /// The contents of a file of either language.
    pub fn file(bytes: &[u8], options: &str) -> crate::Result<Self> {
        if Il::is_in(bytes) {
            Self::il(Il::new(bytes).map_err(Error::Failed)?, options)
        } else {
            Self::source(bytes, &[], options)
        }
    }
}

/// A target, with the features of the application's CPU and the checks that its user wants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// The instruction set.
    pub target: Target,
    /// The result of [`cpu_features`](crate::support::cpu_features).
    pub cpu_features: String,
    /// They are no build option, so that they apply to binaries too, and a binary does not keep them.
    pub checks: CheckLevel,
}

impl Machine {
    /// The machine that `target` stands for in the calling process.
    pub fn new(target: &Target) -> Self {
        Self {
            target: target.clone(),
            cpu_features: crate::support::cpu_features(target),
            checks: CheckLevel::Off,
        }
    }
}

/// The outcome of a job.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Response {
    /// Warnings and errors.
    pub log: String,
    /// The listing that the job asked for.
    pub listing: String,
    /// What the job made, if it succeeded.
    pub product: Result<Product, Failure>,
}

/// Why a job made nothing. The log has the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// The program has errors.
    Program,
    /// An input module is not portable IR.
    Module,
}

/// What a successful job made.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Product {
    /// The portable IR; empty for one kernel.
    pub ir: Vec<u8>,
    /// The only architecture that can run it, if it has a vendor's code.
    pub tied_to: Option<Architecture>,
    /// The code, if the job asked for it.
    pub code: Option<DeviceCode>,
    /// Every path that the preprocessor tried, found or not. None if the result depends on
    /// something else too, such as the time, and must not be cached.
    pub dependencies: Option<Vec<Dependency>>,
}

/// What a build found at one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    /// The path's bytes. A relative path starts at the application's working directory.
    pub path: Vec<u8>,
    /// What was there.
    pub found: Found,
}

impl Dependency {
    /// Whether a build would find the same now.
    pub fn holds(&self) -> bool {
        Found::at(Path::new(OsStr::from_bytes(&self.path))).0 == self.found
    }
}

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found {
    /// Nothing readable. A pipe or a device counts as nothing, since reading one may never end.
    Nothing,
    /// A folder.
    Folder,
    /// A file with this hash.
    File(u128),
}

impl Found {
    /// Looks at `path`, and also gives a file's bytes. It reads at most one byte more than a source may have.
    pub fn at(path: &Path) -> (Self, Vec<u8>) {
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => (Self::Folder, Vec::new()),
            Ok(metadata) if metadata.is_file() => match read_source(path) {
                Ok(bytes) => (Self::File(xxh3_128(&bytes)), bytes),
                Err(_) => (Self::Nothing, Vec::new()),
            },
            _ => (Self::Nothing, Vec::new()),
        }
    }
}

fn read_source(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(SOURCE_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes one message.
pub fn send(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(invalid)?;
    let length = checked_length(frame.len() - 4)? as u32;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

/// Reads one message. The error is `UnexpectedEof` if it is cut short, and `InvalidData` if malformed.
pub fn receive<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = checked_length(u32::from_le_bytes(length) as usize)?;
    let mut body = Vec::new();
    if stream.take(length as u64).read_to_end(&mut body)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    decode(&body)
}

fn checked_length(length: usize) -> io::Result<usize> {
    if length > MESSAGE_SIZE {
        return Err(invalid(format!("a message is over the limit of {} MiB", MESSAGE_SIZE >> 20)));
    }
    Ok(length)
}

fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why.to_string())
}

/// The bytes of a value of this crate, for hashing or storing.
pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    // Postcard refuses only sequences of unknown length, and no type here has one.
    postcard::to_stdvec(value).unwrap_or_default()
}

/// The value that takes up all of `bytes`.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    match postcard::take_from_bytes(bytes).map_err(invalid)? {
        (value, []) => Ok(value),
        _ => Err(invalid("a message has bytes after its end")),
    }
}
