//! Has the C++ compiler check the binding against `cuda.h`. `CPATH` names the header's folder, unless
//! it is `/usr/local/cuda/include` or one that the compiler searches anyway.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{Handle, constants, functions, types};

/// The macro makes the header declare every exported version of a function under its own name.
const PRELUDE: &str = "#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaGL.h>
#include <cstddef>
#include <tuple>
#if CUDA_VERSION < 13000
#error it is older than CUDA 13, and lacks some of the error codes
#endif
template <class... P> std::tuple<P...> parameters_of(CUresult (*)(P...));
#define PARAMETERS(function) decltype(parameters_of(function))
#define PARAMETER(function, index) std::tuple_element_t<index, PARAMETERS(function)>
";

/// The type of a function's parameter.
pub(super) trait Parameter {
    /// Its own size, and that of what it points to, unless that is `void`, text or nothing.
    const SIZES: (usize, Option<usize>);
}

macro_rules! values {
    ($($type:ty),*) => {
        $(impl Parameter for $type {
            const SIZES: (usize, Option<usize>) = (size_of::<Self>(), None);
        })*
    };
}

values!(i32, u32, u64, usize, Handle);

impl<T> Parameter for *const T {
    const SIZES: (usize, Option<usize>) =
        (size_of::<Self>(), if size_of::<T>() > 1 { Some(size_of::<T>()) } else { None });
}

impl<T> Parameter for *mut T {
    const SIZES: (usize, Option<usize>) = <*const T>::SIZES;
}

pub(super) fn function_claims(name: &str, parameters: &[(usize, Option<usize>)]) -> Vec<String> {
    let mut claims = vec![format!("std::tuple_size_v<PARAMETERS({name})> == {}", parameters.len())];
    for (index, (size, pointee)) in parameters.iter().enumerate() {
        claims.push(format!("sizeof(PARAMETER({name}, {index})) == {size}"));
        if let Some(size) = pointee {
            claims.push(format!("sizeof(std::remove_pointer_t<PARAMETER({name}, {index})>) == {size}"));
        }
    }
    claims
}

/// Compiles an assertion of each claim, and returns the compiler's complaint if it has one.
fn compile(claims: &[String]) -> Result<(), String> {
    let mut compiler = Command::new("c++")
        .args([
            "-std=c++17",
            "-fsyntax-only",
            "-w",
            "-idirafter",
            "/usr/local/cuda/include",
            "-x",
            "c++",
            "-",
        ])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a C++ compiler");
    let assertions: String =
        claims.iter().map(|claim| format!("static_assert({claim}, \"{claim}\");\n")).collect();
    write!(compiler.stdin.take().unwrap(), "{PRELUDE}{assertions}").unwrap();
    let output = compiler.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

#[test]
fn the_binding_matches_the_header() {
    if let Err(reason) = compile(&[]) {
        _ = writeln!(std::io::stderr(), "skipped: there is no usable cuda.h\n{reason}");
        return;
    }
    assert!(compile(&function_claims("cuInit", &[u64::SIZES])).is_err());
    if let Err(complaint) = compile(&[constants::claims(), types::claims(), functions::claims()].concat()) {
        panic!("{complaint}");
    }
}
