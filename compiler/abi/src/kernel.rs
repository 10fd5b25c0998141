//! What the compiler reports about the code that it made.

use serde::{Deserialize, Serialize};

use crate::Target;

/// A program, or one kernel of it, compiled for one target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceCode {
    /// What the image has code for.
    pub contents: Contents,
    /// What the agent loads; [`Target`](crate::Target) gives the format.
    pub image: Vec<u8>,
    /// The kernels, in source order.
    pub kernels: Vec<KernelInfo>,
    /// The formats and `%s` literals that printf records name by index.
    pub strings: Vec<Vec<u8>>,
    /// The bytes of the program's variables in global memory. Each load of the image has its own.
    pub variable_size: u64,
    /// Those of them that the host may read and write.
    pub variables: Vec<Variable>,
    /// Whether it has inline assembly or a vendor's built-in functions.
    pub has_vendor_code: bool,
}

/// A variable in global memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// The name by which the host knows it.
    pub name: String,
    /// Its name in the image.
    pub symbol: String,
    /// Its bytes.
    pub size: u64,
}

/// What a [`DeviceCode`] has code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    /// Every kernel of a program.
    Program,
    /// Nothing yet: the program has been checked, and each kernel is compiled when it is needed. A [`KernelInfo`]
    /// then has an estimate of `static_local`, and nothing else that depends on the code.
    Deferred,
    /// One variant of one kernel.
    Kernel,
}

/// One kernel's interface and needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelInfo {
    /// The name in the source.
    pub name: String,
    /// The entry point's name in the image. An AMD descriptor is this name and `.kd`.
    pub symbol: String,
    /// The arguments, in order.
    pub args: Vec<ArgInfo>,
    /// Where the [`Implicit`](crate::Implicit) block starts. It ends the argument block.
    pub implicit_offset: u32,
    /// The bytes of the arguments, if they do not fit in the argument block. They are then in memory that the
    /// device can read, and the block starts with its address.
    pub indirect_size: Option<u32>,
    /// Bytes of `local` variables that the kernel declares.
    pub static_local: u32,
    /// On NVIDIA GPUs, the bytes that each launch must add to its dynamic local memory. They hold those
    /// variables, if there are more than PTX can declare.
    pub extra_dynamic_local: u32,
    /// Bytes of private memory for each work-item. On the CPU, a bound on the stack of one call.
    pub private_size: u64,
    /// On the CPU, bytes that each work-item keeps across barriers.
    pub barrier_state: u64,
    /// On the CPU, whether scalar code may beat the vectorised code, so that the agent should choose by
    /// autotuning. [`HostGroups::use_scalar_clone`](crate::HostGroups::use_scalar_clone) selects it.
    pub autotunes: bool,
    /// On the CPU, whether a group may wait for another, because a loop reads memory that others can change.
    pub may_wait: bool,
    /// On the CPU, the dimension that the SIMD lanes lie along. In [`HostGroups`](crate::HostGroups), it has
    /// changed places with dimension 0.
    pub lane_axis: usize,
    /// Whether a variant that assumes [`Facts`](crate::Facts) is sure to give the same results.
    pub specialises: bool,
    /// Whether a [provisional](crate::VariantKind::Provisional) variant would be ready much sooner than the
    /// general one.
    pub is_slow_to_compile: bool,
    /// The `reqd_work_group_size` attribute, or the size that a specialised variant assumes.
    pub required_group_size: Option<[u32; 3]>,
    /// Whether the group size must divide the global size.
    pub uniform_groups: bool,
    /// On NVIDIA GPUs, whether a dispatch of one group can store its own completion signal. If it is
    /// [given an address](crate::Implicit::SIGNAL_OFFSET), it stores 0 in the `u64` there, after all its other writes.
    pub signals: bool,
    /// Whether it may filter an image, and its build options let the texture units do that.
    pub hardware_filtering: bool,
    /// Whether the kernel needs a printf buffer.
    pub prints: bool,
    /// Where its [`ParentBlock`](crate::ParentBlock) starts in the argument block, if it can enqueue.
    pub parent_offset: Option<u32>,
    /// Whether it is made from a block, so that only other kernels can enqueue it.
    pub is_block: bool,
    /// What it needs and tells if it is built with checks or with `-g`.
    pub checks: Option<Box<crate::Checks>>,
    /// On AMD GPUs, the registers that it uses.
    pub registers: Option<Registers>,
    /// The text of `CL_KERNEL_ATTRIBUTES`.
    pub attributes: String,
    /// The work-items in a full sub-group, a power of two. See [`Self::sub_group_size_in`].
    pub sub_group_size: u32,
    /// The `intel_reqd_sub_group_size` attribute.
    pub required_sub_group_size: Option<u32>,
    /// The sub-groups that each group must have. Only SPIR-V can ask for that.
    pub required_sub_groups: Option<u32>,
}

impl KernelInfo {
    /// The work-items in the group that the kernel requires, if it does.
    pub fn required_items(&self) -> Option<u32> {
        self.required_group_size.map(|size| size.into_iter().fold(1, u32::saturating_mul))
    }

    /// The size of the sub-groups when the kernel is enqueued with this size of `group`.
    ///
    /// Only a group's last sub-group may be smaller, and the CPU's lanes never span two rows of a group.
    /// So on the CPU, a group with several rows whose length is no multiple of the lanes has sub-groups of 1.
    pub fn sub_group_size_in(&self, group: [u64; 3], target: &Target) -> u32 {
        let ragged = group[1..] != [1, 1] && !group[0].is_multiple_of(self.sub_group_size.into());
        if ragged && matches!(target, Target::Host | Target::HostBaseline) { 1 } else { self.sub_group_size }
    }

    /// The number of sub-groups in a `group` of this size.
    pub fn sub_groups_in(&self, group: [u64; 3], target: &Target) -> u64 {
        group.into_iter().fold(1, u64::saturating_mul).div_ceil(self.sub_group_size_in(group, target).into())
    }
}

/// A kernel's vector and scalar registers, and how many values it has spilled from each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the type's sentence says it all")]
pub struct Registers {
    pub vector: u32,
    pub scalar: u32,
    pub vector_spills: u32,
    pub scalar_spills: u32,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgInfo {
    /// How the argument is passed.
    pub kind: ArgKind,
    /// Its offset in the argument block, or in the memory that holds [indirect](KernelInfo::indirect_size) arguments.
    pub offset: u32,
    /// The bytes that it takes there.
    pub size: u32,
    /// Its name in the source.
    pub name: String,
    /// Its type, as `CL_KERNEL_ARG_TYPE_NAME` spells it.
    pub type_name: String,
    /// Its access qualifier.
    pub access: Access,
    /// Whether it is an integer or a vector of them.
    pub is_integer: bool,
    /// Whether it points to `const`.
    pub is_const: bool,
    /// Whether it is a `restrict` pointer.
    pub is_restrict: bool,
    /// Whether it points to `volatile`.
    pub is_volatile: bool,
    /// Whether it is a pipe, which is passed as a `global` pointer to a [`PipeHeader`](crate::PipeHeader).
    pub is_pipe: bool,
}

/// How an argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgKind {
    /// The value's own bytes.
    Value,
    /// A `global` pointer, as a `u64` device address.
    Global,
    /// A `constant` pointer, as a `u64` device address in global memory.
    Constant,
    /// A `local` pointer, as a `u32` offset into the group's dynamic local memory.
    Local,
    /// An image, as an [`ImageArgument`](crate::ImageArgument).
    Image(crate::ImageType),
    /// A sampler, as a `u32` of OpenCL C's `CLK_*` flags.
    Sampler,
    /// A `queue_t`, as the `u64` device address of a [`QueueHeader`](crate::QueueHeader).
    Queue,
}

impl ArgKind {
    /// Whether it is a `global`, `constant` or `local` pointer.
    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Global | Self::Constant | Self::Local)
    }
}

/// An argument's access qualifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// None was given.
    None,
    /// `read_only`.
    ReadOnly,
    /// `write_only`.
    WriteOnly,
    /// `read_write`.
    ReadWrite,
}
