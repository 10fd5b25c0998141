//! Building, compiling and linking programs. A build with a callback runs in the background. Anything else runs
//! on the calling thread, and then calls back.

use std::ptr;

use ochre_compiler::{Binary, Header};
use ochre_runtime::process::toolchain;
use ochre_runtime::{self as runtime, ErrorKind};
use opencl_sys::*;

use crate::abi::{List, Out, Text, UserData};
use crate::context::{self, Callback, Context};
use crate::device::{self, Device};
use crate::error::{Error, Result, entry, reject, require};
use crate::object::{Handle, Ref};
use crate::program::Program;

/// One of the three calls, with the codes that it gives to each way of failing.
struct BuildCall {
    bad_options: cl_int,
    failure: cl_int,
    no_compiler: cl_int,
}

const BUILD: BuildCall = BuildCall {
    bad_options: CL_INVALID_BUILD_OPTIONS,
    failure: CL_BUILD_PROGRAM_FAILURE,
    no_compiler: CL_COMPILER_NOT_AVAILABLE,
};
const COMPILE: BuildCall =
    BuildCall { bad_options: CL_INVALID_COMPILER_OPTIONS, failure: CL_COMPILE_PROGRAM_FAILURE, ..BUILD };
const LINK: BuildCall = BuildCall {
    bad_options: CL_INVALID_LINKER_OPTIONS,
    failure: CL_LINK_PROGRAM_FAILURE,
    no_compiler: CL_LINKER_NOT_AVAILABLE,
};

impl BuildCall {
    /// Calls `pfn_notify` if the build got as far as the compiler, and gives an error this call's code.
    fn finish(
        &self,
        outcome: runtime::Result<()>,
        program: cl_program,
        callback: Option<Callback>,
        data: UserData,
    ) -> Result<()> {
        if let Some(callback) = callback.filter(|_| has_begun(&outcome)) {
            // SAFETY: the application asked for this call, and still has the program.
            unsafe { callback(program, data.get()) };
        }
        outcome.map_err(|error| match error.kind {
            ErrorKind::InvalidOptions => Error::new(self.bad_options, error),
            ErrorKind::BuildFailed => Error::new(self.failure, error),
            ErrorKind::NoCompiler => Error::new(self.no_compiler, error),
            _ => error.into(),
        })
    }
}

/// Whether the compiler has run, with or without success.
fn has_begun(outcome: &runtime::Result<()>) -> bool {
    matches!(outcome, Ok(()) | Err(runtime::Error { kind: ErrorKind::BuildFailed, .. }))
}

/// The indices in `all` of the listed devices, each once. An empty list stands for all of them.
fn device_indices(listed: &List<'_, Handle<Device>>, all: &[Ref<Device>]) -> Result<Vec<usize>> {
    let listed = listed.optional(CL_INVALID_VALUE)?;
    let mut chosen = vec![listed.is_empty(); all.len()];
    for handle in listed {
        match device::index_in(all, &*handle.get()?) {
            Some(index) => chosen[index] = true,
            None => {
                reject!(CL_INVALID_DEVICE, "a device in device_list is not the program's or the context's")
            }
        }
    }
    Ok((0..all.len()).filter(|&index| chosen[index]).collect())
}

pub unsafe extern "C" fn build(
    program: Handle<Program>,
    count: cl_uint,
    devices: *const Handle<Device>,
    options: Text,
    callback: Option<Callback>,
    data: UserData,
) -> cl_int {
    // SAFETY: the application gives `count` devices.
    let devices = unsafe { List::new("device_list", count, devices) };
    entry("clBuildProgram", || {
        let program = program.get()?;
        data.require_callback(&callback)?;
        let devices = device_indices(&devices, &program.devices)?;
        let options = copy_options(&options)?;
        if let Some(callback) = callback
            && program.runtime.can_build_in_background(toolchain(), &options)
        {
            let on_end = notification(program.clone(), callback, data);
            return Ok(program.runtime.build_in_background(toolchain(), devices, options, on_end)?);
        }
        let outcome = program.runtime.build(toolchain(), &devices, &options);
        crate::tool::set_call_detail(|| program.runtime.kernel_names().unwrap_or_default().join(", "));
        BUILD.finish(outcome, program.handle(), callback, data)
    })
}

/// What ends a build in the background. The callback may wait for other builds, so it does not run on their threads.
fn notification(program: Ref<Program>, callback: Callback, data: UserData) -> impl FnOnce() + Send {
    move || {
        let context = program.context.clone();
        // SAFETY: the application asked for this call, and the closure keeps the program alive.
        context.runtime.spawn(move || unsafe { callback(program.handle(), data.get()) });
    }
}

/// Copies the options, once it has checked that the process has the memory for that.
fn copy_options(options: &Text) -> Result<String> {
    runtime::require_memory_for_build(options.bytes().map_or(0, <[u8]>::len))?;
    Ok(options.string().unwrap_or_default())
}

fn header(context: &Ref<Context>, program: &Handle<Program>, name: &Text) -> Result<Header> {
    let program = program.get()?;
    context::require_same(context, &program.context, "a header")?;
    let Some(name) = name.string() else { reject!(CL_INVALID_VALUE, "a header's name is null") };
    let Some(source) = program.runtime.source() else {
        reject!(CL_INVALID_OPERATION, "header {name} has no source")
    };
    runtime::require_memory_for_build(source.len())?;
    Ok(Header { name, source: source.into() })
}

pub unsafe extern "C" fn compile(
    program: Handle<Program>,
    count: cl_uint,
    devices: *const Handle<Device>,
    options: Text,
    header_count: cl_uint,
    headers: *const Handle<Program>,
    names: *const Text,
    callback: Option<Callback>,
    data: UserData,
) -> cl_int {
    // SAFETY: each list has as many items as its count says.
    let (devices, headers, names) = unsafe {
        (
            List::new("device_list", count, devices),
            List::new("input_headers", header_count, headers),
            List::new("header_include_names", header_count, names),
        )
    };
    entry("clCompileProgram", || {
        let program = program.get()?;
        data.require_callback(&callback)?;
        let devices = device_indices(&devices, &program.devices)?;
        // With SPIR-V, the lists of headers are not even checked.
        let headers = if program.runtime.il().is_some() {
            Vec::new()
        } else {
            let headers = headers.optional(CL_INVALID_VALUE)?.iter().zip(names.optional(CL_INVALID_VALUE)?);
            headers.map(|(text, name)| header(&program.context, text, name)).collect::<Result<_>>()?
        };
        let outcome = program.runtime.compile(toolchain(), &devices, &headers, &copy_options(&options)?);
        COMPILE.finish(outcome, program.handle(), callback, data)
    })
}

/// The programs' compiled objects and libraries for one device. Either each program has one, or none has.
fn link_inputs(programs: &[Ref<Program>], device: &Ref<Device>) -> Result<Vec<Binary>> {
    let mut inputs = Vec::new();
    for program in programs {
        if let Some(index) = device::index_in(&program.devices, device) {
            inputs.extend(program.runtime.linkable(index)?);
        }
    }
    let all_or_none = inputs.is_empty() || inputs.len() == programs.len();
    require!(
        all_or_none,
        CL_INVALID_OPERATION,
        "only some inputs are compiled for {}",
        device.properties().name
    );
    Ok(inputs)
}

pub unsafe extern "C" fn link(
    context: Handle<Context>,
    count: cl_uint,
    devices: *const Handle<Device>,
    options: Text,
    input_count: cl_uint,
    programs: *const Handle<Program>,
    callback: Option<Callback>,
    data: UserData,
    code: Out<cl_int>,
) -> cl_program {
    // SAFETY: each list has as many items as its count says.
    let (devices, programs) = unsafe {
        (List::new("device_list", count, devices), List::new("input_programs", input_count, programs))
    };
    // A link that begins and fails still returns a program, which holds the log.
    let mut linked = ptr::null_mut();
    code.set(entry("clLinkProgram", || {
        let context = context.get()?;
        data.require_callback(&callback)?;
        let devices: Vec<_> = device_indices(&devices, &context.devices)?
            .iter()
            .map(|&index| context.devices[index].clone())
            .collect();
        let programs = programs.required()?.iter().map(|program| Ok(program.get()?.clone()));
        let programs: Vec<_> = programs.collect::<Result<_>>()?;
        for program in &programs {
            context::require_same(&context, &program.context, "an input program")?;
        }
        let inputs: Vec<_> =
            devices.iter().map(|device| link_inputs(&programs, device)).collect::<Result<_>>()?;
        let has_inputs = inputs.iter().any(|binaries| !binaries.is_empty());
        require!(has_inputs, CL_INVALID_OPERATION, "the inputs are not compiled objects or libraries");
        let empty = |devices| runtime::Program::from_binaries(devices, vec![None; inputs.len()]);
        let program = Program::new(&context, devices, empty)?;
        let outcome = program.runtime.link(toolchain(), &inputs, &copy_options(&options)?);
        if has_begun(&outcome) {
            linked = program.retain();
        }
        LINK.finish(outcome, linked, callback, data)
    }));
    linked
}
