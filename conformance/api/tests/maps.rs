//! Maps and migration.

use crate::support::*;

/// Maps a range of words, lets `visit` use it, and unmaps it.
fn with_map(
    rig: &Rig,
    buffer: &Owned,
    flags: cl_map_flags,
    words: std::ops::Range<usize>,
    visit: impl FnOnce(&mut [u32]),
) {
    let (queue, offset, size) = (*rig.queue, words.start * 4, words.len() * 4);
    let address = creates!(
        CL_SUCCESS,
        clEnqueueMapBuffer(queue, **buffer, CL_TRUE, flags, offset, size, 0, null(), null_mut())
    );
    // SAFETY: the words are mapped until the next line.
    visit(unsafe { std::slice::from_raw_parts_mut(address.cast(), words.len()) });
    enqueue!(clEnqueueUnmapMemObject(queue, **buffer, address));
}

#[test]
fn maps_and_kernels_see_each_others_writes() {
    let rig = Rig::new();
    let kernel = rig.kernel(ADD);
    for flags in [CL_MEM_COPY_HOST_PTR, CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, CL_MEM_USE_HOST_PTR] {
        let mut host = vec![1_u32; 301];
        let own = output(&mut host[1..]);
        let buffer = new!(clCreateBuffer(*rig.context, flags, 1200, own), clReleaseMemObject);
        rig.launch(kernel.set(0, *buffer).set(1, 10), &[300], &[]);
        with_map(&rig, &buffer, CL_MAP_READ | CL_MAP_WRITE, 5..105, |words| {
            assert_eq!(output(words) == own.wrapping_byte_add(20), flags == CL_MEM_USE_HOST_PTR);
            assert_eq!(words, [11; 100]);
            words[..50].fill(20);
        });
        with_map(&rig, &buffer, CL_MAP_WRITE_INVALIDATE_REGION, 200..300, |words| words.fill(30));
        rig.launch(&kernel, &[300], &[]);
        let expected = [&[21; 5][..], &[30; 50], &[21; 145], &[40; 100]].concat();
        with_map(&rig, &buffer, CL_MAP_READ, 0..300, |words| same(words, &expected));
        same(&rig.read(&buffer), &expected);
    }
}

#[test]
fn a_sub_buffer_maps_its_own_part() {
    let rig = Rig::new();
    let parent = rig.buffer(&(0..128).collect::<Vec<u32>>());
    with_map(&rig, &sub_buffer(&parent, 0, 256, 64), CL_MAP_WRITE, 2..4, |words| {
        assert_eq!(words, [66, 67]);
        words[0] = 0;
    });
    assert_eq!(rig.read::<u32>(&parent)[65..68], [65, 0, 67]);
}

#[test]
fn a_map_that_does_not_block_is_filled_when_its_event_completes() {
    let rig = Rig::new();
    let (queue, buffer, gate, mut mapped) = (*rig.queue, rig.buffer(&[0; 16]), rig.gate(), null_mut());
    enqueue!(clEnqueueFillBuffer(queue, *buffer, input(&6), 4, 0, 64), [*gate]);
    let address = creates!(
        CL_SUCCESS,
        clEnqueueMapBuffer(queue, *buffer, CL_FALSE, CL_MAP_READ, 0, 64, 0, null(), &mut mapped)
    );
    let mapped = Owned::new(mapped, clReleaseEvent);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    mapped.wait();
    assert_eq!(call!(*address.cast::<[i32; 16]>()), [6; 16]);
    let unmapped = enqueue!(clEnqueueUnmapMemObject(queue, *buffer, address));
    assert_eq!([mapped.command(), unmapped.command()], [CL_COMMAND_MAP_BUFFER, CL_COMMAND_UNMAP_MEM_OBJECT]);
}

#[test]
fn each_map_is_counted_and_unmapped_once() {
    let rig = Rig::new();
    let (queue, buffer) = (*rig.queue, rig.buffer(&[0; 16]));
    let map = |code, flags, offset, size| {
        creates!(
            code,
            clEnqueueMapBuffer(queue, *buffer, CL_TRUE, flags, offset, size, 0, null(), null_mut())
        )
    };
    let count = || ask!(clGetMemObjectInfo(*buffer, CL_MEM_MAP_COUNT)).get::<u32>();
    let addresses = [64, 8].map(|size| map(CL_SUCCESS, CL_MAP_READ, 0, size));
    for (flags, offset, size) in [
        (CL_MAP_READ, 0, 0),
        (CL_MAP_READ, 1, 64),
        (8, 0, 4),
        (CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION, 0, 4),
    ] {
        map(CL_INVALID_VALUE, flags, offset, size);
    }
    refused!(CL_INVALID_VALUE, clEnqueueUnmapMemObject(queue, *buffer, addresses[0].wrapping_byte_add(4)));
    gives!(
        CL_INVALID_EVENT_WAIT_LIST,
        clEnqueueUnmapMemObject(queue, *buffer, addresses[0], 1, null(), null_mut())
    );
    assert_eq!(count(), 2);
    for address in addresses {
        enqueue!(clEnqueueUnmapMemObject(queue, *buffer, address));
    }
    assert_eq!(count(), 0);
    refused!(CL_INVALID_VALUE, clEnqueueUnmapMemObject(queue, *buffer, addresses[0]));
}

#[test]
fn no_byte_is_mapped_for_writing_twice() {
    let rig = Rig::new();
    let parent = rig.buffer(&[0_u8; 512]);
    let part = sub_buffer(&parent, 0, 128, 256);
    let map = |code, buffer, offset, size| {
        creates!(
            code,
            clEnqueueMapBuffer(
                *rig.queue,
                buffer,
                CL_TRUE,
                CL_MAP_WRITE,
                offset,
                size,
                0,
                null(),
                null_mut()
            )
        )
    };
    let address = map(CL_SUCCESS, *part, 0, 100);
    map(CL_INVALID_OPERATION, *part, 99, 1);
    map(CL_INVALID_OPERATION, *parent, 0, 129);
    map(CL_SUCCESS, *parent, 0, 128);
    refused!(CL_INVALID_VALUE, clEnqueueUnmapMemObject(*rig.queue, *parent, address));
    drop(part);
    map(CL_SUCCESS, *parent, 128, 384);
}

#[test]
fn migration_keeps_contents() {
    let rig = Rig::new();
    let (queue, buffer, kernel) = (*rig.queue, rig.buffer(&[1_u32; 100]), rig.kernel(ADD));
    for flags in [0, CL_MIGRATE_MEM_OBJECT_HOST, 0] {
        rig.launch(kernel.set(0, *buffer).set(1, 2), &[100], &[]);
        let moved = enqueue!(clEnqueueMigrateMemObjects(queue, 1, &*buffer, flags));
        assert_eq!(moved.command(), CL_COMMAND_MIGRATE_MEM_OBJECTS);
    }
    assert_eq!(rig.read::<u32>(&buffer), [7; 100]);
    refused!(CL_INVALID_VALUE, clEnqueueMigrateMemObjects(queue, 1, &*buffer, 4));
    refused!(CL_INVALID_VALUE, clEnqueueMigrateMemObjects(queue, 0, null(), 0));
    refused!(CL_INVALID_MEM_OBJECT, clEnqueueMigrateMemObjects(queue, 1, &*kernel, 0));
}
