//! Short ways to enqueue.

use std::ops::{Deref, Range};
use std::sync::Arc;

use ochre_runtime::{
    Buffer, DeviceQueue, Error, Event, HostPtr, Kernel, KernelAccess, Module, Offset, Operation, Queue,
    RangeRequest, Rect, Result, When,
};

use super::{Base, Host, NOW, copying, filling};

/// A queue, with whole-buffer forms of its commands.
pub struct Commands {
    pub(super) queue: Arc<Queue>,
    pub(super) module: Arc<Module>,
}

impl Deref for Commands {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        &self.queue
    }
}

impl Commands {
    pub fn runtime(&self) -> &Arc<Queue> {
        &self.queue
    }

    pub fn run(&self, when: When<'_>, operation: Operation) -> Result<Arc<Event>> {
        self.enqueue(when, &operation)
    }

    pub fn fill(
        &self,
        when: When<'_>,
        to: &Arc<Buffer>,
        range: Range<usize>,
        pattern: &[u8],
    ) -> Result<Arc<Event>> {
        self.run(when, filling(to, range, pattern))
    }

    pub fn put(&self, when: When<'_>, buffer: &Arc<Buffer>, from: &[u8]) -> Arc<Event> {
        self.run(
            when,
            copying(
                Base::Host(HostPtr::new(from.as_ptr())),
                buffer,
                Rect::linear(Offset(0), Offset(0), from.len()),
            ),
        )
        .unwrap()
    }

    pub fn get(&self, when: When<'_>, buffer: &Arc<Buffer>, to: &mut [u8]) -> Arc<Event> {
        self.run(
            when,
            copying(
                buffer,
                Base::Host(HostPtr::new(to.as_mut_ptr())),
                Rect::linear(Offset(0), Offset(0), to.len()),
            ),
        )
        .unwrap()
    }

    pub fn duplicate(&self, when: When<'_>, from: &Arc<Buffer>, to: &Arc<Buffer>) -> Arc<Event> {
        self.run(when, copying(from, to, Rect::linear(Offset(0), Offset(0), from.len()))).unwrap()
    }

    pub fn mix(&self, when: When<'_>, to: &Arc<Buffer>, from: &Arc<Buffer>, add: u8) -> Arc<Event> {
        self.try_mix(when, to, from, add).unwrap()
    }

    pub fn try_mix(
        &self,
        when: When<'_>,
        to: &Arc<Buffer>,
        from: &Arc<Buffer>,
        add: u8,
    ) -> Result<Arc<Event>> {
        self.run(when, self.mixing(to, from, add))
    }

    /// In groups of 64, so most sizes take two dispatches.
    pub fn mixing(&self, to: &Arc<Buffer>, from: &Arc<Buffer>, add: u8) -> Operation {
        let range = RangeRequest { dimensions: 1, offset: &[], size: &[to.len()], group: &[64] };
        launch(&self.kernel(), to, from, add, &range)
    }

    /// The same by a child. If it `fails`, the child's gate does, and nothing is written.
    pub fn mixing_in_child(&self, to: &Arc<Buffer>, from: &Arc<Buffer>, add: u8, fails: bool) -> Operation {
        let kernel = Kernel::in_module(&self.module, "mix_in_child").unwrap();
        set_value(&kernel, 3, &(-i32::from(fails)).to_ne_bytes());
        set_value(&kernel, 4, &to.len().to_ne_bytes());
        let queue = Arc::new(DeviceQueue { size: 1024, is_timed: false, child_limit: 2 });
        kernel.parameter(5).unwrap().set_queue(&queue).unwrap();
        launch(&kernel, to, from, add, &RangeRequest { dimensions: 1, offset: &[], size: &[1], group: &[] })
    }

    /// The test kernel, with no argument set.
    pub fn kernel(&self) -> Kernel {
        Kernel::in_module(&self.module, "mix_bytes").unwrap()
    }

    /// Copies into host memory from a native kernel.
    pub fn overwrite(&self, when: When<'_>, to: &mut [u8], bytes: Vec<u8>) -> Arc<Event> {
        let to = to.as_mut_ptr() as usize;
        // SAFETY: tests keep their memory until the command has ended.
        let copy = move |_: &[*mut u8]| unsafe { (to as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        self.call(when, &[], Box::new(copy)).unwrap()
    }

    /// A blocking read.
    pub fn contents(&self, buffer: &Arc<Buffer>) -> Host {
        let mut host = Host::zeros(buffer.len());
        self.get(When { blocking: true, ..NOW }, buffer, &mut host).wait().unwrap();
        host
    }
}

fn set_value(kernel: &Kernel, index: usize, value: &[u8]) {
    let copy = |bytes: &mut [u8]| {
        bytes.copy_from_slice(value);
        Ok::<_, Error>(())
    };
    kernel.parameter(index).unwrap().set_value(value.len(), copy).unwrap();
}

/// A launch of either test kernel.
fn launch(
    kernel: &Kernel,
    to: &Arc<Buffer>,
    from: &Arc<Buffer>,
    add: u8,
    range: &RangeRequest<'_>,
) -> Operation {
    kernel.parameter(0).unwrap().set_buffer(to, KernelAccess::all()).unwrap();
    kernel.parameter(1).unwrap().set_buffer(from, KernelAccess::READ).unwrap();
    set_value(kernel, 2, &[add]);
    assert!(from.len() >= to.len());
    let mut operation = Operation::NOTHING;
    // SAFETY: each work-item that mixes touches one byte of each buffer, and both have that many.
    unsafe { operation.set_launch(kernel, 0, range) }.unwrap();
    operation
}
