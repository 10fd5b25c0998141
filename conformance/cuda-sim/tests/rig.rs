//! A simulated GPU, and short ways to use it through the agent and through the runtime.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use ochre_abi::{ArgInfo, ArgKind, DeviceCode, Implicit, KernelInfo};
use ochre_agent::{
    Agent, Dispatch, Fences, HostPtr, Kernel, Packet, PhysicalDevice, Result, Ring, Signal, SignalKind,
};
use ochre_cuda_sim::{ComputeMode, Gpu, Variant};
use ochre_events::{Hooks, Scheduler};
use ochre_runtime::{
    self as runtime, Backing, Buffer, Context, Device, Event, HostArea, Module, Operation, Queue,
    QueueOptions, RangeRequest, When,
};

use crate::support::watchdog;

pub const MIB: usize = 1 << 20;
pub const NOW: When = When { after: &[], observed: true, blocking: false };

/// The kernels of [`code`], by their indices. Each takes one `uint`.
pub const PLAIN: usize = 0;
pub const SLOW: usize = 1;
pub const SIGNALLING: usize = 2;
/// Its registers allow groups of 384.
pub const MANY_REGISTERS: usize = 3;
pub const LARGE_STACK: usize = 4;

const KERNELS: [(&str, &str); 5] = [
    ("plain", ""),
    ("slow", ""),
    ("signalling", "signals"),
    ("many_registers", "registers=168"),
    ("large_stack", "stack=32768"),
];
const IMPLICIT_OFFSET: usize = 8;

pub fn code() -> DeviceCode {
    let argument = ArgInfo {
        kind: ArgKind::Value,
        offset: 0,
        size: 4,
        name: "value".into(),
        type_name: "uint".into(),
        access: ochre_abi::Access::None,
        is_integer: true,
        is_const: false,
        is_restrict: false,
        is_volatile: false,
        is_pipe: false,
    };
    let info = |(index, (name, _)): (usize, &(&str, &str))| KernelInfo {
        name: name.to_string(),
        symbol: name.to_string(),
        args: vec![argument.clone()],
        implicit_offset: IMPLICIT_OFFSET as u32,
        private_size: if index == LARGE_STACK { 32768 } else { 0 },
        signals: index == SIGNALLING,
        sub_group_size: 32,
        ..KernelInfo::default()
    };
    let text: String =
        KERNELS.iter().map(|(name, traits)| format!(".entry {name}() // {traits}\n")).collect();
    let kernels = KERNELS.iter().enumerate().map(info).collect();
    let (contents, image) = (ochre_abi::Contents::Program, text.into());
    DeviceCode {
        contents,
        image,
        kernels,
        strings: Vec::new(),
        variable_size: 0,
        variables: Vec::new(),
        has_vendor_code: false,
    }
}

thread_local! {
    /// The nanoseconds on the agent's clock, which stands still unless a test moves it.
    pub static TIME: Cell<u64> = const { Cell::new(0) };
}

/// Waits for something that another thread brings about. The rig's watchdog sets the limit.
pub fn eventually(holds: impl Fn() -> bool) {
    while !holds() {
        thread::sleep(Duration::from_millis(1));
    }
}

/// A GPU of the test's own. Dropping it checks that the driver was used as it should be.
pub struct Rig {
    pub gpu: Gpu,
    pub physical: Arc<dyn PhysicalDevice>,
    pub device: Arc<Device>,
    _watchdog: Sender<()>,
}

impl Rig {
    pub fn new(mode: ComputeMode) -> Self {
        Self::over(Gpu::new(mode))
    }

    pub fn of_variant(variant: Variant) -> Self {
        let gpu = Gpu::new(ComputeMode::Default);
        gpu.set_variant(variant);
        Self::over(gpu)
    }

    fn over(gpu: Gpu) -> Self {
        let find = |name: &str| Ok(ochre_cuda_sim::find(name).expect(name));
        // SAFETY: the stand-in has the driver's functions, and is part of this program.
        let physical = unsafe { ochre_cuda::discover_with(find, || TIME.get()) }.unwrap().pop().unwrap();
        let scheduler = Scheduler::new(Box::leak(Box::new(Hooks::new())));
        let device = Device::on_demand(physical.clone(), &scheduler, &Default::default());
        Self { gpu, physical, device, _watchdog: watchdog() }
    }

    pub fn agent(&self) -> Direct {
        Direct::new(&*self.physical).unwrap()
    }

    pub fn session(&self) -> Session {
        let context = Context::new(vec![self.device.clone()]).unwrap();
        context.start_threads().unwrap();
        let module = self.device.load(code()).unwrap();
        Session { queue: new_queue(&context), context, module }
    }

    /// The arguments of the kernels that have run since the last look.
    pub fn ran(&self) -> Vec<u32> {
        self.gpu.take_launches().iter().map(|launch| launch.value).collect()
    }

    /// Waits until the process holds nothing on the GPU.
    pub fn wait_until_empty(&self) {
        eventually(|| self.gpu.used() == 0 && self.gpu.objects() == 0);
    }

    /// Whether the calling thread has called any of these functions.
    pub fn called_here(&self, functions: &[&str]) -> bool {
        let this = thread::current().id();
        self.gpu.calls().iter().any(|call| call.thread == this && functions.contains(&call.name))
    }
}

impl Default for Rig {
    fn default() -> Self {
        Self::new(ComputeMode::Default)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !thread::panicking() {
            assert_eq!(self.gpu.violations(), [""; 0]);
            assert!(ochre_cuda_sim::thread_is_as_it_started());
        }
    }
}

/// An agent with its kernels and one ring, used without the core.
pub struct Direct {
    pub ring: Arc<dyn Ring>,
    pub kernels: Vec<Arc<dyn Kernel>>,
    pub agent: Arc<dyn Agent>,
}

pub type ArgumentBlock = [u8; IMPLICIT_OFFSET + size_of::<Implicit>()];

pub fn arguments(value: u32) -> ArgumentBlock {
    let mut block = [0; size_of::<ArgumentBlock>()];
    block[..4].copy_from_slice(&value.to_ne_bytes());
    block
}

impl Direct {
    pub fn new(physical: &dyn PhysicalDevice) -> Result<Self> {
        let agent = physical.open()?;
        Ok(Self { kernels: agent.load(&code())?, ring: agent.ring(Default::default())?, agent })
    }

    pub fn signal(&self) -> Arc<dyn Signal> {
        self.agent.signal(SignalKind::default()).unwrap()
    }

    /// One group of one work-item.
    pub fn dispatch<'a>(&'a self, kernel: usize, arguments: &'a ArgumentBlock) -> Dispatch<'a> {
        Dispatch {
            kernel: &self.kernels[kernel],
            groups: [1; 3],
            group_size: [1; 3],
            dynamic_local: 0,
            arguments,
        }
    }

    pub fn submit(&self, packet: Packet<'_>, completion: Option<&Arc<dyn Signal>>) -> Result<()> {
        // SAFETY: tests keep what their packets name, and the stand-in checks that.
        unsafe { self.ring.submit(packet, Fences::NONE, completion) }
    }

    pub fn launch(&self, kernel: usize, value: u32, completion: Option<&Arc<dyn Signal>>) -> Result<()> {
        self.submit(Packet::Dispatch(self.dispatch(kernel, &arguments(value))), completion)
    }

    /// Launches the plain kernel with each value.
    pub fn launch_each(&self, values: impl IntoIterator<Item = u32>) {
        for value in values {
            self.launch(PLAIN, value, None).unwrap();
        }
    }
}

/// A context of the runtime, with a program and an in-order queue.
pub struct Session {
    pub queue: Arc<Queue>,
    pub module: Arc<Module>,
    pub context: Arc<Context>,
}

pub fn new_queue(context: &Arc<Context>) -> Arc<Queue> {
    Queue::new(context, &context.devices()[0], QueueOptions { in_order: true, ..QueueOptions::DEFAULT })
        .unwrap()
}

pub fn enqueue(queue: &Queue, operation: &Operation) -> Arc<Event> {
    queue.enqueue(NOW, operation).unwrap()
}

impl Session {
    pub fn kernel(&self, kernel: usize) -> runtime::Kernel {
        runtime::Kernel::in_module(&self.module, KERNELS[kernel].0).unwrap()
    }

    /// A launch of one group.
    pub fn operation(&self, kernel: usize, value: u32, group: usize) -> Operation {
        self.operation_over(kernel, value, group, &[group])
    }

    /// A launch of `size` work-items. With an empty `group`, the runtime chooses one.
    pub fn operation_over(&self, kernel: usize, value: u32, size: usize, group: &[usize]) -> Operation {
        let (kernel, mut operation) = (self.kernel(kernel), Operation::NOTHING);
        let set_value = |bytes: &mut [u8]| -> runtime::Result<()> {
            bytes.copy_from_slice(&value.to_ne_bytes());
            Ok(())
        };
        kernel.parameter(0).unwrap().set_value(4, set_value).unwrap();
        let range = RangeRequest { dimensions: 1, offset: &[], size: &[size], group };
        // SAFETY: the stand-in's kernels touch no memory.
        unsafe { operation.set_launch(&kernel, 0, &range) }.unwrap();
        operation
    }

    pub fn launch(&self, kernel: usize, value: u32) -> Arc<Event> {
        enqueue(&self.queue, &self.operation(kernel, value, 1))
    }

    pub fn read(&self, buffer: &Arc<Buffer>) -> Vec<u8> {
        let mut bytes = vec![0; buffer.len()];
        let whole = buffer.range(0, bytes.len()).unwrap();
        // SAFETY: the vector has these bytes, and outlives the command.
        let host = unsafe { HostArea::new(HostPtr::new(bytes.as_mut_ptr()), whole.area()) };
        let read = Operation::copy(whole, host).unwrap();
        enqueue(&self.queue, &read).wait().unwrap();
        bytes
    }

    pub fn buffer(&self, len: usize, backing: Backing) -> Arc<Buffer> {
        // SAFETY: there are no initial bytes, and tests borrow no memory.
        unsafe { self.context.create_buffer(len, backing, None) }.unwrap()
    }
}
