//! Builds the C++ shim and the built-in library, and finds the files that `ochre-cc` embeds.

mod libclc;
mod llvm;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::llvm::Llvm;

/// The parts of the built-in library that are written in OpenCL C.
const LIBRARIES: &[&str] = &[
    "atomics",
    "children",
    "collectives",
    "debugging",
    "float_atomics",
    "halves",
    "images",
    "integers",
    "maths",
    "media",
    "pipes",
    "pixel_rows",
    "pixels",
    "sub_group_arithmetic",
    "sub_groups",
    "workitem",
];

/// Those that are simplified now. The others have so many forms of each function that inlining would swell them.
const SIMPLIFIED: &[&str] = &["maths", "pixels"];

/// The parts of the language that the library is written in, or defines.
const FEATURES: &str = "-cl-ext=-all,+cl_khr_fp16,+cl_khr_fp64,+__opencl_c_fp64,+cl_khr_int64_base_atomics,\
    +cl_khr_int64_extended_atomics,+__opencl_c_atomic_order_acq_rel,+__opencl_c_atomic_order_seq_cst,\
    +__opencl_c_atomic_scope_device,+__opencl_c_generic_address_space,\
    +__opencl_c_work_group_collective_functions,+__opencl_c_images,+__opencl_c_read_write_images,\
    +__opencl_c_3d_image_writes,+cl_khr_3d_image_writes,+cl_khr_depth_images,+__opencl_c_subgroups,\
    +__opencl_c_pipes,+__opencl_c_device_enqueue,+__opencl_c_program_scope_global_variables,\
    +__cl_clang_function_pointers";

fn main() {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rerun-if-changed=builtins");
    let llvm = match Llvm::find() {
        Ok(llvm) => llvm,
        Err(missing) => {
            for part in missing {
                println!("cargo::error={part}");
            }
            return;
        }
    };

    cc::Build::new()
        .cpp(true)
        .cpp_link_stdlib(None)
        .std("c++17")
        .opt_level(0)
        .debug(false)
        .warnings_into_errors(true)
        .flag("-isystem")
        .flag(&llvm.headers)
        .files(
            ["shim", "amd_metadata", "debug_info", "long_blocks", "overloads", "skipped_passes", "target"]
                .map(|name| format!("shim/{name}.cpp")),
        )
        .compile("ochre-shim");
    llvm.link();

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for name in LIBRARIES {
        compile_library(&llvm.tool("clang"), name, &out);
    }
    println!("cargo::rerun-if-changed={}", llvm.libclc.display());
    libclc::trim(&llvm, &out);

    let resources = output(Command::new(llvm.tool("clang")).arg("-print-resource-dir"));
    println!("cargo::rustc-env=OCHRE_CLANG_HEADER={resources}/include/opencl-c-base.h");
}

fn compile_library(clang: &Path, name: &str, out: &Path) {
    output(
        Command::new(clang)
            .args(["--target=nvptx64--", "-nogpulib", "-cl-std=CL3.0", "-O2", "-Wall", "-Werror"])
            .args(["-cl-fp32-correctly-rounded-divide-sqrt", "-fno-strict-aliasing", "-emit-llvm", "-c"])
            .args(["-Xclang", FEATURES])
            // The first half of LLVM's pipeline leaves less for each program's build to do.
            .args(if SIMPLIFIED.contains(&name) {
                &["-flto=thin"][..]
            } else {
                &["-Xclang", "-disable-llvm-passes"]
            })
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
