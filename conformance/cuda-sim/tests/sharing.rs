//! Exports, imports, and the pointers of another user of the driver.

use std::os::fd::AsFd;

use ochre_agent::Pool;
use ochre_runtime::{AllocationKind, ErrorKind, HostPtr};

use crate::rig::*;
use crate::support::noise;

#[test]
fn an_import_keeps_its_bytes_and_an_export_never_serves_a_later_buffer() {
    let (rig, bytes) = (Rig::default(), noise(3 * MIB, 1));
    let session = rig.session();
    // SAFETY: the buffer is as long as the bytes.
    let exported =
        unsafe { session.context.create_exportable_buffer(bytes.len(), Some(HostPtr::new(bytes.as_ptr()))) };
    let descriptor = exported.unwrap().export().unwrap();
    let import = |len| session.context.import_buffer(descriptor.as_fd(), len, [&rig.device]);
    assert_eq!(import(5 * MIB).err().map(|error| error.kind), Some(ErrorKind::InvalidHandle));
    let created = rig.gpu.count("cuMemCreate");
    session.buffer(bytes.len(), ochre_runtime::Backing::Device);
    assert_eq!(rig.gpu.count("cuMemCreate"), created + 1);
    assert!(session.read(&import(bytes.len()).unwrap()) == bytes);
    drop(session);
    rig.wait_until_empty();
}

#[test]
fn the_driver_is_asked_about_a_pointer_that_is_not_the_contexts() {
    let rig = Rig::default();
    let (session, other_user) = (rig.session(), rig.agent());
    let memory = other_user.agent.allocate(Pool::Device, 4 * MIB).unwrap();
    // SAFETY: no command uses the result.
    let find = |pointer| unsafe { session.context.address_space().allocation_anywhere(pointer) }.unwrap();
    let start = memory.address().as_pointer();
    let found = find(start + MIB).unwrap();
    assert_eq!((found.kind, found.start, found.buffer.len()), (AllocationKind::Device(0), start, 4 * MIB));
    assert!(find(HostPtr::new(&start)).is_none());
}
