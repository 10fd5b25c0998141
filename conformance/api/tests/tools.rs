//! The tool interface. Tools hear the whole process, so each test has its own.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use ochre_tool::{CALL, KERNEL, Record, SERIAL, TOPICS, TRANSFER, Tools};

use crate::command_buffers::{command_buffer, finalized, record_launch, replay};
use crate::support::*;

extension_functions! {
    clGetToolsOCHRE() -> &'static Tools;
}

#[derive(Clone, Debug)]
pub struct Heard {
    ends: bool,
    id: u64,
    cause: u64,
    span: [u64; 2],
    status: i32,
    bytes: u64,
    pub name: String,
    pub path: String,
    pub reason: String,
}

pub struct Listener(u64, Box<Mutex<Vec<Heard>>>);

impl Listener {
    pub fn start(wishes: u32) -> Self {
        extern "C" fn hear(record: &Record<'_>, heard: *mut c_void) {
            let &Record { ends, id, cause, started, ended, status, bytes, .. } = record;
            let [name, path, reason] =
                [record.name, record.path, record.reason].map(|text| text.as_str().into());
            let span = [started, ended];
            let record = Heard { ends: ends == 1, id, cause, span, status, bytes, name, path, reason };
            call!(&*heard.cast::<Mutex<Vec<Heard>>>()).lock().unwrap().push(record);
        }
        let mut listener = Self(0, Box::default());
        ok!((clGetToolsOCHRE().start)(wishes, Some(hear), input(&*listener.1), Some(&mut listener.0)));
        listener
    }

    /// Keeps each thread that has something to tell the tool waiting, until the result is dropped.
    pub fn stall(&self) -> impl Sized {
        self.1.lock().unwrap()
    }

    /// The ends that it has heard so far.
    pub fn ends(&self) -> Vec<Heard> {
        self.1.lock().unwrap().iter().filter(|record| record.ends).cloned().collect()
    }

    /// Stops the tool, and returns the ends that it heard. Each must have had one beginning.
    pub fn stop(self) -> Vec<Heard> {
        ok!((clGetToolsOCHRE().stop)(self.0));
        let (heard, mut phases) = (self.1.into_inner().unwrap(), HashMap::<_, Vec<_>>::new());
        for record in &heard {
            phases.entry(record.id).or_default().push(record.ends);
        }
        assert!(phases.values().all(|phases| phases == &[false, true]), "{heard:#?}");
        heard.into_iter().filter(|record| record.ends).collect()
    }
}

#[test]
fn a_command_names_the_call_that_caused_it() {
    in_new_process(&[], || {
        let rig = Rig::new();
        let (kernel, values, buffer) =
            (rig.kernel(ADD), rig.buffer(&[0_u32; 8]), command_buffer(&[*rig.queue], 0));
        (0..2).for_each(|_| _ = record_launch(&buffer, null_mut(), kernel.set(0, *values).set(1, 1), 8, &[]));
        let (buffer, tool) = (finalized(buffer), Listener::start(CALL | KERNEL | TRANSFER));
        let launched = launch_after(&rig.queue, &kernel, 8, &[]);
        replay(&buffer, &[]);
        assert_eq!(rig.read::<u32>(&values), [3; 8]);
        unanswered!(
            CL_PROFILING_INFO_NOT_AVAILABLE,
            clGetEventProfilingInfo(*launched, CL_PROFILING_COMMAND_END)
        );
        let heard = tool.stop();
        let commands = heard.iter().filter(|record| record.cause != 0).map(|command| {
            let call = heard.iter().find(|call| call.id == command.cause).unwrap();
            assert!(call.span[0] <= command.span[0] && command.span[0] <= command.span[1]);
            (&*call.name, &*command.name, command.bytes)
        });
        let replayed = ("clEnqueueCommandBufferKHR", "k", 0);
        let expected =
            [("clEnqueueNDRangeKernel", "k", 0), replayed, replayed, ("clEnqueueReadBuffer", "read", 32)];
        assert_eq!(commands.collect::<Vec<_>>(), expected);
        let refused = heard.last().unwrap();
        assert!(
            refused.status == CL_PROFILING_INFO_NOT_AVAILABLE && refused.reason.contains("profiling queue")
        );
    });
}

#[test]
fn serial_kernels_of_different_queues_never_overlap() {
    in_new_process(&[], || {
        let rig = Rig::new();
        let kernel =
            rig.kernel("kernel void k(global uint *p) { for (int i = 0; i < 2000; i++) atomic_inc(p); }");
        let (queues, count) = ([0; 4].map(|_| rig.queue_with(0)), rig.buffer(&[0_u32]));
        let tool = Listener::start(KERNEL | SERIAL);
        queues
            .iter()
            .cycle()
            .take(20)
            .for_each(|queue| _ = launch_after(queue, kernel.set(0, *count), 1, &[]));
        let mut spans: Vec<_> = tool.stop().iter().map(|record| record.span).collect();
        spans.sort_unstable();
        assert!(spans.len() == 20 && spans.as_flattened().is_sorted(), "{spans:?}");
        assert_eq!(rig.read::<u32>(&count), [40_000]);
    });
}

#[test]
fn tools_that_come_and_go_on_eight_threads_lose_no_record() {
    in_new_process(&[], || {
        let (rig, done, launched) = (Rig::new(), AtomicBool::new(false), AtomicUsize::new(0));
        let (program, steady) = (rig.build(rig.source(ADD), ""), Listener::start(KERNEL));
        let work = || {
            let (queue, kernel, count) = (rig.queue_with(0), kernel_of(&program), rig.buffer(&[0_u32]));
            for round in (1..).take_while(|_| !done.load(Ordering::Relaxed)) {
                (0..10).for_each(|_| _ = launch_after(&queue, kernel.set(0, *count).set(1, 1), 1, &[]));
                launched.fetch_add(10, Ordering::Relaxed);
                assert_eq!(read_through::<u32>(&queue, &count), [10 * round]);
            }
        };
        let come_and_go = |index: u32| {
            for _ in 0..20 {
                let (tool, before) =
                    (Listener::start(TOPICS | (SERIAL * (index % 2))), launched.load(Ordering::Relaxed));
                while launched.load(Ordering::Relaxed) == before {
                    thread::yield_now();
                }
                tool.stop();
            }
        };
        thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(work));
            thread::scope(|tools| (0..8).for_each(|index| _ = tools.spawn(move || come_and_go(index))));
            done.store(true, Ordering::Relaxed);
        });
        assert_eq!(steady.stop().len(), launched.into_inner());
    });
}

#[test]
fn a_tool_cannot_stop_itself_from_its_callback_or_stop_twice() {
    static TOOLS: Mutex<Option<(&Tools, u64)>> = Mutex::new(None);
    extern "C" fn hear(_: &Record<'_>, calls: *mut c_void) {
        TOOLS.lock().unwrap().inspect(|&(tools, id)| Calls::record(calls, (tools.stop)(id)));
    }
    in_new_process(&[], || {
        let (rig, tools, calls, mut id) = (Rig::new(), call!(clGetToolsOCHRE()), Calls::new(), 0);
        gives!(CL_INVALID_VALUE, (tools.start)(1 << 20, Some(hear), null_mut(), None));
        ok!((tools.start)(CALL, Some(hear), calls.data(), Some(&mut id)));
        *TOOLS.lock().unwrap() = Some((tools, id));
        ok!(clFlush(*rig.queue));
        assert_eq!([(tools.stop)(id), (tools.stop)(id)], [CL_SUCCESS, CL_INVALID_VALUE]);
        assert_eq!(calls.awaited(2), [CL_INVALID_OPERATION.into(); 2]);
    });
}
