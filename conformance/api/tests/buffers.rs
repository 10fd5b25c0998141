//! Making buffers and sub-buffers, and their ends.

use crate::support::*;

#[test]
fn bad_buffers_are_refused() {
    let (rig, host) = (Rig::new(), input(&[0_u8; 16]));
    let too_big = device_info(CL_DEVICE_MAX_MEM_ALLOC_SIZE).get::<usize>() + 1;
    let cases = [
        (CL_INVALID_VALUE, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 16, null_mut()),
        (CL_INVALID_VALUE, CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY, 16, null_mut()),
        (CL_INVALID_VALUE, CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, 16, host),
        (CL_INVALID_VALUE, CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 16, host),
        (CL_INVALID_VALUE, 1 << 40, 16, null_mut()),
        (CL_INVALID_BUFFER_SIZE, 0, 0, null_mut()),
        (CL_INVALID_BUFFER_SIZE, 0, too_big, null_mut()),
        (CL_INVALID_HOST_PTR, CL_MEM_COPY_HOST_PTR, 16, null_mut()),
        (CL_INVALID_HOST_PTR, CL_MEM_ALLOC_HOST_PTR, 16, host),
    ];
    for (code, flags, size, host) in cases {
        creates!(code, clCreateBuffer(*rig.context, flags, size, host));
    }
    creates!(
        CL_INVALID_PROPERTY,
        clCreateBufferWithProperties(*rig.context, [5, 5, 0].as_ptr(), 0, 16, null_mut())
    );
}

#[test]
fn a_buffer_and_its_sub_buffer_report_what_they_were_made_from() {
    let (rig, mut host) = (Rig::new(), [0_u8; 512]);
    let (flags, address) = (CL_MEM_USE_HOST_PTR | CL_MEM_HOST_READ_ONLY, output(&mut host));
    let parent =
        new!(clCreateBufferWithProperties(*rig.context, &0, flags, 512, address), clReleaseMemObject);
    let part = sub_buffer(&parent, CL_MEM_READ_ONLY, 128, 100);
    let both = |name| [*parent, *part].map(|buffer| ask!(clGetMemObjectInfo(buffer, name)).list::<usize>());
    assert_eq!(both(CL_MEM_SIZE), [[512], [100]]);
    assert_eq!(both(CL_MEM_OFFSET), [[0], [128]]);
    assert_eq!(both(CL_MEM_FLAGS), [[flags as usize], [(flags | CL_MEM_READ_ONLY) as usize]]);
    assert_eq!(both(CL_MEM_HOST_PTR), [[address.addr()], [address.addr() + 128]]);
    assert_eq!(both(CL_MEM_ASSOCIATED_MEMOBJECT), [[0], [parent.addr()]]);
    assert_eq!(both(CL_MEM_CONTEXT), [[rig.context.addr()]; 2]);
    assert_eq!(both(CL_MEM_PROPERTIES), [vec![0], vec![]]);
    assert!(ask!(clGetMemObjectInfo(*rig.buffer(&host), CL_MEM_HOST_PTR)).handle().is_null());
}

#[test]
fn bad_sub_buffers_are_refused() {
    let rig = Rig::new();
    let parent = rig.buffer_with(CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY, &[0_u8; 512]);
    let cases = [
        (CL_INVALID_VALUE, CL_MEM_READ_WRITE, [0, 16]),
        (CL_INVALID_VALUE, CL_MEM_HOST_READ_ONLY, [0, 16]),
        (CL_INVALID_VALUE, CL_MEM_ALLOC_HOST_PTR, [0, 16]),
        (CL_INVALID_VALUE, 0, [384, 129]),
        (CL_INVALID_VALUE, 0, [128, usize::MAX]),
        (CL_INVALID_BUFFER_SIZE, 0, [0, 0]),
        (CL_MISALIGNED_SUB_BUFFER_OFFSET, 0, [64, 16]),
    ];
    for (code, flags, region) in cases {
        creates!(code, clCreateSubBuffer(*parent, flags, CL_BUFFER_CREATE_TYPE_REGION, input(&region)));
    }
    let (part, region) = (sub_buffer(&parent, CL_MEM_HOST_NO_ACCESS, 0, 256), input(&[0_usize, 16]));
    creates!(CL_INVALID_MEM_OBJECT, clCreateSubBuffer(*part, 0, CL_BUFFER_CREATE_TYPE_REGION, region));
    creates!(CL_INVALID_VALUE, clCreateSubBuffer(*parent, 0, 0, region));
    creates!(CL_INVALID_VALUE, clCreateSubBuffer(*parent, 0, CL_BUFFER_CREATE_TYPE_REGION, null()));
}

#[test]
fn initial_contents_are_copied_at_creation() {
    let rig = Rig::new();
    for flags in [0, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_ONLY] {
        let mut contents = noise(5001, flags);
        let buffer = rig.buffer_with(flags, &contents);
        contents.fill(0);
        same(&rig.read(&buffer), &noise(5001, flags));
    }
}

#[test]
fn overlapping_sub_buffers_see_each_others_writes() {
    let (rig, mut expected) = (Rig::new(), vec![0_u32; 256]);
    let (parent, kernel) = (rig.buffer(&expected), rig.kernel(ADD));
    let parts = [0..96, 32..160, 128..255]
        .map(|range| (sub_buffer(&parent, 0, range.start * 4, range.len() * 4), range));
    for step in 1..=9_u32 {
        let ((written, range), (read, seen)) = (&parts[step as usize % 3], &parts[step as usize / 2 % 3]);
        rig.launch(kernel.set(0, **written).set(1, step), &[range.len()], &[]);
        expected[range.clone()].iter_mut().for_each(|value| *value += step);
        same(&rig.read(read), &expected[seen.clone()]);
    }
    same(&rig.read(&parent), &expected);
}

#[test]
fn a_buffer_ends_after_its_sub_buffers_and_commands() {
    let (rig, calls) = (Rig::new(), Calls::new());
    let (parent, gate, kernel) = (rig.buffer(&[3_u32; 64]), rig.gate(), rig.kernel(ADD));
    let (part, mut seen) = (sub_buffer(&parent, 0, 128, 8), [0_u32; 2]);
    let handles = [part.addr() as i64, parent.addr() as i64];
    for buffer in [*parent, *part] {
        ok!(clSetMemObjectDestructorCallback(buffer, Some(record_handle), calls.data()));
    }
    // Being a kernel's argument does not keep a buffer.
    kernel.set(0, *part);
    enqueue!(clEnqueueReadBuffer(*rig.queue, *part, CL_FALSE, 0, 8, output(&mut seen)), [*gate]);
    drop((parent, part));
    assert_eq!(calls.awaited(0), []);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    ok!(clFinish(*rig.queue));
    assert_eq!((calls.awaited(2), seen), (handles.into(), [3; 2]));
}

#[test]
fn host_access_flags_are_enforced() {
    let (rig, mut host) = (Rig::new(), [0_u32]);
    let code = |allowed| if allowed { CL_SUCCESS } else { CL_INVALID_OPERATION };
    for flags in [CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_NO_ACCESS] {
        let (buffer, queue, host) = (rig.buffer_with(flags, &[0; 4]), *rig.queue, output(&mut host));
        let (reads, writes) = (flags == CL_MEM_HOST_READ_ONLY, flags == CL_MEM_HOST_WRITE_ONLY);
        gives!(code(reads), clEnqueueReadBuffer(queue, *buffer, CL_TRUE, 0, 4, host, 0, null(), null_mut()));
        gives!(
            code(writes),
            clEnqueueWriteBuffer(queue, *buffer, CL_TRUE, 0, 4, host, 0, null(), null_mut())
        );
        let forbidden = if reads { CL_MAP_WRITE_INVALIDATE_REGION } else { CL_MAP_READ };
        creates!(
            CL_INVALID_OPERATION,
            clEnqueueMapBuffer(queue, *buffer, CL_TRUE, forbidden, 0, 4, 0, null(), null_mut())
        );
        enqueue!(clEnqueueFillBuffer(queue, *buffer, input(&1), 4, 0, 16)).wait();
    }
}
