//! One kernel with its input, and what it must give.

use cl_sys::{CL_RGBA, CL_UNORM_INT8};

use crate::Result;
use crate::cl::{Device, Kernel, Memory};

/// How many of a result's elements are compared.
const SAMPLES: usize = 2000;

/// The type of a result's elements.
#[derive(Clone, Copy)]
pub enum Output {
    Floats(usize),
    Words(usize),
    Bytes(usize),
    /// A square image with this side.
    Image(usize),
}

pub enum Argument {
    Word(u32),
    Buffer(Vec<u8>),
    /// A square image with this side.
    Image(usize, Vec<u8>),
    Local(usize),
}

pub struct Case {
    pub global: Vec<usize>,
    /// Empty if the runtime chooses.
    pub local: Vec<usize>,
    /// The kernel's first argument, which starts as zeros.
    pub output: Output,
    pub inputs: Vec<Argument>,
    /// An element of the result, worked out on the host.
    pub expected: Box<dyn Fn(usize) -> f64>,
}

/// A case that is ready on a device.
pub struct Prepared<'a> {
    device: &'a Device,
    case: &'a Case,
    kernel: &'a Kernel,
    /// The output, then the inputs.
    memory: Vec<Memory>,
}

impl Output {
    fn bytes(self) -> usize {
        match self {
            Self::Floats(count) | Self::Words(count) => 4 * count,
            Self::Bytes(count) => count,
            Self::Image(side) => 4 * side * side,
        }
    }

    /// The elements, and a function that gives the tolerance around an expected value.
    fn decode(self, bytes: &[u8]) -> (Vec<f64>, fn(f64) -> f64) {
        let words = bytes.as_chunks::<4>().0.iter();
        let each_byte = || bytes.iter().map(|&byte| byte.into()).collect();
        match self {
            Self::Floats(_) => {
                (words.map(|&w| f32::from_ne_bytes(w).into()).collect(), |x| 1e-3 * (1.0 + x.abs()))
            }
            Self::Words(_) => (words.map(|&w| u32::from_ne_bytes(w).into()).collect(), |_| 0.0),
            Self::Bytes(_) => (each_byte(), |_| 0.0),
            Self::Image(_) => (each_byte(), |_| 1.5),
        }
    }
}

impl Case {
    pub fn prepare<'a>(&'a self, device: &'a Device, kernel: &'a Kernel) -> Result<Prepared<'a>> {
        let zeros = vec![0; self.output.bytes()];
        let output = match self.output {
            Output::Image(side) => Argument::Image(side, zeros),
            _ => Argument::Buffer(zeros),
        };
        let mut memory = Vec::new();
        for (index, argument) in (0..).zip([&output].into_iter().chain(&self.inputs)) {
            let made = match *argument {
                Argument::Word(word) => kernel.set(index, &word).map(|()| None),
                Argument::Local(len) => kernel.set_local(index, len).map(|()| None),
                Argument::Buffer(ref bytes) => device.buffer_of(bytes).map(Some),
                Argument::Image(side, ref bytes) => {
                    device.image_of((CL_RGBA, CL_UNORM_INT8), side, bytes).map(Some)
                }
            };
            if let Some(made) = made? {
                kernel.set(index, &made)?;
                memory.push(made);
            }
        }
        Ok(Prepared { device, case: self, kernel, memory })
    }
}

impl Prepared<'_> {
    /// Runs the kernel this many times, and waits.
    pub fn run(&self, times: usize) -> Result<()> {
        (0..times)
            .try_for_each(|_| self.device.enqueue(self.kernel, &self.case.global, &self.case.local, None))?;
        self.device.finish()
    }

    /// Compares the result of one run, at both ends and at places between.
    pub fn check(&self) -> Result<()> {
        let mut bytes = vec![0; self.case.output.bytes()];
        match self.case.output {
            Output::Image(side) => self.device.read_image(&self.memory[0], side, &mut bytes)?,
            _ => self.device.read(&self.memory[0], &mut bytes)?,
        }
        let (elements, tolerance) = self.case.output.decode(&bytes);
        let between = (0..SAMPLES).map(|sample| noise(9, sample) as usize % elements.len());
        for index in between.chain([0, elements.len() - 1]) {
            let (found, expected) = (elements[index], (self.case.expected)(index));
            if found.is_nan() || (found - expected).abs() > tolerance(expected) {
                return Err(format!("element {index} is {found}, not {expected}").into());
            }
        }
        Ok(())
    }
}

/// Element `index` of a stream of random words. The check computes the inputs again from their index, so they
/// are not stored.
pub fn noise(stream: u64, index: usize) -> u32 {
    let stir = |x: u64| (x ^ x >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (stir(stir(stir(stream << 40 | index as u64) + 1)) >> 32) as u32
}

/// The same, from 0 up to 1. Each is exact as a float.
pub fn unit(stream: u64, index: usize) -> f64 {
    f64::from(noise(stream, index) >> 8) / f64::from(1 << 24)
}

pub fn words(count: usize, word: impl Fn(usize) -> u32) -> Argument {
    Argument::Buffer((0..count).map(|index| word(index).to_ne_bytes()).collect::<Vec<_>>().into_flattened())
}

/// The start of a stream of [`unit`]s.
pub fn floats(stream: u64, count: usize) -> Argument {
    words(count, |index| (unit(stream, index) as f32).to_bits())
}

/// The low bytes of the start of a stream.
pub fn bytes(stream: u64, count: usize) -> Vec<u8> {
    (0..count).map(|index| noise(stream, index) as u8).collect()
}

pub fn number(value: usize) -> Argument {
    Argument::Word(value as u32)
}
