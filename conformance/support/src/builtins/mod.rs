//! Checks of the built-in functions' values. The API tests run them on a device, and the compiler's tests on each
//! instruction set of the CPU.

mod cases;
pub mod conversions;
pub mod every_float;
pub mod maths;

/// Something that builds and runs kernels.
pub trait Runner {
    /// A program that has been built.
    type Program;

    /// Builds a program, which must succeed.
    fn build_source(&self, source: &str, options: &str) -> Self::Program;

    /// Runs a kernel whose only argument is `words`, in groups of [`GROUP`], and gives what it leaves there.
    fn run_on(&self, program: &Self::Program, kernel: &str, items: usize, words: &[u64]) -> Vec<u64>;
}

/// The work-items in a group. With this many, the CPU uses both its vector lanes and its scalar code.
pub const GROUP: usize = 50;
