//! What the CPU's vector unit can do.

#[derive(Clone, Copy)]
pub struct Unit {
    /// The bytes in a register.
    pub register: u64,
}

impl Unit {
    /// `features` are LLVM's names for instruction set extensions.
    pub fn with(features: &str) -> Self {
        let widths = [("+avx512bw", 64), ("+avx2", 32)];
        Self {
            register: widths
                .into_iter()
                .find(|(name, _)| features.contains(name))
                .map_or(16, |(_, size)| size),
        }
    }

    /// The bytes in all registers.
    pub fn file(self) -> u64 {
        self.register * if self.has_masks() { 32 } else { 16 }
    }

    /// Whether it has mask registers, which any load or store obeys at no cost.
    pub fn has_masks(self) -> bool {
        self.register >= 64
    }

    /// Whether one instruction gathers elements of this size, or loads them under a mask.
    pub fn gathers(self, size: u64) -> bool {
        self.register >= 32 && matches!(size, 4 | 8)
    }

    pub fn scatters(self, size: u64) -> bool {
        self.has_masks() && self.gathers(size)
    }
}
