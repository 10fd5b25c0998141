//! Builds the C++ shim and the built-in library, and finds the files that `ochre-cc` embeds.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The parts of the built-in library that are written in OpenCL C.
const LIBRARIES: &[&str] = &[
    "atomics",
    "collectives",
    "float_atomics",
    "halves",
    "images",
    "integers",
    "maths",
    "media",
    "pixel_rows",
    "pixels",
    "sub_group_arithmetic",
    "sub_groups",
    "workitem",
];

/// The parts of the language that the library is written in, or defines.
const FEATURES: &str = "-cl-ext=-all,+cl_khr_fp16,+cl_khr_fp64,+__opencl_c_fp64,+cl_khr_int64_base_atomics,\
    +cl_khr_int64_extended_atomics,+__opencl_c_atomic_order_acq_rel,+__opencl_c_atomic_order_seq_cst,\
    +__opencl_c_atomic_scope_device,+__opencl_c_generic_address_space,\
    +__opencl_c_work_group_collective_functions,+__opencl_c_images,+__opencl_c_read_write_images,\
    +__opencl_c_3d_image_writes,+cl_khr_3d_image_writes,+cl_khr_depth_images,+__opencl_c_subgroups";

/// Where Debian's libclc keeps the one file that has no code for any particular target.
const LIBCLC: &str = "/usr/lib/clc/nvptx64--.bc";

fn main() {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rerun-if-changed=builtins");
    println!("cargo::rerun-if-env-changed=OCHRE_LIBCLC");
    let llvm_config = env::var("DEP_LLVM_22_CONFIG_PATH").expect("llvm-sys names its llvm-config");
    let llvm = |query: &str| PathBuf::from(output(Command::new(&llvm_config).arg(query)));
    let clang = llvm("--bindir").join("clang");

    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(0)
        .debug(false)
        .warnings_into_errors(true)
        .flag("-isystem")
        .flag(llvm("--includedir"))
        .files(["shim/shim.cpp", "shim/compile_time.cpp", "shim/overloads.cpp", "shim/target.cpp"])
        .compile("ochre-shim");
    println!("cargo::rustc-link-lib=dylib=clang-cpp");

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for name in LIBRARIES {
        compile_library(&clang, name, &out);
    }

    let libclc = env::var("OCHRE_LIBCLC").unwrap_or_else(|_| LIBCLC.to_owned());
    assert!(Path::new(&libclc).is_file(), "{libclc} is missing: install libclc-22, or set OCHRE_LIBCLC");
    println!("cargo::rustc-env=OCHRE_LIBCLC={libclc}");
    let resources = output(Command::new(&clang).arg("-print-resource-dir"));
    println!("cargo::rustc-env=OCHRE_CLANG_HEADER={resources}/include/opencl-c-base.h");
}

fn compile_library(clang: &Path, name: &str, out: &Path) {
    output(
        Command::new(clang)
            .args(["--target=nvptx64--", "-nogpulib", "-cl-std=CL3.0", "-O2", "-Wall", "-Werror"])
            .args(["-cl-fp32-correctly-rounded-divide-sqrt", "-fno-strict-aliasing", "-emit-llvm", "-c"])
            .args(["-Xclang", FEATURES, "-Xclang", "-disable-llvm-passes"])
            .arg("-D__opencl_c_named_address_space_builtins")
            // Without the whole header, a definition would hide the other overloads of its name.
            .args(["-cl-no-stdinc", "-include", "opencl-c.h"])
            .arg(format!("builtins/{name}.cl"))
            .arg("-o")
            .arg(out.join(name).with_extension("bc")),
    );
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
