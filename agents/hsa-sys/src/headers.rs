//! Has the C compiler check the binding against ROCr's headers. `CPATH` selects another release.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::process::{Command, Stdio};

use crate::{constants, functions, types};

const INCLUDES: &str = "#include <hsa/hsa_ext_amd.h>\n#include <hsa/amd_hsa_signal.h>\n";

/// A type that C can name.
pub(crate) trait CType {
    fn spelling() -> String;
}

macro_rules! primitives {
    ($($type:ty = $spelling:literal),*) => {
        $(impl CType for $type {
            fn spelling() -> String {
                $spelling.into()
            }
        })*
    };
}

primitives! {
    () = "void", c_void = "void", c_char = "char", bool = "bool", i32 = "int32_t", u32 = "uint32_t",
    i64 = "int64_t", u64 = "uint64_t", usize = "size_t"
}

impl<T: CType> CType for *mut T {
    fn spelling() -> String {
        format!("{} *", T::spelling())
    }
}

impl<T: CType> CType for *const T {
    fn spelling() -> String {
        format!("{} const *", T::spelling())
    }
}

impl<A: CType, R: CType> CType for Option<unsafe extern "C" fn(A) -> R> {
    fn spelling() -> String {
        function_pointer::<R>(&[A::spelling()])
    }
}

impl<A: CType, B: CType, R: CType> CType for unsafe extern "C" fn(A, B) -> R {
    fn spelling() -> String {
        function_pointer::<R>(&[A::spelling(), B::spelling()])
    }
}

impl<A: CType, B: CType, C: CType> CType for unsafe extern "C" fn(A, B, C) {
    fn spelling() -> String {
        function_pointer::<()>(&[A::spelling(), B::spelling(), C::spelling()])
    }
}

fn function_pointer<R: CType>(parameters: &[String]) -> String {
    let list = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    format!("{} (*)({list})", R::spelling())
}

pub(crate) fn function_condition<R: CType>(name: &str, parameters: &[String]) -> String {
    format!("__builtin_types_compatible_p(__typeof__(&{name}), {})", function_pointer::<R>(parameters))
}

pub(crate) fn field_condition(owner: &str, field: &str, offset: usize, size: usize) -> String {
    format!("offsetof({owner}, {field}) == {offset} && sizeof((({owner} *)0)->{field}) == {size}")
}

/// Compiles `body` after the headers, and returns the compiler's errors if there are any.
fn compile(body: &str) -> Result<(), String> {
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-x", "c", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a C compiler");
    write!(compiler.stdin.take().unwrap(), "{INCLUDES}{body}").unwrap();
    let output = compiler.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

fn assertions(conditions: &[String]) -> String {
    conditions.iter().map(|condition| format!("_Static_assert({condition}, \"{condition}\");\n")).collect()
}

#[test]
fn the_binding_matches_the_installed_headers() {
    if let Err(reason) = compile("") {
        let _ = writeln!(std::io::stderr(), "skipped: ROCr's headers are not installed\n{reason}");
        return;
    }
    assert!(compile(&assertions(&["HSA_STATUS_SUCCESS == 1".into()])).is_err());

    let (required, optional) = functions::conditions();
    let always = assertions(&[constants::conditions(), types::conditions(), required].concat());
    let declared = optional.into_iter().filter(|(name, _)| compile(&format!("void *p = {name};")).is_ok());
    let newer = assertions(&Vec::from_iter(declared.map(|(_, condition)| condition)));
    if let Err(errors) = compile(&(always + &newer)) {
        panic!("{errors}");
    }
}
