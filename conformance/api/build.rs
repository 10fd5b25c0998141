//! Makes the SPIR-V modules that the tests carry, so that they run where there is no assembler or clang.

use ochre_test_support::spirv_modules;

const SOURCES: &str = "tests/spirv/modules";

fn main() {
    println!("cargo::rerun-if-changed={SOURCES}");
    spirv_modules::make(SOURCES.as_ref(), std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR").as_ref());
}
