//! LLVM's disassembler. It is opened on first use, because the simulator is also preloaded into
//! every process that the program under test starts.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;

type Create = unsafe extern "C" fn(
    triple: *const c_char,
    processor: *const c_char,
    features: *const c_char,
    info: *mut c_void,
    tag: c_int,
    operand_info: *const c_void,
    symbol_lookup: *const c_void,
) -> *mut c_void;

type Disassemble = unsafe extern "C" fn(*mut c_void, *const u32, u64, u64, *mut u8, usize) -> usize;

static LLVM: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: these are LLVM's initialisers, which take and return nothing.
    unsafe {
        let llvm = Library::new("libLLVM.so.22.1").expect("LLVM 22");
        for part in ["TargetInfo", "TargetMC", "Disassembler"] {
            llvm.get::<unsafe extern "C" fn()>(format!("LLVMInitializeAMDGPU{part}"))
                .expect("LLVM's AMD target")();
        }
        llvm
    }
});

pub struct Disassembler {
    context: *mut c_void,
    disassemble: Disassemble,
}

// SAFETY: a context is not tied to the thread that made it.
unsafe impl Send for Disassembler {}

impl Disassembler {
    pub fn new(processor: &str, lanes: usize) -> Self {
        let [processor, features] = [processor.into(), format!("+wavefrontsize{lanes}")]
            .map(|text| CString::new(text).expect("no NUL"));
        // SAFETY: the types are those of `llvm-c/Disassembler.h`, and the callbacks are optional.
        unsafe {
            let create = LLVM.get::<Create>("LLVMCreateDisasmCPUFeatures").expect("LLVM's C interface");
            let (triple, none) = (c"amdgcn-amd-amdhsa".as_ptr(), ptr::null_mut());
            let context = create(triple, processor.as_ptr(), features.as_ptr(), none, 0, none, none);
            assert!(!context.is_null(), "LLVM cannot disassemble {processor:?}");
            Self { context, disassemble: *LLVM.get("LLVMDisasmInstruction").expect("LLVM's C interface") }
        }
    }

    /// The text of the instruction that `words` start with, and its size in bytes.
    pub fn read<const N: usize>(&mut self, mut words: [u32; N]) -> Option<(String, usize)> {
        /// The number of `exec_lo`. LLVM 15 wrote 0 in the unused target field of `v_cmpx`, and LLVM 22 wants this.
        const EXEC: u32 = 0x7e;
        self.read_exactly(words).or_else(|| {
            words[0] |= EXEC;
            self.read_exactly(words).filter(|(line, _)| line.starts_with("v_cmpx"))
        })
    }

    fn read_exactly<const N: usize>(&mut self, words: [u32; N]) -> Option<(String, usize)> {
        let mut line = [0; 256];
        // SAFETY: each buffer has the stated size.
        let bytes = unsafe {
            (self.disassemble)(self.context, words.as_ptr(), 4 * N as u64, 0, line.as_mut_ptr(), line.len())
        };
        let line = CStr::from_bytes_until_nul(&line).ok()?.to_str().ok()?;
        (bytes > 0).then(|| (line.trim().into(), bytes))
    }
}
