//! The entry point for libFuzzer. `FUZZ_PARSER` names the parser, and `run` builds and starts it.

use std::ffi::c_int;
use std::sync::LazyLock;

static CHECK: LazyLock<ochre_fuzz::Check> =
    LazyLock::new(|| ochre_fuzz::named(&std::env::var("FUZZ_PARSER").expect("FUZZ_PARSER names a parser")));

/// A panic cannot leave this function, so it aborts, and libFuzzer keeps the input.
///
/// # Safety
/// `data` points to `size` bytes.
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
pub unsafe extern "C" fn test_one_input(data: *const u8, size: usize) -> c_int {
    // SAFETY: libFuzzer passes a live input, which is not null even when it is empty.
    CHECK(unsafe { std::slice::from_raw_parts(data, size) });
    0
}
