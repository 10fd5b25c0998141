//! What the CPU's vector instruction set can do.

#[derive(Clone, Copy)]
pub struct VectorIsa {
    /// The bytes in a vector register: 16 for SSE, 32 for AVX2 and 64 for AVX-512.
    pub register_size: u64,
    /// Whether it converts a register of floats to halves.
    pub converts_halves: bool,
}

impl VectorIsa {
    /// `features` are LLVM's names for instruction set extensions.
    pub fn with(features: &str) -> Self {
        let register_size = if features.contains("+avx512bw") {
            64
        } else if features.contains("+avx2") {
            32
        } else {
            16
        };
        Self { register_size, converts_halves: register_size >= 32 && features.contains("+f16c") }
    }

    /// The bytes in all vector registers together.
    pub fn register_file_size(self) -> u64 {
        self.register_size * if self.has_mask_registers() { 32 } else { 16 }
    }

    /// With mask registers, a masked load or store costs no more than a plain one.
    pub fn has_mask_registers(self) -> bool {
        self.register_size >= 64
    }

    /// Whether one instruction gathers elements of this size, or loads them under a mask.
    pub fn can_gather(self, size: u64) -> bool {
        self.register_size >= 32 && matches!(size, 4 | 8)
    }

    /// Whether one instruction scatters elements of this size.
    pub fn can_scatter(self, size: u64) -> bool {
        self.has_mask_registers() && self.can_gather(size)
    }
}
