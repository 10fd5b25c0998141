//! The handles and structs in use. Enumerations are plain integers.

use std::ffi::c_void;

pub type hsa_status_t = u32;

macro_rules! structs {
    (
        handles: $($handle:ident),*;
        $($name:ident { $($field:ident $(as $c_field:literal)?: $type:ty,)* })*
    ) => {
        structs! {
            $(#[derive(PartialEq, Eq)] $handle { handle: u64, })*
            $($name { $($field $(as $c_field)?: $type,)* })*
        }
    };
    ($($(#[$extra:meta])? $name:ident { $($field:ident $(as $c_field:literal)?: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default)]
            $(#[$extra])?
            pub struct $name { $(pub $field: $type,)* }

            #[cfg(test)]
            impl crate::headers::CType for $name {
                fn spelling() -> String {
                    stringify!($name).into()
                }
            }
        )*

        #[cfg(test)]
        pub(crate) fn conditions() -> Vec<String> {
            vec![$(
                format!("sizeof({}) == {}", stringify!($name), size_of::<$name>()),
                $(crate::headers::field_condition(
                    stringify!($name),
                    [$($c_field,)? stringify!($field)][0],
                    std::mem::offset_of!($name, $field),
                    size_of::<$type>(),
                ),)*
            )*]
        }
    };
}

structs! {
    handles: hsa_agent_t, hsa_signal_t, hsa_amd_memory_pool_t, hsa_code_object_reader_t, hsa_executable_t,
        hsa_executable_symbol_t, hsa_loaded_code_object_t;

    hsa_queue_t {
        kind as "type": u32,
        features: u32,
        base_address: *mut c_void,
        doorbell_signal: hsa_signal_t,
        size: u32,
        reserved1: u32,
        id: u64,
    }
    hsa_kernel_dispatch_packet_t {
        header: u16,
        setup: u16,
        workgroup_size_x: u16,
        workgroup_size_y: u16,
        workgroup_size_z: u16,
        reserved0: u16,
        grid_size_x: u32,
        grid_size_y: u32,
        grid_size_z: u32,
        private_segment_size: u32,
        group_segment_size: u32,
        kernel_object: u64,
        kernarg_address: u64,
        reserved2: u64,
        completion_signal: hsa_signal_t,
    }
    hsa_barrier_and_packet_t {
        header: u16,
        reserved0: u16,
        reserved1: u32,
        dep_signal: [hsa_signal_t; 5],
        reserved2: u64,
        completion_signal: hsa_signal_t,
    }
    amd_signal_t {
        kind: i64,
        value: i64,
        event_mailbox_ptr: u64,
        event_id: u32,
        reserved1: u32,
        start_ts: u64,
        end_ts: u64,
        reserved2: u64,
        reserved3: [u32; 2],
    }
    hsa_amd_memory_pool_link_info_t {
        min_latency: u32,
        max_latency: u32,
        min_bandwidth: u32,
        max_bandwidth: u32,
        atomic_support_32bit: bool,
        atomic_support_64bit: bool,
        coherent_support: bool,
        link_type: u32,
        numa_distance: u32,
    }
    hsa_amd_pointer_info_t {
        size: u32,
        kind as "type": u32,
        agent_base as "agentBaseAddress": *mut c_void,
        host_base as "hostBaseAddress": *mut c_void,
        bytes as "sizeInBytes": usize,
        user_data as "userData": *mut c_void,
        owner as "agentOwner": hsa_agent_t,
        global_flags: u32,
    }
    hsa_amd_profiling_dispatch_time_t {
        start: u64,
        end: u64,
    }
    hsa_amd_profiling_async_copy_time_t {
        start: u64,
        end: u64,
    }
    hsa_amd_gpu_memory_fault_info_t {
        agent: hsa_agent_t,
        virtual_address: u64,
        fault_reason_mask: u32,
    }
    hsa_amd_event_t {
        event_type: u32,
        memory_fault: hsa_amd_gpu_memory_fault_info_t,
    }
}
