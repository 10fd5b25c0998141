//! Finds LLVM, clang and libclc, and links the first two. `docs/install.md` describes the variables.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::output;

const VERSION: &str = "22";

/// The one file of libclc that has no code for any particular target.
const LIBCLC: &str = "nvptx64--.bc";

/// The parts of clang that the front end needs, if it is linked statically.
const CLANG_LIBRARIES: &str = "clangCodeGen clangFrontend clangDriver clangOptions clangParse clangSerialization \
    clangSema clangAPINotes clangEdit clangSupport clangAnalysisLifetimeSafety clangAnalysis clangASTMatchers \
    clangAST clangLex clangBasic";

pub struct Llvm {
    config: PathBuf,
    /// Whether the user named its folder, where the dynamic linker then may not look.
    is_named: bool,
    is_static: bool,
    libraries: PathBuf,
    pub headers: PathBuf,
    tools: PathBuf,
    pub libclc: PathBuf,
}

fn variable(name: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn has_right_version(config: &Path) -> bool {
    let version = Command::new(config).arg("--version").output();
    version.is_ok_and(|version| version.stdout.starts_with(format!("{VERSION}.").as_bytes()))
}

impl Llvm {
    /// The error has a sentence for each part that is missing.
    pub fn find() -> Result<Self, Vec<String>> {
        let prefix = variable("LLVM_PREFIX").or_else(|| variable("LLVM_SYS_221_PREFIX"));
        let names = [format!("llvm-config-{VERSION}"), "llvm-config".into()];
        let folder = prefix.as_ref().map(|prefix| prefix.join("bin")).unwrap_or_default();
        let Some(config) =
            names.iter().map(|name| folder.join(name)).find(|config| has_right_version(config))
        else {
            let place = if prefix.is_some() { format!("in {}", folder.display()) } else { "on PATH".into() };
            return Err(vec![format!(
                "There is no llvm-config of LLVM {VERSION} {place}. Install LLVM {VERSION} and clang with their \
                 development files, and name their folder: make LLVM_PREFIX=FOLDER"
            )]);
        };
        let ask = |query| PathBuf::from(output(Command::new(&config).arg(query)));
        let usual_libclc =
            [ask("--prefix").join("share/clc"), "/usr/lib/clc".into(), "/usr/share/clc".into()]
                .map(|folder| folder.join(LIBCLC));
        let installed_libclc = usual_libclc.iter().find(|file| file.is_file()).unwrap_or(&usual_libclc[0]);
        let llvm = Self {
            is_named: prefix.is_some(),
            is_static: variable("LLVM_STATIC").is_some(),
            libraries: ask("--libdir"),
            headers: ask("--includedir"),
            tools: ask("--bindir"),
            libclc: variable("OCHRE_LIBCLC").unwrap_or_else(|| installed_libclc.clone()),
            config,
        };
        let missing = llvm.missing_parts();
        if missing.is_empty() { Ok(llvm) } else { Err(missing) }
    }

    /// The path of one of LLVM's programs, or of clang.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.tools.join(name)
    }

    fn missing_parts(&self) -> Vec<String> {
        let clang_library = if self.is_static { "libclangBasic.a" } else { "libclang-cpp.so" };
        let parts = [
            (self.headers.join("llvm/IR/Module.h"), "Install LLVM's development files"),
            (self.tool("clang"), "Install clang"),
            (self.tool("llvm-nm"), "Install LLVM's tools"),
            (self.tool("opt"), "Install LLVM's tools"),
            (self.headers.join("clang/Basic/Version.h"), "Install clang's development files"),
            (self.libraries.join(clang_library), "Install clang's development libraries"),
            (self.libclc.clone(), "Install libclc, or set OCHRE_LIBCLC to the path of that file"),
        ];
        let missing = parts.into_iter().filter(|(file, _)| !file.exists());
        missing.map(|(file, remedy)| format!("{} is missing. {remedy}.", file.display())).collect()
    }

    /// Tells cargo of the libraries. The linker takes only what is used from the static ones, so the back ends that
    /// `ochre-cc` does not start are left out.
    pub fn link(&self) {
        let (mode, kind, clang, others) = match self.is_static {
            true => ("--link-static", "static:-bundle", CLANG_LIBRARIES, "z zstd stdc++"),
            false => ("--link-shared", "dylib", "clang-cpp", "stdc++"),
        };
        let flags = output(Command::new(&self.config).args([mode, "--libs"]));
        let llvm = flags.split_whitespace().map(|flag| flag.trim_start_matches("-l"));
        // LLVM's JIT is not used, and defines the same symbols for gdb as `ochre-loader` does.
        let llvm = llvm.filter(|name| !name.starts_with("LLVMOrc"));
        println!("cargo::rustc-link-search=native={}", self.libraries.display());
        // Each library comes before those that it uses.
        for name in clang.split(' ').chain(llvm).chain(others.split(' ')) {
            println!("cargo::rustc-link-lib={kind}={name}");
        }
        if self.is_static {
            // The compiler then starts without the 180,000 relocations of LLVM's tables.
            println!("cargo::rustc-link-arg-bins=-no-pie");
        } else if self.is_named {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", self.libraries.display());
        }
    }
}
