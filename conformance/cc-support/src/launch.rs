//! Runs CPU code as the host agent does, on one thread.

use bytemuck::Pod;
use ochre_abi::{DeviceCode, HostGroups, Implicit, LOCAL_ALIGN, LOCAL_MARGIN, RangeFacts, Target};
use ochre_loader::Image;

/// The bytes after the scratch area that a kernel must leave alone.
const FENCE: usize = 256;

pub enum Argument<'a> {
    Buffer(&'a mut [u8]),
    /// A buffer that is not one slice of accessible bytes.
    Address(*mut u8),
    Value(&'a [u8]),
    Local(usize),
}

pub fn buffer<T: Pod>(elements: &mut [T]) -> Argument<'_> {
    Argument::Buffer(bytemuck::cast_slice_mut(elements))
}

pub fn value<T: Pod>(value: &T) -> Argument<'_> {
    Argument::Value(bytemuck::bytes_of(value))
}

/// A number of groups, their size and the global offset.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub offset: [u64; 3],
}

impl Range {
    pub fn line(groups: u32, local: u32) -> Self {
        Self { groups: [groups, 1, 1], local: [local, 1, 1], offset: [0; 3] }
    }

    /// What a variant can know of it, if it has no offset.
    pub fn facts(&self) -> RangeFacts {
        RangeFacts {
            dimensions: 3,
            group: self.local,
            size: [0, 1, 2].map(|d| Some(self.groups[d] * self.local[d])),
        }
    }

    pub fn items(&self) -> usize {
        self.groups.iter().chain(&self.local).product::<u32>() as usize
    }
}

pub struct Program {
    pub code: DeviceCode,
    image: Image,
}

impl Program {
    pub fn new(code: DeviceCode) -> Self {
        Self { image: Image::load(&code.image).unwrap(), code }
    }

    pub fn build_for(target: &Target, source: &str, options: &str) -> Self {
        Self::new(ochre_cc::compile_source(source, options, target).unwrap_or_else(|log| panic!("{log}")))
    }

    pub fn build(source: &str, options: &str) -> Self {
        Self::build_for(&Target::Host, source, options)
    }

    /// Runs a kernel, and gives what it printed.
    pub fn run(&self, name: &str, range: Range, arguments: &mut [Argument]) -> String {
        let kernel = self.code.kernels.iter().find(|kernel| kernel.name == name).unwrap();
        // The block starts at an odd address, as the ABI allows.
        let mut padded = vec![0; 1 + kernel.implicit_offset as usize];
        let static_local = (kernel.static_local as usize).next_multiple_of(LOCAL_ALIGN);
        let mut dynamic_local = 0;
        assert_eq!(arguments.len(), kernel.args.len());
        for (argument, info) in arguments.iter_mut().zip(&kernel.args) {
            let bytes = match argument {
                Argument::Buffer(bytes) => (bytes.as_mut_ptr() as u64).to_le_bytes().to_vec(),
                Argument::Address(start) => (*start as u64).to_le_bytes().to_vec(),
                Argument::Value(bytes) => bytes.to_vec(),
                Argument::Local(size) => {
                    let start = dynamic_local as u32;
                    dynamic_local += size.next_multiple_of(LOCAL_ALIGN);
                    start.to_le_bytes().to_vec()
                }
            };
            padded[1 + info.offset as usize..][..info.size as usize].copy_from_slice(&bytes);
        }
        let mut printed = vec![0u32; 2 + 1024];
        printed[1] = 4096;
        padded.extend(bytemuck::bytes_of(&Implicit {
            first_item: range.offset,
            global_size: [0, 1, 2].map(|d| (range.groups[d] * range.local[d]).into()),
            num_groups: range.groups.map(u64::from),
            enqueued_local_size: range.local,
            work_dim: 3,
            printf_buffer: if kernel.prints { printed.as_mut_ptr() as u64 } else { 0 },
            ..Implicit::default()
        }));

        let mut range = range;
        range.groups.swap(0, kernel.lane_axis);
        range.local.swap(0, kernel.lane_axis);
        let items = range.local.iter().product::<u32>().next_multiple_of(64) as usize;
        let local = LOCAL_MARGIN + static_local + dynamic_local + LOCAL_MARGIN;
        let mut scratch = Scratch::new(local + kernel.barrier_state as usize * items);
        let entry = self.image.entry(&kernel.symbol).unwrap();
        for (y, z) in (0..range.groups[2]).flat_map(|z| (0..range.groups[1]).map(move |y| (y, z))) {
            // Two calls, so that one starts past the first group.
            for (x, count) in [(0, 1), (1, range.groups[0] - 1)].into_iter().filter(|&(_, count)| count > 0) {
                let (local_memory, barrier_state) =
                    (scratch.start().wrapping_add(LOCAL_MARGIN), scratch.start().wrapping_add(local));
                let groups = HostGroups {
                    first: [x, y, z],
                    count,
                    local_size: range.local,
                    local_memory,
                    barrier_state,
                    use_scalar_clone: false,
                };
                // SAFETY: the block and the scratch area are as the ABI says, and each test sizes its buffers.
                unsafe { entry(padded[1..].as_ptr(), &groups) };
            }
        }
        scratch.check();
        let records = &bytemuck::cast_slice(&printed[2..])[..printed[0].min(printed[1]) as usize];
        String::from_utf8(ochre_compiler::printf::render(&self.code.strings, records)).unwrap()
    }
}

/// Aligned memory that starts as rubbish.
struct Scratch {
    bytes: Vec<u8>,
    size: usize,
}

impl Scratch {
    fn new(size: usize) -> Self {
        Self { bytes: vec![0xa5; LOCAL_ALIGN + size + FENCE], size }
    }

    fn skip(&self) -> usize {
        self.bytes.as_ptr().align_offset(LOCAL_ALIGN)
    }

    fn start(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr().wrapping_add(self.skip())
    }

    fn check(&self) {
        assert!(self.bytes[self.skip() + self.size..].iter().all(|&byte| byte == 0xa5), "scratch overran");
    }
}
