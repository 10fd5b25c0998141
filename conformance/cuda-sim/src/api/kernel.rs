//! Modules, launches and graphs.

use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::slice;

use crate::call::{Code, Scope, code};
use crate::state::{Function, Handle, Object, State};
use crate::stream::Operation;

const MAX_REGISTERS: usize = 255;
const JIT_INPUT_PTX: c_int = 1;
const JIT_MAX_REGISTERS: c_int = 0;
const FUNCTION_MAX_THREADS: c_int = 0;
const FUNCTION_STATIC_SHARED: c_int = 1;
const FUNCTION_MAX_DYNAMIC_SHARED: c_int = 8;

/// A `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
struct KernelParams {
    function: Handle,
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    parameters: usize,
    /// The pairs that give the argument block's address and the address of its size, and an end mark.
    extra: Option<&'static [usize; 5]>,
}

/// A `CUDA_MEMCPY3D` as 25 words, and the indices of those that a linear copy sets.
type CopyParams = [u64; 25];
const COPY_SOURCE: usize = 6;
const COPY_TARGET: usize = 17;
const COPY_WIDTH: usize = 22;

/// The number that follows `key` in a word of the text.
fn number(text: &str, key: &str) -> Option<usize> {
    text.split_whitespace().find_map(|word| word.strip_prefix(key)?.parse().ok())
}

/// Reads the text that follows an `.entry`.
fn parse_function(handle: Handle, text: &str, max_registers: usize) -> Function {
    Function {
        handle,
        name: text.split('(').next().unwrap().trim().into(),
        registers: number(text, "registers=").unwrap_or(32).min(max_registers),
        stack: number(text, "stack=").unwrap_or(0),
        signals: text.split_whitespace().any(|word| word == "signals"),
        dynamic_shared: 48 << 10,
    }
}

/// Checks a launch, and copies its arguments.
///
/// # Safety
/// The addresses in `extra` are valid.
unsafe fn kernel(gpu: &mut State, params: &KernelParams, in_graph: bool) -> Result<Operation, Code> {
    let threads = params.block.iter().product::<c_uint>() as usize;
    if threads > gpu.function(params.function)?.max_threads() {
        return Err(code::LAUNCH_OUT_OF_RESOURCES);
    }
    if params.shared_bytes as usize > gpu.function(params.function)?.dynamic_shared {
        return Err(code::INVALID_VALUE);
    }
    let arguments = match params.extra {
        None => &[][..],
        // SAFETY: the caller's promise.
        Some(&[1, block, 2, size, 0]) => unsafe {
            slice::from_raw_parts(block as *const u8, *(size as *const usize))
        },
        Some(other) => return Err(gpu.violate(format!("{other:x?} is not an argument block"))),
    };
    Ok(Operation::Kernel { function: params.function, threads, arguments: arguments.into(), in_graph })
}

fn nodes(gpu: &mut State, graph: Handle) -> Result<&mut Vec<Operation>, Code> {
    match gpu.get(graph)? {
        Object::Graph(nodes) | Object::ExecutableGraph(nodes) => Ok(nodes),
        _ => Err(code::INVALID_VALUE),
    }
}

/// Only chains are simulated. A node's handle is its position, counted from 1.
fn add_node(
    gpu: &mut State,
    graph: Handle,
    (first_dependency, count): (Option<&Handle>, usize),
    operation: Operation,
) -> Result<Handle, Code> {
    let earlier = nodes(gpu, graph)?.len();
    if count != earlier.min(1) || first_dependency.copied().unwrap_or(0) != earlier {
        return Err(gpu.violate("a node does not follow the one before it".into()));
    }
    nodes(gpu, graph)?.push(operation);
    Ok(earlier + 1)
}

functions! {
    fn cuLinkCreate_v2(count: c_uint, options: *const c_int, values: *const usize, linker: &mut Handle)
        in Scope::Current, with gpu =>
    {
        // SAFETY: the caller gives `count` options, with a value for each.
        let max_registers = unsafe {
            let limit = (0..count as usize).find(|&index| *options.add(index) == JIT_MAX_REGISTERS);
            limit.map_or(MAX_REGISTERS, |index| *values.add(index))
        };
        *linker = gpu.add(Object::Linker(max_registers, CString::default()));
    }

    fn cuLinkAddData_v2(
        linker: Handle,
        kind: c_int,
        text: *const c_char,
        _len: usize,
        _name: *const c_char,
        _count: c_uint,
        _options: *const c_int,
        _values: *const usize,
    ) in Scope::Current, with gpu => {
        let (Object::Linker(max_registers, cubin), JIT_INPUT_PTX) = (gpu.get(linker)?, kind) else {
            return Err(code::INVALID_VALUE);
        };
        // SAFETY: the caller gives a string.
        let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
        // A cubin is the same text, after the limit that it was compiled with.
        *cubin = CString::new(format!("limit={max_registers} {text}")).unwrap();
    }

    fn cuLinkComplete(linker: Handle, start: &mut *const c_char, len: &mut usize)
        in Scope::Current, with gpu =>
    {
        let Object::Linker(_, cubin) = gpu.get(linker)? else { return Err(code::INVALID_VALUE) };
        (*start, *len) = (cubin.as_ptr(), cubin.count_bytes() + 1);
    }

    fn cuLinkDestroy(linker: Handle) in Scope::Current, with gpu => {
        gpu.remove(linker)?;
    }

    fn cuModuleLoadDataEx(
        module: &mut Handle,
        image: *const c_char,
        _count: c_uint,
        _options: *const c_int,
        _values: *const usize,
    ) in Scope::Current, with gpu => {
        gpu.wait_for_context()?;
        // SAFETY: both PTX and the stand-in's cubins are strings.
        let text = unsafe { CStr::from_ptr(image) }.to_string_lossy();
        let max_registers = number(&text, "limit=").unwrap_or(MAX_REGISTERS);
        let entries = text.split(".entry").skip(1);
        let functions = entries.map(|entry| parse_function(gpu.new_handle(), entry, max_registers)).collect();
        *module = gpu.add(Object::Module(functions));
    }

    fn cuModuleUnload(module: Handle) in Scope::Current, with gpu => {
        gpu.wait_for_context()?;
        gpu.remove(module)?;
    }

    fn cuModuleGetFunction(found: &mut Handle, module: Handle, name: *const c_char)
        in Scope::Current, with gpu =>
    {
        let Object::Module(functions) = gpu.get(module)? else { return Err(code::INVALID_VALUE) };
        // SAFETY: the caller gives a string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        *found = functions.iter().find(|function| function.name == name).ok_or(code::NOT_FOUND)?.handle;
    }

    fn cuModuleGetGlobal_v2(_address: *mut u64, _size: *mut usize, module: Handle, _name: *const u8)
        in Scope::Current, with gpu =>
    {
        // Its modules have only kernels.
        gpu.get(module).and(Err::<(), _>(code::NOT_FOUND))?;
    }

    fn cuFuncGetAttribute(value: &mut c_int, name: c_int, function: Handle) in Scope::Current, with gpu => {
        *value = match name {
            FUNCTION_MAX_THREADS => gpu.function(function)?.max_threads() as c_int,
            FUNCTION_STATIC_SHARED => 0,
            _ => return Err(code::INVALID_VALUE),
        };
    }

    fn cuFuncSetAttribute(function: Handle, name: c_int, value: c_int) in Scope::Current, with gpu => {
        if name != FUNCTION_MAX_DYNAMIC_SHARED || !(0..=227 << 10).contains(&value) {
            return Err(code::INVALID_VALUE);
        }
        gpu.find_function(function).ok_or(code::INVALID_VALUE)?.dynamic_shared = value as usize;
    }

    fn cuLaunchKernel(
        function: Handle,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_bytes: c_uint,
        stream: Handle,
        parameters: usize,
        extra: Option<&'static [usize; 5]>,
    ) in Scope::Current, with gpu => {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let params = KernelParams { function, grid, block, shared_bytes, parameters, extra };
        // SAFETY: the caller gives valid addresses.
        let operation = unsafe { kernel(gpu, &params, false) }?;
        gpu.enqueue(stream, operation)?;
    }

    fn cuGraphCreate(graph: &mut Handle, _flags: c_uint) in Scope::Current, with gpu => {
        *graph = gpu.add(Object::Graph(Vec::new()));
    }

    fn cuGraphDestroy(graph: Handle) in Scope::Current, with gpu => {
        gpu.remove(graph)?;
    }

    fn cuGraphAddKernelNode(
        node: &mut Handle,
        graph: Handle,
        dependencies: Option<&Handle>,
        count: usize,
        params: &KernelParams,
    ) in Scope::Current, with gpu => {
        // SAFETY: the caller gives valid addresses.
        let operation = unsafe { kernel(gpu, params, true) }?;
        *node = add_node(gpu, graph, (dependencies, count), operation)?;
    }

    fn cuGraphAddMemcpyNode(
        node: &mut Handle,
        graph: Handle,
        dependencies: Option<&Handle>,
        count: usize,
        params: &CopyParams,
        _context: Handle,
    ) in Scope::Current, with gpu => {
        let (to, from, len) = (params[COPY_TARGET], params[COPY_SOURCE], params[COPY_WIDTH] as usize);
        *node = add_node(gpu, graph, (dependencies, count), Operation::Copy { to, from, len })?;
    }

    fn cuGraphInstantiateWithFlags(executable: &mut Handle, graph: Handle, _flags: u64)
        in Scope::Current, with gpu =>
    {
        let nodes = nodes(gpu, graph)?.clone();
        *executable = gpu.add(Object::ExecutableGraph(nodes));
    }

    fn cuGraphExecKernelNodeSetParams(executable: Handle, node: Handle, params: &KernelParams)
        in Scope::Current, with gpu =>
    {
        // An update looks at the function that it replaces.
        if let Operation::Kernel { function, .. } = nodes(gpu, executable)?[node - 1] {
            gpu.function(function)?;
        }
        // SAFETY: the caller gives valid addresses.
        let operation = unsafe { kernel(gpu, params, true) }?;
        nodes(gpu, executable)?[node - 1] = operation;
    }

    fn cuGraphExecDestroy(executable: Handle) in Scope::Current, with gpu => {
        gpu.remove(executable)?;
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) in Scope::Current, with gpu => {
        for operation in nodes(gpu, executable)?.clone() {
            gpu.enqueue(stream, operation)?;
        }
    }
}
