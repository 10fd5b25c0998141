//! Recorded launches, and the changes that can be made to them afterwards.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Weak};

use ochre_runtime::{self as runtime, Operation};
use ochre_sync::Mutex;
use opencl_sys::*;

use super::{Command, CommandBuffer};
use crate::abi::{List, Out, Properties};
use crate::error::{Result, entry, reject, require};
use crate::flags::{CommandBufferFlags, UpdatableFields, UpdateAsserts};
use crate::info::{self, Answer, Query};
use crate::kernel::Kernel;
use crate::launch::Request;
use crate::object::{Handle, Kind, Object, Ref};
use crate::queue::Queue;
use crate::svm;

pub struct MutableCommand {
    owner: Weak<Object<CommandBuffer>>,
    /// Its number in the owner's graph.
    pub number: usize,
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    properties: Vec<cl_properties>,
    fields: UpdatableFields,
    dispatch: Mutex<Dispatch>,
}

#[derive(Clone)]
struct Dispatch {
    /// A copy of the kernel, for its arguments.
    arguments: runtime::Kernel,
    dimensions: cl_uint,
    /// The offset, the size and the group. Each is empty if it was never given.
    lists: [Vec<usize>; 3],
}

impl Kind for MutableCommand {
    const NAME: &str = "cl_mutable_command_khr";
    const INVALID: cl_int = CL_INVALID_MUTABLE_COMMAND_KHR;
}

impl Dispatch {
    fn request(&self) -> Request<'_> {
        Request { dimensions: self.dimensions, lists: self.lists.each_ref().map(Vec::as_slice) }
    }

    fn is_uniform(&self) -> bool {
        self.lists[1].iter().zip(&self.lists[2]).all(|(size, &group)| size.is_multiple_of(group))
    }
}

impl MutableCommand {
    /// The checked launch, or none if it is waiting for an argument.
    fn operation(&self, dispatch: &Dispatch) -> Result<Option<Operation>> {
        let may_wait = self.fields.contains(UpdatableFields::ARGUMENTS)
            && self.owner.upgrade().is_some_and(|owner| owner.flags.contains(CommandBufferFlags::MUTABLE));
        match dispatch.request().check(&self.queue, &self.kernel, &dispatch.arguments) {
            Err(error) if may_wait && error.code() == CL_INVALID_KERNEL_ARGS => Ok(None),
            checked => checked.map(Some),
        }
    }

    pub fn belongs_to(&self, buffer: &Ref<CommandBuffer>) -> bool {
        self.owner.as_ptr() == Arc::as_ptr(buffer)
    }

    /// The same command in another command buffer, and its launch there.
    pub fn moved(
        &self,
        owner: &Ref<CommandBuffer>,
        queue: &Ref<Queue>,
    ) -> Result<(Ref<Self>, Option<Operation>)> {
        let moved = Self {
            owner: Arc::downgrade(owner),
            queue: queue.clone(),
            kernel: self.kernel.clone(),
            properties: self.properties.clone(),
            dispatch: Mutex::new(self.dispatch.lock().clone()),
            ..*self
        };
        moved.checked()
    }

    fn checked(self) -> Result<(Ref<Self>, Option<Operation>)> {
        let operation = self.operation(&self.dispatch.lock())?;
        Ok((Object::new(self), operation))
    }

    /// # Safety
    /// The lists in `config` are null or as long as it says.
    unsafe fn apply(&self, config: &cl_mutable_dispatch_config_khr, dispatch: &mut Dispatch) -> Result<()> {
        let same = [0, dispatch.dimensions].contains(&config.work_dim);
        require!(same, CL_INVALID_OPERATION, "work_dim was {} when it was recorded", dispatch.dimensions);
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
        let set = |index: cl_uint, argument| dispatch.arguments.set(index as usize, argument);
        // SAFETY: the caller's promise; each item is as for the call that it stands for.
        let request = unsafe {
            for item in List::new("arg_list", config.num_args, config.arg_list).optional(CL_INVALID_VALUE)? {
                set(item.arg_index, self.kernel.argument(item.arg_index, item.arg_size, item.arg_value)?);
            }
            for item in List::new("arg_svm_list", config.num_svm_args, config.arg_svm_list)
                .optional(CL_INVALID_VALUE)?
            {
                set(item.arg_index, svm::argument(&self.kernel, item.arg_index, item.arg_value)?);
            }
            let infos = List::new("exec_info_list", config.num_exec_infos, config.exec_info_list);
            for item in infos.optional(CL_INVALID_VALUE)? {
                svm::check_reach(&self.kernel, item.param_name, item.param_value_size, item.param_value)?;
            }
            Request::new(dispatch.dimensions, lists)
        };
        let given = dispatch.lists.iter_mut().zip(request.lists).filter(|(_, new)| !new.is_empty());
        given.for_each(|(old, new)| *old = new.into());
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
        (Request::new(dimensions, [offset, size, group]), List::new("sync_point_wait_list", count, after))
    };
    entry("clCommandNDRangeKernelKHR", || {
        let buffer = buffer.get()?;
        let mut place = buffer.place(&queue, after)?;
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
        let dispatch =
            Dispatch { arguments: kernel.runtime.clone(), dimensions, lists: request.lists.map(Vec::from) };
        let command = MutableCommand {
            owner: Arc::downgrade(&buffer),
            number: place.contents.commands.len(),
            queue: place.queue.clone(),
            kernel,
            properties: properties.as_slice().into(),
            fields,
            dispatch: Mutex::new(dispatch),
        };
        let (command, operation) = command.checked()?;
        place.contents.unfinished += usize::from(operation.is_none());
        handle.set(command.handle());
        point.set(place.add(Command::Launch(command), operation.unwrap_or(Operation::Nothing)));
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
        let allowed = contents.finalized && buffer.flags.contains(CommandBufferFlags::MUTABLE);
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
                .or_insert_with(|| (command.clone(), command.dispatch.lock().clone()));
            // SAFETY: the application vouches for the lists.
            unsafe { command.apply(&config, draft) }?;
        }
        let check = |(command, draft): (Ref<MutableCommand>, Dispatch)| {
            let operation = command.operation(&draft)?;
            let old = command.dispatch.lock();
            require!(
                old.is_uniform() == draft.is_uniform(),
                CL_INVALID_OPERATION,
                "the groups' uniformity changes"
            );
            let completes = operation.is_some() && old.arguments.arguments().is_err();
            drop(old);
            Ok((command, draft, operation, completes))
        };
        for (command, draft, operation, completes) in
            drafts.into_values().map(check).collect::<Result<Vec<_>>>()?
        {
            contents.unfinished = contents.unfinished.saturating_sub(completes.into());
            *command.dispatch.lock() = draft;
            replaced.push(contents.graph.replace(command.number, operation.unwrap_or(Operation::Nothing)));
        }
        contents.graph.prepare();
        Ok(())
    })
}

impl Query for MutableCommand {
    const QUERY: &str = "clGetMutableCommandInfoKHR";

    fn query(command: &Ref<Self>, name: cl_mutable_command_info_khr, out: Answer) -> Result<()> {
        let dispatch = command.dispatch.lock();
        let list = |index: usize| -> Vec<usize> {
            (0..dispatch.dimensions as usize)
                .map(|axis| *dispatch.lists[index].get(axis).unwrap_or(&0))
                .collect()
        };
        match name {
            CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => out.put::<cl_command_queue>(command.queue.handle()),
            CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => out.put::<*const _>(command.owner.as_ptr()),
            CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => out.put::<cl_command_type>(CL_COMMAND_NDRANGE_KERNEL),
            CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => out.list::<cl_properties>(&command.properties),
            CL_MUTABLE_DISPATCH_KERNEL_KHR => out.put::<cl_kernel>(command.kernel.handle()),
            CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => out.put::<cl_uint>(dispatch.dimensions),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => out.list(&list(0)),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => out.list(&list(1)),
            CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => out.list(&list(2)),
            _ => info::unknown(name),
        }
    }
}
