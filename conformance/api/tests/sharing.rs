//! Exported and imported memory, and semaphores.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;
use std::{io, thread};

use crate::support::*;

const WORDS: usize = 300_000;
const EXPORTABLE_SEMAPHORE: [u64; 3] = [SEMAPHORE_EXPORT_TYPES, SEMAPHORE_OPAQUE_FD, 0];

fn memfd(size: u64) -> File {
    let file = call!(File::from_raw_fd(libc::memfd_create(c"test".as_ptr(), libc::MFD_CLOEXEC)));
    file.set_len(size).unwrap();
    file
}

fn is_closed_on_exec(descriptor: &OwnedFd) -> bool {
    call!(libc::fcntl(descriptor.as_raw_fd(), libc::F_GETFD)) == libc::FD_CLOEXEC
}

fn wait(queue: &Owned, semaphore: &Owned) -> Owned {
    enqueue!(clEnqueueWaitSemaphoresKHR(**queue, 1, &**semaphore, null()))
}

fn signal(queue: &Owned, semaphore: &Owned, after: &[cl_event]) -> Owned {
    enqueue!(clEnqueueSignalSemaphoresKHR(**queue, 1, &**semaphore, null()), *after)
}

#[test]
fn two_contexts_take_turns_with_one_memory_which_outlives_its_exporter() {
    let (exporter, importer) = (Rig::new(), Rig::new());
    let original = exporter.buffer_of(&[MEMORY_EXPORTABLE, 1], 4 * WORDS);
    assert!(is_closed_on_exec(&export(&original)));
    let imported = importer.import(export(&original), 4 * WORDS);
    holding(&exporter.queue, &original, || {
        enqueue!(clEnqueueFillBuffer(*exporter.queue, *original, input(&0), 4, 0, 4 * WORDS))
    });
    for _ in 0..2 {
        for (rig, buffer) in [(&importer, &imported), (&exporter, &original)] {
            holding(&rig.queue, buffer, || {
                rig.launch(rig.kernel(ADD).set(0, **buffer).set(1, 1), &[1000], &[])
            });
        }
    }
    drop((original, exporter));
    let found = holding(&importer.queue, &imported, || importer.read::<u32>(&imported));
    same(&found, &[vec![4; 1000], vec![0; WORDS - 1000]].concat());
}

#[test]
fn an_allocation_is_exported_whole_and_only_if_it_was_made_for_that() {
    let (rig, importer, mut raw) = (Rig::new(), Rig::new(), -1);
    let properties = [MEMORY_EXPORTABLE, 1, 0];
    let pointer =
        creates!(CL_SUCCESS, clDeviceMemAllocINTEL(*rig.context, rig.device, properties.as_ptr(), 64, 0));
    enqueue!(clEnqueueMemFillINTEL(*rig.queue, pointer, input(&9), 4, 64));
    enqueue!(clEnqueueReleaseExternalMemObjectsKHR(*rig.queue, 0, null())).wait();
    ok!(clExportAllocationOCHRE(*rig.context, pointer, &mut raw));
    let imported = importer.import(call!(OwnedFd::from_raw_fd(raw)), 64);
    assert_eq!(holding(&importer.queue, &imported, || importer.read::<u32>(&imported)), [9; 16]);
    gives!(CL_INVALID_VALUE, clExportAllocationOCHRE(*rig.context, pointer.wrapping_byte_add(4), &mut raw));
    gives!(CL_INVALID_OPERATION, clExportAllocationOCHRE(*rig.context, rig.on_device(&[0]), &mut raw));
    gives!(CL_INVALID_OPERATION, clExportMemObjectOCHRE(*rig.buffer(&[0]), &mut raw));
}

#[test]
fn a_memfd_is_used_in_place_as_a_buffer_and_as_an_image_with_a_pitch() {
    let (rig, file, mut bytes) = (Rig::new(), memfd(64), [0; 4]);
    file.write_all_at(&[1, 0, 0, 0], 32).unwrap();
    let buffer = rig.import(file.try_clone().unwrap().into(), 64);
    holding(&rig.queue, &buffer, || rig.launch(rig.kernel(ADD).set(0, *buffer).set(1, 2), &[16], &[]));
    file.read_exact_at(&mut bytes, 32).unwrap();
    assert_eq!(bytes, [3, 0, 0, 0]);

    let properties = [MEMORY_OPAQUE_FD, file.into_raw_fd() as u64, 0];
    let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_UNSIGNED_INT32 };
    let description = cl_image_desc {
        image_type: CL_MEM_OBJECT_IMAGE2D,
        image_width: 2,
        image_height: 2,
        image_row_pitch: 32,
        ..call!(std::mem::zeroed())
    };
    let image = new!(
        clCreateImageWithProperties(*rig.context, properties.as_ptr(), 0, &format, &description, null_mut()),
        clReleaseMemObject
    );
    assert_eq!(holding(&rig.queue, &image, || pixels::<u32>(&rig.queue, &image, [2, 2, 1])), [2, 2, 3, 2]);
}

#[test]
fn a_descriptor_that_is_closed_of_the_wrong_kind_or_too_small_is_refused_and_stays_the_callers() {
    let rig = Rig::new();
    let (small, (pipe, _writer)) = (export(&rig.buffer_of(&[MEMORY_EXPORTABLE, 1], 64)), io::pipe().unwrap());
    let others: [OwnedFd; 3] = [memfd(64).into(), pipe.into(), File::open("/dev/null").unwrap().into()];
    for raw in others.iter().chain([&small]).map(|open| open.as_raw_fd()).chain([-1, 1 << 30]) {
        let properties = [MEMORY_OPAQUE_FD, raw as u64, 0];
        creates!(
            CL_INVALID_PROPERTY,
            clCreateBufferWithProperties(*rig.context, properties.as_ptr(), 0, 16 << 20, null_mut())
        );
        let properties = [SEMAPHORE_TYPE, 1, SEMAPHORE_OPAQUE_FD, raw as u64, 0];
        creates!(CL_INVALID_PROPERTY, clCreateSemaphoreWithPropertiesKHR(*rig.context, properties.as_ptr()));
    }
    assert!(others.iter().chain([&small]).all(is_closed_on_exec));
    let without_handle = [MEMORY_DEVICES, rig.device as u64, 0, 0];
    creates!(
        CL_INVALID_PROPERTY,
        clCreateBufferWithProperties(*rig.context, without_handle.as_ptr(), 0, 64, null_mut())
    );
    refused!(CL_INVALID_MEM_OBJECT, clEnqueueAcquireExternalMemObjectsKHR(*rig.queue, 1, &*rig.buffer(&[0])));
}

#[test]
fn no_descriptor_is_left_open() {
    in_new_process(&[], || {
        let (rig, open) = (Rig::new(), || fs::read_dir("/proc/self/fd").unwrap().count());
        let share = || {
            rig.import(export(&rig.buffer_of(&[MEMORY_EXPORTABLE, 1], 64)), 64);
            let semaphore = rig.semaphore(&EXPORTABLE_SEMAPHORE);
            let imported =
                rig.semaphore(&[SEMAPHORE_OPAQUE_FD, rig.export_semaphore(&semaphore).into_raw_fd() as u64]);
            let waited = wait(&rig.queue_with(0), &imported);
            signal(&rig.queue, &semaphore, &[]);
            waited.wait();
        };
        share();
        let before = open();
        (0..20).for_each(|_| share());
        // The watching threads end a moment later.
        while open() > before {
            thread::sleep(Duration::from_millis(10));
        }
    });
}

#[test]
fn a_wait_holds_only_its_own_queue_and_each_signal_answers_one_wait() {
    let rig = Rig::new();
    let (other, kernel, buffer) = (rig.queue_with(0), rig.kernel(ADD), rig.buffer(&[0]));
    for semaphore in [rig.semaphore(&[]), rig.semaphore(&EXPORTABLE_SEMAPHORE)] {
        let (first, second) = (wait(&rig.queue, &semaphore), wait(&rig.queue, &semaphore));
        launch_after(&other, kernel.set(0, *buffer).set(1, 1), 1, &[]).wait();
        assert!(first.status() > CL_COMPLETE);
        signal(&other, &semaphore, &[]);
        first.wait();
        assert!(second.status() > CL_COMPLETE);
        signal(&other, &semaphore, &[]);
        second.wait();
    }
}

#[test]
fn two_queues_take_five_thousand_turns_that_were_all_enqueued_behind_a_gate() {
    let rig = Rig::new();
    let (queues, semaphores) = ([(); 2].map(|()| rig.queue_with(0)), [(); 2].map(|()| rig.semaphore(&[])));
    let (kernel, buffer, gate) = (
        rig.kernel("kernel void k(global uint *p, uint n) { *p = *p * 3 + n; }"),
        rig.buffer(&[0]),
        rig.gate(),
    );
    signal(&rig.queue, &semaphores[0], &[*gate]);
    for turn in 0..5000_u32 {
        let own = turn as usize % 2;
        wait(&queues[own], &semaphores[own]);
        launch_after(&queues[own], kernel.set(0, *buffer).set(1, turn), 1, &[]);
        signal(&queues[own], &semaphores[1 - own], &[]);
    }
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    ok!(clFinish(*queues[1]));
    assert_eq!(
        rig.read::<u32>(&buffer),
        [(0..5000).fold(0_u32, |sum, turn| sum.wrapping_mul(3).wrapping_add(turn))]
    );
}

#[test]
fn a_wait_that_can_no_longer_be_met_fails_with_its_dependents() {
    let rig = Rig::new();
    let (kernel, buffer) = (rig.kernel(ADD), rig.buffer(&[0]));
    let fails_after = |semaphore: Owned, give_up: &dyn Fn(Owned) -> Option<Owned>| {
        let (queue, gate) = (rig.queue_with(0), rig.gate());
        let waited = enqueue!(clEnqueueWaitSemaphoresKHR(*queue, 1, &*semaphore, null()), [*gate]);
        let launch = launch_after(&queue, kernel.set(0, *buffer).set(1, 1), 1, &[]);
        let _kept = give_up(semaphore);
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        gives!(CL_OUT_OF_RESOURCES, clFinish(*queue));
        assert!(waited.status() < 0 && launch.status() < 0);
    };
    fails_after(rig.semaphore(&[]), &|_released| None);
    fails_after(rig.semaphore(&EXPORTABLE_SEMAPHORE), &|_released| None);
    fails_after(rig.semaphore(&[]), &|semaphore| {
        let gate = rig.gate();
        signal(&rig.queue, &semaphore, &[*gate]);
        ok!(clSetUserEventStatus(*gate, -1));
        Some(semaphore)
    });
    fails_after(rig.semaphore(&EXPORTABLE_SEMAPHORE), &|semaphore| {
        drop(rig.export_semaphore(&semaphore));
        Some(semaphore)
    });
    assert_eq!(rig.read::<u32>(&buffer), [0]);
}
