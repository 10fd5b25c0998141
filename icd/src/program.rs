//! Creating programs, and their info queries.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;
use std::{ptr, slice};

use ochre_compiler::Binary;
use ochre_runtime::{self as runtime, BuildStatus};
use opencl_sys::*;

use crate::abi::{List, Out};
use crate::context::Context;
use crate::device::{self, Device};
use crate::error::{Error, Result, creating, entry, reject, require};
use crate::info::{self, InfoOut, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};

pub struct Program {
    pub runtime: Arc<runtime::Program>,
    pub context: Ref<Context>,
    /// The context's devices or some of them, in the order that `runtime` has them.
    pub devices: Vec<Ref<Device>>,
}

impl Kind for Program {
    const NAME: &str = "cl_program";
    const INVALID: cl_int = CL_INVALID_PROGRAM;
}

impl Counted for Program {
    const RETAIN: &str = "clRetainProgram";
    const RELEASE: &str = "clReleaseProgram";
}

impl Program {
    pub fn new(
        context: &Ref<Context>,
        devices: Vec<Ref<Device>>,
        make: impl FnOnce(Vec<Arc<runtime::Device>>) -> Arc<runtime::Program>,
    ) -> Result<Ref<Self>> {
        let runtime = make(devices.iter().map(|device| device.runtime().cloned()).collect::<Result<_>>()?);
        Ok(Object::new(Self { runtime, context: context.clone(), devices }))
    }

    /// The index among the program's devices of the one whose build counts for `device`.
    fn index_of(&self, device: &Handle<Device>) -> Result<usize> {
        let (device, is_built) = (device.get()?, |index| self.runtime.status_for(index) != BuildStatus::None);
        match device::index_or_ancestors(&self.devices, &device, is_built)
            .or_else(|| device::index_in(&self.devices, &device))
        {
            Some(index) => Ok(index),
            None => reject!(CL_INVALID_DEVICE, "the program is not for this device"),
        }
    }

    fn binaries(&self) -> impl Iterator<Item = Option<Binary>> {
        (0..self.devices.len()).map(|device| self.runtime.build_for(device).binary)
    }
}

pub unsafe extern "C" fn create_with_source(
    context: Handle<Context>,
    count: cl_uint,
    strings: *mut *const c_char,
    lengths: *const usize,
    code: Out<cl_int>,
) -> cl_program {
    // SAFETY: the application gives `count` strings and, unless that is null, as many lengths.
    let (strings, lengths) =
        unsafe { (List::new("strings", count, strings), List::new("lengths", count, lengths)) };
    creating("clCreateProgramWithSource", code, || {
        let context = context.get()?;
        let lengths = lengths.or_empty();
        let mut parts = Vec::new();
        for (index, &string) in strings.required()?.iter().enumerate() {
            require!(!string.is_null(), CL_INVALID_VALUE, "string {index} is null");
            let part = match lengths.get(index) {
                // SAFETY: a string without a length ends with a NUL.
                None | Some(0) => unsafe { CStr::from_ptr(string) }.to_bytes(),
                // SAFETY: the application gives this many bytes.
                Some(&length) => unsafe { slice::from_raw_parts(string.cast(), length) },
            };
            parts.push(part);
        }
        let source = join_strings(&parts)?;
        let from_source = |devices| runtime::Program::from_source(devices, source);
        Ok(Program::new(&context, context.devices.clone(), from_source)?.retain())
    })
}

/// Joins a program's strings, without the terminators that a length from `sizeof` counts.
fn join_strings(strings: &[&[u8]]) -> Result<Vec<u8>> {
    let length_of = |bytes: &[u8]| bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    // Strings with zero bytes inside are wide, and a zero at their end can be half of the last character.
    let is_wide = strings.iter().any(|string| string[..length_of(string)].contains(&0));
    let character_size = if is_wide { 2 } else { 1 };

    let mut source = Vec::new();
    let len = strings.iter().fold(character_size, |len: usize, string| len.saturating_add(string.len()));
    let reserved = source.try_reserve_exact(len).is_ok();
    require!(reserved, CL_OUT_OF_HOST_MEMORY, "no host memory for {len} bytes of source");
    for string in strings {
        let end = source.len() + length_of(string);
        source.extend_from_slice(string);
        source.truncate(end.next_multiple_of(character_size));
    }
    source.resize(source.len().next_multiple_of(character_size), 0);
    Ok(source)
}

pub unsafe extern "C" fn create_with_binary(
    context: Handle<Context>,
    count: cl_uint,
    devices: *const Handle<Device>,
    lengths: *const usize,
    binaries: *mut *const u8,
    statuses: *mut cl_int,
    code: Out<cl_int>,
) -> cl_program {
    // SAFETY: each list has `count` items.
    let (devices, lengths, binaries) = unsafe {
        (
            List::new("device_list", count, devices),
            List::new("lengths", count, lengths),
            List::new("binaries", count, binaries),
        )
    };
    creating("clCreateProgramWithBinary", code, || {
        let context = context.get()?;
        let devices = devices.required()?.iter().map(|device| context.device(device).cloned());
        let devices: Vec<_> = devices.collect::<Result<_>>()?;
        let read = |((&bytes, &length), device): ((&*const u8, &usize), &Ref<Device>)| {
            require!(!bytes.is_null() && length > 0, CL_INVALID_VALUE, "a binary is null or empty");
            runtime::require_memory_for_build(length)?;
            // SAFETY: the application gives `length` bytes.
            let bytes = unsafe { slice::from_raw_parts(bytes, length) };
            let invalid = |error| Error::new(CL_INVALID_BINARY, error);
            let binary = Binary::from_bytes(bytes).map_err(invalid)?;
            binary.require_fit(&device.properties().target).map_err(invalid)?;
            Ok(Some(binary))
        };
        let binaries: Vec<_> =
            binaries.required()?.iter().zip(lengths.required()?).zip(&devices).map(read).collect();
        if !statuses.is_null() {
            for (index, binary) in binaries.iter().enumerate() {
                // SAFETY: the application gives a status for each device.
                unsafe {
                    statuses.add(index).write(binary.as_ref().map_or_else(Error::code, |_| CL_SUCCESS))
                };
            }
        }
        let binaries = binaries.into_iter().collect::<Result<_>>()?;
        Ok(Program::new(&context, devices, |devices| runtime::Program::from_binaries(devices, binaries))?
            .retain())
    })
}

/// No device has a built-in kernel, so this only finds the right error.
pub unsafe extern "C" fn create_with_built_in_kernels(
    context: Handle<Context>,
    count: cl_uint,
    devices: *const Handle<Device>,
    _names: *const c_char,
    code: Out<cl_int>,
) -> cl_program {
    // SAFETY: the application gives `count` devices.
    let devices = unsafe { List::new("device_list", count, devices) };
    creating("clCreateProgramWithBuiltInKernels", code, || {
        let context = context.get()?;
        for device in devices.required()? {
            context.device(device)?;
        }
        reject!(CL_INVALID_VALUE, "the devices have no built-in kernels")
    })
}

pub unsafe extern "C" fn get_build_info(
    program: Handle<Program>,
    device: Handle<Device>,
    name: cl_program_build_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetProgramBuildInfo", || {
        let program = program.get()?;
        let device_index = program.index_of(&device)?;
        let build = || program.runtime.build_for(device_index);
        match name {
            CL_PROGRAM_BUILD_STATUS => {
                out.put::<cl_build_status>(match program.runtime.status_for(device_index) {
                    BuildStatus::None => CL_BUILD_NONE,
                    BuildStatus::InProgress => CL_BUILD_IN_PROGRESS,
                    BuildStatus::Failed => CL_BUILD_ERROR,
                    BuildStatus::Succeeded => CL_BUILD_SUCCESS,
                })
            }
            CL_PROGRAM_BUILD_OPTIONS => out.text(build().options),
            CL_PROGRAM_BUILD_LOG => out.text(build().log),
            CL_PROGRAM_BINARY_TYPE => out.put::<cl_program_binary_type>(
                build().binary.map_or(CL_PROGRAM_BINARY_TYPE_NONE, |binary| binary.kind() as _),
            ),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => out.put::<usize>(build().variable_size as usize),
            _ => info::unknown(name),
        }
    })
}

impl Query for Program {
    const QUERY: &str = "clGetProgramInfo";

    fn query(program: &Ref<Self>, name: cl_program_info, out: InfoOut) -> Result<()> {
        match name {
            CL_PROGRAM_REFERENCE_COUNT => out.put::<cl_uint>(program.references()),
            CL_PROGRAM_CONTEXT => out.put::<cl_context>(program.context.handle()),
            CL_PROGRAM_NUM_DEVICES => out.put::<cl_uint>(program.devices.len() as cl_uint),
            CL_PROGRAM_DEVICES => out.handles(&program.devices),
            CL_PROGRAM_SOURCE => out.text(program.runtime.source().unwrap_or_default()),
            CL_PROGRAM_IL => match program.runtime.il() {
                Some(il) => out.list::<u32>(il.lock().words()),
                None => out.list::<u32>(&[]),
            },
            CL_PROGRAM_BINARY_SIZES => {
                let sizes =
                    program.binaries().map(|binary| binary.map_or(0, |binary| binary.to_bytes().len()));
                out.list::<usize>(&sizes.collect::<Vec<_>>())
            }
            CL_PROGRAM_BINARIES => put_binaries(program, out),
            CL_PROGRAM_NUM_KERNELS => out.put::<usize>(program.runtime.kernel_names()?.len()),
            CL_PROGRAM_KERNEL_NAMES => out.text(program.runtime.kernel_names()?.join(";")),
            CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => out.flag(false),
            _ => info::unknown(name),
        }
    }
}

/// Answers `CL_PROGRAM_BINARIES`. Its value is an input: a pointer for each device, to which the binary goes.
fn put_binaries(program: &Program, out: InfoOut) -> Result<()> {
    let Some(destinations) = out.reserve(program.devices.len() * size_of::<*mut u8>())? else {
        return Ok(());
    };
    for (index, binary) in program.binaries().enumerate() {
        let bytes = binary.as_ref().map_or(&[][..], Binary::to_bytes);
        // SAFETY: `reserve` found a pointer for each device. The application has set it to null, or
        // to as many bytes as CL_PROGRAM_BINARY_SIZES asked for.
        unsafe {
            let destination = destinations.cast::<*mut u8>().add(index).read_unaligned();
            if !destination.is_null() {
                ptr::copy_nonoverlapping(bytes.as_ptr(), destination, bytes.len());
            }
        }
    }
    Ok(())
}
