//! A thin layer over LLVM's C interface.
//!
//! Handles are plain copies of LLVM's pointers, and the layer is private to this crate. It rests on
//! LLVM's own rules, which the passes keep: a handle is used only while its [`Session`] lives and
//! its object has not been erased, and a method is called only on the kind of value that it names.

/// Defines methods that convert their arguments, call one C function and convert its result.
/// They take `self`, or `&self` if the list starts with `&`.
macro_rules! bind {
    (for $receiver:ty: $($(#[$doc:meta])* fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)? =
        $function:ident $(+ $extra:expr)?;)*) => {
        $($(#[$doc])* pub fn $name(self: $receiver, $($argument: $kind),*) $(-> $result)? {
            // SAFETY: the handles are live and of the right kinds, as this module's rules require.
            Wrap::wrap(unsafe { $function(self.raw(), $($argument.raw(),)* $($extra)?) })
        })*
    };
    (& $($methods:tt)*) => { bind! { for &Self: $($methods)* } };
    ($($methods:tt)*) => { bind! { for Self: $($methods)* } };
}

/// Defines a copyable handle.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(super) $raw);

        impl Raw<$raw> for $name {
            fn raw(self) -> $raw {
                self.0
            }
        }

        impl Wrap<$raw> for $name {
            fn wrap(raw: $raw) -> Self {
                assert!(!raw.is_null(), concat!("LLVM gave no ", stringify!($name)));
                Self(raw)
            }
        }

        impl Wrap<$raw> for Option<$name> {
            fn wrap(raw: $raw) -> Self {
                (!raw.is_null()).then_some($name(raw))
            }
        }
    };
}

mod builder;
mod debug_info;
mod function;
mod machine;
mod module;
mod session;
mod shim;
mod types;
mod value;

use std::ffi::{CStr, CString, c_char};

pub use builder::Builder;
pub use debug_info::SourceFile;
pub use function::{AttributeLoc, Block};
pub use llvm_sys::{
    LLVMIntPredicate as IntPredicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMRealPredicate as FloatPredicate, LLVMVisibility as Visibility,
};
pub use machine::{Processor, TargetMachine};
pub use module::Module;
pub use session::{Context, Session};
pub use shim::{Compilation, Entry, Files, amd_kernel_number};
pub use types::Type;
pub use value::Value;

/// Turns a Rust argument into C's.
trait Raw<C> {
    fn raw(self) -> C;
}

/// Turns C's result into Rust's.
trait Wrap<C> {
    fn wrap(raw: C) -> Self;
}

macro_rules! same_in_both {
    ($($kind:ty),*) => {$(
        impl Raw<$kind> for $kind {
            fn raw(self) -> $kind {
                self
            }
        }

        impl Wrap<$kind> for $kind {
            fn wrap(raw: $kind) -> Self {
                raw
            }
        }
    )*};
}

same_in_both!((), bool, i32, u32, i64, u64, IntPredicate, FloatPredicate, Linkage, Opcode, Visibility);
same_in_both!(llvm_sys::LLVMTypeKind, llvm_sys::LLVMAtomicRMWBinOp);

impl Raw<i32> for bool {
    fn raw(self) -> i32 {
        self.into()
    }
}

impl Wrap<i32> for bool {
    fn wrap(raw: i32) -> Self {
        raw != 0
    }
}

impl<T> Wrap<*mut T> for bool {
    fn wrap(raw: *mut T) -> Self {
        !raw.is_null()
    }
}

/// The name of every value that the passes make.
const UNNAMED: *const c_char = c"".as_ptr();

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// A slice of handles as C's array of the pointers inside them. LLVM does not write to it.
fn array<H, C>(handles: &[H]) -> *mut C {
    handles.as_ptr().cast_mut().cast()
}

/// Copies `length` bytes that LLVM owns.
///
/// # Safety
/// `start` is null or has that many bytes.
unsafe fn copy_bytes(start: *const c_char, length: usize) -> Vec<u8> {
    if start.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller guarantees that the bytes are there.
    unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec()
}

/// Takes over a message.
///
/// # Safety
/// `message` came from `LLVMCreateMessage` and has no other owner.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller owns the message, which is copied before it is freed.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        llvm_sys::core::LLVMDisposeMessage(message);
        text
    }
}

/// Collects a linked list at once, so that the caller may change it while walking.
fn list<T: Copy>(first: Option<T>, next: impl Fn(T) -> Option<T>) -> Vec<T> {
    std::iter::successors(first, |&item| next(item)).collect()
}
