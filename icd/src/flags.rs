//! OpenCL's sets of flags, and the rules for which of them may be combined.

use bitflags::bitflags;
use ochre_runtime::{KernelAccess, MapFlags};
use opencl_sys::*;

use crate::error::{Result, reject, require};

bitflags! {
    /// `cl_mem_flags` and `cl_svm_mem_flags`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct MemFlags: cl_mem_flags {
        const READ_WRITE = CL_MEM_READ_WRITE;
        const READ_ONLY = CL_MEM_READ_ONLY;
        const WRITE_ONLY = CL_MEM_WRITE_ONLY;
        const HOST_READ_ONLY = CL_MEM_HOST_READ_ONLY;
        const HOST_WRITE_ONLY = CL_MEM_HOST_WRITE_ONLY;
        const HOST_NO_ACCESS = CL_MEM_HOST_NO_ACCESS;
        const USE_HOST_PTR = CL_MEM_USE_HOST_PTR;
        const ALLOC_HOST_PTR = CL_MEM_ALLOC_HOST_PTR;
        const COPY_HOST_PTR = CL_MEM_COPY_HOST_PTR;
        const KERNEL_READ_AND_WRITE = CL_MEM_KERNEL_READ_AND_WRITE;
        const SVM_FINE_GRAIN_BUFFER = CL_MEM_SVM_FINE_GRAIN_BUFFER;
        const SVM_ATOMICS = CL_MEM_SVM_ATOMICS;

        // The three groups of flags that a buffer or an image can have.
        const KERNEL_ACCESS = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
        const HOST_ACCESS = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
        const HOST_POINTER = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    }

    /// The `cl_command_queue_properties` that a queue on the host can have.
    #[derive(Clone, Copy)]
    pub struct QueueFlags: cl_command_queue_properties {
        const OUT_OF_ORDER = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        const PROFILING = CL_QUEUE_PROFILING_ENABLE;
    }

    /// `cl_mem_migration_flags`.
    #[derive(Clone, Copy)]
    pub struct MigrationFlags: cl_mem_migration_flags {
        const HOST = CL_MIGRATE_MEM_OBJECT_HOST;
        const CONTENT_UNDEFINED = CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    }

    /// `cl_mem_alloc_flags_intel`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct AllocationFlags: cl_mem_alloc_flags_intel {
        const WRITE_COMBINED = CL_MEM_ALLOC_WRITE_COMBINED_INTEL;
        const FIRST_ON_DEVICE = CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL;
        const FIRST_ON_HOST = CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    }

    /// `cl_command_buffer_flags_khr`.
    #[derive(Clone, Copy)]
    pub struct CommandBufferFlags: cl_command_buffer_flags_khr {
        const SIMULTANEOUS_USE = CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR;
        const MUTABLE = CL_COMMAND_BUFFER_MUTABLE_KHR;
        const DEVICE_SIDE_SYNC = CL_COMMAND_BUFFER_DEVICE_SIDE_SYNC_KHR;
    }

    /// `cl_mutable_dispatch_fields_khr`: the parts of a recorded launch that can be updated.
    #[derive(Clone, Copy)]
    pub struct UpdatableFields: cl_mutable_dispatch_fields_khr {
        const GLOBAL_OFFSET = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR;
        const GLOBAL_SIZE = CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR;
        const LOCAL_SIZE = CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR;
        const ARGUMENTS = CL_MUTABLE_DISPATCH_ARGUMENTS_KHR;
        const EXEC_INFO = CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;
    }

    /// `cl_mutable_dispatch_asserts_khr`: what an application promises about its updates.
    #[derive(Clone, Copy)]
    pub struct UpdateAsserts: cl_mutable_dispatch_asserts_khr {
        const NO_ADDITIONAL_WORK_GROUPS = CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR;
    }
}

impl MemFlags {
    /// Checks that only `allowed` flags are set, and that no two of them exclude each other.
    pub fn check(self, allowed: Self) -> Result<()> {
        let others = self - allowed;
        require!(others.is_empty(), CL_INVALID_VALUE, "flags {others:#x} are not allowed here");
        let exclusive_groups = [
            Self::KERNEL_ACCESS,
            Self::HOST_ACCESS,
            Self::USE_HOST_PTR | Self::ALLOC_HOST_PTR,
            Self::USE_HOST_PTR | Self::COPY_HOST_PTR,
        ];
        for group in exclusive_groups {
            let set = self & group;
            require!(set.bits().count_ones() <= 1, CL_INVALID_VALUE, "flags {set:#x} exclude each other");
        }
        Ok(())
    }

    /// Checks the flags of a new buffer or image.
    pub fn check_for_new_object(self) -> Result<()> {
        self.check(Self::KERNEL_ACCESS | Self::HOST_ACCESS | Self::HOST_POINTER)
    }

    /// The flags of a sub-buffer or image that is made from an object with these flags. It inherits each
    /// group that `asked` leaves out, and may narrow the parent's access but not widen it.
    pub fn for_child(self, asked: Self) -> Result<Self> {
        asked.check(Self::KERNEL_ACCESS | Self::HOST_ACCESS)?;
        let mut flags = self & Self::HOST_POINTER;
        for group in [Self::KERNEL_ACCESS, Self::HOST_ACCESS] {
            let (parent, asked) = (self & group, asked & group);
            if asked.is_empty() {
                flags |= parent;
                continue;
            }
            let parent_allows_all = parent.is_empty() || parent == Self::READ_WRITE;
            require!(
                parent_allows_all || asked == parent || asked == Self::HOST_NO_ACCESS,
                CL_INVALID_VALUE,
                "flag {asked:#x} allows more than the parent's {parent:#x}"
            );
            flags |= asked;
        }
        Ok(flags)
    }

    /// What kernels may do with an object that has these flags.
    #[inline]
    pub fn kernel_access(self) -> KernelAccess {
        if self.contains(Self::READ_ONLY) {
            KernelAccess::READ
        } else if self.contains(Self::WRITE_ONLY) {
            KernelAccess::WRITE
        } else {
            KernelAccess::all()
        }
    }

    #[inline]
    pub fn require_host_read(self) -> Result<()> {
        let forbidden = self.intersects(Self::HOST_WRITE_ONLY | Self::HOST_NO_ACCESS);
        require!(!forbidden, CL_INVALID_OPERATION, "the object's flags do not let the host read it");
        Ok(())
    }

    #[inline]
    pub fn require_host_write(self) -> Result<()> {
        let forbidden = self.intersects(Self::HOST_READ_ONLY | Self::HOST_NO_ACCESS);
        require!(!forbidden, CL_INVALID_OPERATION, "the object's flags do not let the host write it");
        Ok(())
    }
}

/// Checks and converts a `cl_map_flags`.
pub fn map_flags(raw: cl_map_flags) -> Result<MapFlags> {
    const READ_WRITE: cl_map_flags = CL_MAP_READ | CL_MAP_WRITE;
    Ok(match raw {
        0 => MapFlags::empty(),
        CL_MAP_READ => MapFlags::READ,
        CL_MAP_WRITE => MapFlags::WRITE,
        READ_WRITE => MapFlags::READ | MapFlags::WRITE,
        CL_MAP_WRITE_INVALIDATE_REGION => MapFlags::WRITE_INVALIDATE_REGION,
        _ => reject!(CL_INVALID_VALUE, "{raw:#x} is not a set of map flags"),
    })
}

impl AllocationFlags {
    /// Only a shared allocation may have a first place, and only one.
    pub fn check(raw: cl_mem_alloc_flags_intel, is_shared: bool) -> Result<()> {
        let places = Self::from_bits(raw).map(|flags| (flags - Self::WRITE_COMBINED).bits().count_ones());
        let is_valid = places.is_some_and(|places| places <= is_shared.into());
        require!(is_valid, CL_INVALID_PROPERTY, "{raw:#x} is not a set of flags for this kind of allocation");
        Ok(())
    }
}

impl MigrationFlags {
    pub fn check(raw: cl_mem_migration_flags) -> Result<Self> {
        match Self::from_bits(raw) {
            Some(flags) => Ok(flags),
            None => reject!(CL_INVALID_VALUE, "{raw:#x} is not a set of migration flags"),
        }
    }
}
