//! The table of entry points, and how it is filled.

use std::ffi::{c_char, c_int, c_void};
use std::mem;
use std::path::Path;

use libloading::Error;
use libloading::os::unix::Library;

use crate::types::*;

macro_rules! functions {
    (
        required { $(fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)?;)* }
        optional { $(fn $new:ident($($new_arg:ident: $new_type:ty),*) -> $new_result:ty;)* }
    ) => {
        /// ROCr's entry points. Those that ROCr 5.2 lacks are optional.
        pub struct Hsa {
            $(pub $name: unsafe extern "C" fn($($arg: $type),*) $(-> $result)?,)*
            $(pub $new: Option<unsafe extern "C" fn($($new_arg: $new_type),*) -> $new_result>,)*
        }

        impl Hsa {
            /// # Safety
            /// `library` is ROCr, and is never unloaded.
            unsafe fn resolve(library: &Library) -> Result<Self, Error> {
                // SAFETY: each field has the type that ROCr's headers give to its name.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name))?,)*
                        $($new: library.get(stringify!($new)).ok().map(|symbol| *symbol),)*
                    })
                }
            }
        }

        /// C expressions that are true if the signatures match: those of the required functions, and those of
        /// the optional ones with their names.
        #[cfg(test)]
        #[allow(unused_parens, reason = "they make an absent result `()`")]
        pub(crate) fn conditions() -> (Vec<String>, Vec<(&'static str, String)>) {
            use crate::headers::{CType, function_condition};
            (
                vec![$(function_condition::<($($result)?)>(stringify!($name), &[$(<$type>::spelling()),*])),*],
                vec![$((
                    stringify!($new),
                    function_condition::<$new_result>(stringify!($new), &[$(<$new_type>::spelling()),*]),
                )),*],
            )
        }
    };
}

type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t;

functions! {
    required {
        fn hsa_init() -> hsa_status_t;
        fn hsa_status_string(status: hsa_status_t, text: *mut *const c_char) -> hsa_status_t;
        fn hsa_system_get_info(attribute: u32, value: *mut c_void) -> hsa_status_t;
        fn hsa_iterate_agents(visit: Visitor<hsa_agent_t>, data: *mut c_void) -> hsa_status_t;
        fn hsa_agent_get_info(agent: hsa_agent_t, attribute: u32, value: *mut c_void) -> hsa_status_t;
        fn hsa_amd_register_system_event_handler(
            handler: Visitor<*const hsa_amd_event_t>, data: *mut c_void
        ) -> hsa_status_t;

        fn hsa_queue_create(
            agent: hsa_agent_t, size: u32, kind: u32,
            on_error: unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void), data: *mut c_void,
            private_segment_size: u32, group_segment_size: u32, queue: *mut *mut hsa_queue_t
        ) -> hsa_status_t;
        fn hsa_queue_destroy(queue: *mut hsa_queue_t) -> hsa_status_t;
        fn hsa_amd_queue_set_priority(queue: *mut hsa_queue_t, priority: u32) -> hsa_status_t;
        fn hsa_queue_load_read_index_scacquire(queue: *const hsa_queue_t) -> u64;
        fn hsa_queue_store_write_index_screlease(queue: *const hsa_queue_t, index: u64);

        fn hsa_amd_signal_create(
            value: i64, consumer_count: u32, consumers: *const hsa_agent_t, attributes: u64,
            signal: *mut hsa_signal_t
        ) -> hsa_status_t;
        fn hsa_signal_destroy(signal: hsa_signal_t) -> hsa_status_t;
        fn hsa_signal_store_screlease(signal: hsa_signal_t, value: i64);
        fn hsa_signal_wait_scacquire(
            signal: hsa_signal_t, condition: u32, value: i64, timeout_ticks: u64, wait_state: u32
        ) -> i64;
        fn hsa_amd_signal_async_handler(
            signal: hsa_signal_t, condition: u32, value: i64,
            handler: unsafe extern "C" fn(i64, *mut c_void) -> bool, data: *mut c_void
        ) -> hsa_status_t;

        fn hsa_amd_agent_iterate_memory_pools(
            agent: hsa_agent_t, visit: Visitor<hsa_amd_memory_pool_t>, data: *mut c_void
        ) -> hsa_status_t;
        fn hsa_amd_agent_memory_pool_get_info(
            agent: hsa_agent_t, pool: hsa_amd_memory_pool_t, attribute: u32, value: *mut c_void
        ) -> hsa_status_t;
        fn hsa_amd_memory_pool_get_info(
            pool: hsa_amd_memory_pool_t, attribute: u32, value: *mut c_void
        ) -> hsa_status_t;
        fn hsa_amd_memory_pool_allocate(
            pool: hsa_amd_memory_pool_t, size: usize, flags: u32, start: *mut *mut c_void
        ) -> hsa_status_t;
        fn hsa_amd_memory_pool_free(start: *mut c_void) -> hsa_status_t;
        fn hsa_amd_agents_allow_access(
            count: u32, agents: *const hsa_agent_t, flags: *const u32, start: *const c_void
        ) -> hsa_status_t;
        fn hsa_amd_memory_lock(
            host: *mut c_void, size: usize, agents: *mut hsa_agent_t, count: i32, address: *mut *mut c_void
        ) -> hsa_status_t;
        fn hsa_amd_pointer_info(
            pointer: *const c_void, info: *mut hsa_amd_pointer_info_t,
            allocate: Option<unsafe extern "C" fn(usize) -> *mut c_void>, user_count: *mut u32,
            users: *mut *mut hsa_agent_t
        ) -> hsa_status_t;
        fn hsa_amd_interop_map_buffer(
            count: u32, agents: *mut hsa_agent_t, descriptor: i32, flags: u32, size: *mut usize,
            start: *mut *mut c_void, metadata_size: *mut usize, metadata: *mut *const c_void
        ) -> hsa_status_t;
        fn hsa_amd_interop_unmap_buffer(start: *mut c_void) -> hsa_status_t;
        fn hsa_amd_memory_unlock(host: *mut c_void) -> hsa_status_t;
        fn hsa_amd_memory_async_copy(
            to: *mut c_void, to_agent: hsa_agent_t, from: *const c_void, from_agent: hsa_agent_t, size: usize,
            wait_count: u32, waits: *const hsa_signal_t, completion: hsa_signal_t
        ) -> hsa_status_t;

        fn hsa_code_object_reader_create_from_memory(
            image: *const c_void, size: usize, reader: *mut hsa_code_object_reader_t
        ) -> hsa_status_t;
        fn hsa_code_object_reader_destroy(reader: hsa_code_object_reader_t) -> hsa_status_t;
        fn hsa_executable_create_alt(
            profile: u32, rounding: u32, options: *const c_char, executable: *mut hsa_executable_t
        ) -> hsa_status_t;
        fn hsa_executable_load_agent_code_object(
            executable: hsa_executable_t, agent: hsa_agent_t, reader: hsa_code_object_reader_t,
            options: *const c_char, loaded: *mut hsa_loaded_code_object_t
        ) -> hsa_status_t;
        fn hsa_executable_freeze(executable: hsa_executable_t, options: *const c_char) -> hsa_status_t;
        fn hsa_executable_get_symbol_by_name(
            executable: hsa_executable_t, name: *const c_char, agent: *const hsa_agent_t,
            symbol: *mut hsa_executable_symbol_t
        ) -> hsa_status_t;
        fn hsa_executable_symbol_get_info(
            symbol: hsa_executable_symbol_t, attribute: u32, value: *mut c_void
        ) -> hsa_status_t;
        fn hsa_executable_destroy(executable: hsa_executable_t) -> hsa_status_t;

        fn hsa_amd_profiling_set_profiler_enabled(queue: *mut hsa_queue_t, enable: i32) -> hsa_status_t;
        fn hsa_amd_profiling_async_copy_enable(enable: bool) -> hsa_status_t;
        fn hsa_amd_profiling_get_dispatch_time(
            agent: hsa_agent_t, signal: hsa_signal_t, time: *mut hsa_amd_profiling_dispatch_time_t
        ) -> hsa_status_t;
        fn hsa_amd_profiling_get_async_copy_time(
            signal: hsa_signal_t, time: *mut hsa_amd_profiling_async_copy_time_t
        ) -> hsa_status_t;
    }
    optional {
        fn hsa_amd_portable_export_dmabuf(
            start: *const c_void, size: usize, descriptor: *mut i32, offset: *mut u64
        ) -> hsa_status_t;
        fn hsa_amd_memory_async_copy_on_engine(
            to: *mut c_void, to_agent: hsa_agent_t, from: *const c_void, from_agent: hsa_agent_t, size: usize,
            wait_count: u32, waits: *const hsa_signal_t, completion: hsa_signal_t, engine: u32, force: bool
        ) -> hsa_status_t;
        fn hsa_amd_memory_copy_engine_status(
            to_agent: hsa_agent_t, from_agent: hsa_agent_t, engines: *mut u32
        ) -> hsa_status_t;
        fn hsa_amd_memory_get_preferred_copy_engine(
            to_agent: hsa_agent_t, from_agent: hsa_agent_t, engines: *mut u32
        ) -> hsa_status_t;
    }
}

impl Hsa {
    /// The name by which the dynamic linker knows ROCr.
    pub const LIBRARY: &str = "libhsa-runtime64.so.1";

    /// Opens ROCr, by its path or its name. It stays loaded, since it may start a thread.
    pub fn open(library: &Path) -> Result<Self, Error> {
        Self::open_with(library, 0)
    }

    /// Opens the ROCr of this name, if the process has already loaded it.
    pub fn open_loaded(name: &Path) -> Result<Self, Error> {
        Self::open_with(name, libc::RTLD_NOLOAD)
    }

    fn open_with(library: &Path, flags: c_int) -> Result<Self, Error> {
        // SAFETY: ROCr's initialisers only set up its own state.
        let library = unsafe { Library::open(Some(library), libc::RTLD_LAZY | flags) }?;
        // A copy that lacks a function is closed, or the dynamic linker would give it for the name of a better one.
        // SAFETY: the library has ROCr's name, and is never closed once it has given the functions.
        let functions = unsafe { Self::resolve(&library) }?;
        mem::forget(library);
        Ok(functions)
    }
}
