//! Recorded launches, and the changes that can be made to them afterwards.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Weak};

use ochre_os::{Mutex, rank};
use ochre_runtime::{MutableLaunch, Operation};
use opencl_sys::*;

use super::{Command, CommandBuffer};
use crate::abi::{List, Out, Properties};
use crate::error::{Result, entry, reject, require};
use crate::flags::{CommandBufferFlags, UpdatableFields, UpdateAsserts};
use crate::info::{self, InfoOut, Query};
use crate::kernel::Kernel;
use crate::object::{Handle, Kind, Object, Ref};
use crate::queue::Queue;
use crate::{launch, svm};

pub struct MutableCommand {
    owner: Weak<Object<CommandBuffer>>,
    /// Its number among the owner's commands.
    pub number: usize,
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    properties: Vec<cl_properties>,
    fields: UpdatableFields,
    state: Mutex<MutableLaunch, rank::RecordedLaunch>,
}

impl Kind for MutableCommand {
    const NAME: &str = "cl_mutable_command_khr";
    const INVALID: cl_int = CL_INVALID_MUTABLE_COMMAND_KHR;
}

impl MutableCommand {
    /// The checked launch, or `None` if it lacks an argument that an update can still give it.
    fn operation(&self, state: &MutableLaunch) -> Result<Option<Operation>> {
        let may_lack_arguments = self.fields.contains(UpdatableFields::ARGUMENTS)
            && self.owner.upgrade().is_some_and(|owner| owner.flags.contains(CommandBufferFlags::MUTABLE));
        let mut operation = Operation::NOTHING;
        // SAFETY: whenever the application enqueues the command buffer, it answers for what the kernel does
        // and for the memory behind SVM pointers.
        let checked = unsafe {
            launch::check(&mut operation, &self.queue, &self.kernel, state.kernel(), &state.range())
        };
        match checked {
            Ok(()) => Ok(Some(operation)),
            Err(error) if may_lack_arguments && error.code() == CL_INVALID_KERNEL_ARGS => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn belongs_to(&self, buffer: &Ref<CommandBuffer>) -> bool {
        self.owner.as_ptr() == Arc::as_ptr(buffer)
    }

    /// The same command in another command buffer, and its launch there.
    pub fn copy_to(
        &self,
        owner: &Ref<CommandBuffer>,
        queue: &Ref<Queue>,
    ) -> Result<(Ref<Self>, Option<Operation>)> {
        let copy = Self {
            owner: Arc::downgrade(owner),
            queue: queue.clone(),
            kernel: self.kernel.clone(),
            properties: self.properties.clone(),
            state: Mutex::new(self.state.lock().clone()),
            ..*self
        };
        copy.into_object()
    }

    /// Checks the launch, and gives the command a handle.
    fn into_object(self) -> Result<(Ref<Self>, Option<Operation>)> {
        let operation = self.operation(&self.state.lock())?;
        Ok((Object::new(self), operation))
    }

    /// Applies one update to a draft of the command's state.
    ///
    /// # Safety
    /// The lists in `config` are null or as long as it says. Each item meets the contract of the
    /// `clSetKernel*` call that it stands for.
    unsafe fn apply(&self, config: &cl_mutable_dispatch_config_khr, state: &mut MutableLaunch) -> Result<()> {
        let dimensions = state.range().dimensions;
        let same = config.work_dim == 0 || config.work_dim == dimensions;
        require!(same, CL_INVALID_OPERATION, "work_dim was {dimensions} when it was recorded");
        let lists = [config.global_work_offset, config.global_work_size, config.local_work_size];
        let changes = [
            (UpdatableFields::GLOBAL_OFFSET, !lists[0].is_null()),
            (UpdatableFields::GLOBAL_SIZE, !lists[1].is_null()),
            (UpdatableFields::LOCAL_SIZE, !lists[2].is_null()),
            (UpdatableFields::ARGUMENTS, config.num_args > 0 || config.num_svm_args > 0),
            (UpdatableFields::EXEC_INFO, config.num_exec_infos > 0),
        ];
        for (field, changed) in changes {
            require!(
                !changed || self.fields.contains(field),
                CL_INVALID_OPERATION,
                "field {field:#x} is not updatable"
            );
        }
        // SAFETY: the caller guarantees the three lists.
        let (arguments, svm_arguments, exec_infos) = unsafe {
            (
                List::new("arg_list", config.num_args, config.arg_list),
                List::new("arg_svm_list", config.num_svm_args, config.arg_svm_list),
                List::new("exec_info_list", config.num_exec_infos, config.exec_info_list),
            )
        };
        for item in arguments.optional(CL_INVALID_VALUE)? {
            // SAFETY: the caller guarantees that the item meets the contract of `clSetKernelArg`.
            unsafe {
                self.kernel.set_argument(state.kernel(), item.arg_index, item.arg_size, item.arg_value)
            }?;
        }
        for item in svm_arguments.optional(CL_INVALID_VALUE)? {
            svm::set_pointer(&self.kernel, state.kernel(), item.arg_index, item.arg_value)?;
        }
        for item in exec_infos.optional(CL_INVALID_VALUE)? {
            // SAFETY: the caller guarantees that the item meets the contract of `clSetKernelExecInfo`.
            unsafe {
                svm::apply_exec_info(
                    &self.kernel,
                    state.kernel(),
                    item.param_name,
                    item.param_value_size,
                    item.param_value,
                )
            }?;
        }
        // SAFETY: the caller guarantees a number for each dimension in each list that is not null.
        state.set_range(unsafe { launch::read_range(dimensions, lists) });
        Ok(())
    }
}

pub unsafe extern "C" fn record(
    buffer: Handle<CommandBuffer>,
    queue: Handle<Queue>,
    properties: Properties<cl_properties>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: *const usize,
    size: *const usize,
    group: *const usize,
    count: cl_uint,
    after: *const cl_sync_point_khr,
    point: Out<cl_sync_point_khr>,
    handle: Out<cl_mutable_command_khr>,
) -> cl_int {
    // SAFETY: the application gives one number for each dimension, and `count` sync points.
    let (request, after) = unsafe {
        (
            launch::read_range(dimensions, [offset, size, group]),
            List::new("sync_point_wait_list", count, after),
        )
    };
    entry("clCommandNDRangeKernelKHR", || {
        let buffer = buffer.get()?;
        let new = buffer.start_command(&queue, after)?;
        let (mut fields, mut asserts) = (UpdatableFields::all(), buffer.asserts);
        for &[name, value] in properties.pairs(CL_INVALID_VALUE)? {
            if name == CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR
                && let Some(given) = UpdatableFields::from_bits(value)
            {
                fields = given;
            } else if name == CL_MUTABLE_DISPATCH_ASSERTS_KHR
                && let Some(given) = UpdateAsserts::from_bits(value)
            {
                asserts |= given;
            } else {
                reject!(CL_INVALID_VALUE, "{name:#x} with {value:#x} is not a launch's property");
            }
        }
        require!(
            asserts.is_empty() || !group.is_null(),
            CL_INVALID_VALUE,
            "a promise about groups needs their size"
        );
        let kernel = kernel.get()?.clone();
        let state = MutableLaunch::new(&kernel.runtime, request);
        let command = MutableCommand {
            owner: Arc::downgrade(&buffer),
            number: new.contents.commands.len(),
            queue: new.queue.clone(),
            kernel,
            properties: properties.as_slice().into(),
            fields,
            state: Mutex::new(state),
        };
        let (command, operation) = command.into_object()?;
        handle.set(command.handle());
        point.set(new.add(Command::Launch(command), operation));
        Ok(())
    })
}

pub unsafe extern "C" fn update(
    buffer: Handle<CommandBuffer>,
    count: cl_uint,
    kinds: *const cl_command_buffer_update_type_khr,
    configs: *const *const c_void,
) -> cl_int {
    // SAFETY: the application gives `count` of each.
    let (kinds, configs) =
        unsafe { (List::new("config_types", count, kinds), List::new("configs", count, configs)) };
    entry("clUpdateMutableCommandsKHR", || {
        let buffer = buffer.get()?;
        // Dropping an old operation can run a buffer's destructor callback, so it happens after the unlock.
        let mut replaced = Vec::new();
        let mut contents = buffer.contents.lock();
        let allowed = !contents.is_recording() && buffer.flags.contains(CommandBufferFlags::MUTABLE);
        require!(allowed, CL_INVALID_OPERATION, "the command buffer is not finalized, or not mutable");

        // Nothing changes until every update has been checked.
        let mut drafts = BTreeMap::new();
        for (&kind, config) in
            kinds.optional(CL_INVALID_VALUE)?.iter().zip(configs.optional(CL_INVALID_VALUE)?)
        {
            let valid = kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR && !config.is_null();
            require!(valid, CL_INVALID_VALUE, "a config is null, or {kind} is not a type of one");
            // SAFETY: with this type, the application gives such a structure, and a handle in it.
            let (config, handle) = unsafe {
                let config = config.cast::<cl_mutable_dispatch_config_khr>().read_unaligned();
                (config, Handle::<MutableCommand>::from_raw(config.command))
            };
            let command = handle.get()?;
            require!(
                command.belongs_to(&buffer),
                CL_INVALID_MUTABLE_COMMAND_KHR,
                "a command is another buffer's"
            );
            let (_, draft) = drafts
                .entry(command.number)
                .or_insert_with(|| (command.clone(), command.state.lock().clone()));
            // SAFETY: the application gives lists that are as long as the structure says, with valid items.
            unsafe { command.apply(&config, draft) }?;
        }
        let mut checked = Vec::new();
        for (command, draft) in drafts.into_values() {
            let operation = command.operation(&draft)?;
            let keeps_uniformity = command.state.lock().is_uniform() == draft.is_uniform();
            require!(keeps_uniformity, CL_INVALID_OPERATION, "the groups' uniformity changes");
            checked.push((command, draft, operation));
        }
        for (command, draft, operation) in checked {
            *command.state.lock() = draft;
            replaced.push(contents.runtime.update(command.number, operation));
        }
        contents.runtime.capture();
        Ok(())
    })
}

impl Query for MutableCommand {
    const QUERY: &str = "clGetMutableCommandInfoKHR";

    fn query(command: &Ref<Self>, name: cl_mutable_command_info_khr, out: InfoOut) -> Result<()> {
        let state = command.state.lock();
        let range = state.range();
        // A list that was never given is reported as zeros.
        let padded = |list: &[usize]| -> Vec<usize> {
            (0..range.dimensions as usize).map(|axis| list.get(axis).copied().unwrap_or(0)).collect()
        };
        match name {
            CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => out.put::<cl_command_queue>(command.queue.handle()),
            CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => out.put::<*const _>(command.owner.as_ptr()),
            CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => out.put::<cl_command_type>(CL_COMMAND_NDRANGE_KERNEL),
            CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => out.list::<cl_properties>(&command.properties),
            CL_MUTABLE_DISPATCH_KERNEL_KHR => out.put::<cl_kernel>(command.kernel.handle()),
            CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => out.put::<cl_uint>(range.dimensions),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => out.list(&padded(range.offset)),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => out.list(&padded(range.size)),
            CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => out.list(&padded(range.group)),
            _ => info::unknown(name),
        }
    }
}
