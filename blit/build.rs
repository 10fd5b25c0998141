//! Compiles the blit kernels for every target, so that no transfer needs the compiler.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use ochre_abi::{AMD_PROCESSORS, OLDEST_NVIDIA_SM, Target};

const SOURCE: &str = include_str!("src/kernels.cl");

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/kernels.cl");
    let amd = AMD_PROCESSORS.iter().map(|&processor| Target::Amd { processor: processor.into() });
    let mut compiled = Vec::new();
    for target in [Target::HostBaseline, Target::Nvidia { sm: OLDEST_NVIDIA_SM }].into_iter().chain(amd) {
        let code = ochre_cc::compile_source(SOURCE, "", &target)?;
        compiled.push((target, code));
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    Ok(fs::write(out.join("kernels.bin"), postcard::to_stdvec(&compiled)?)?)
}
