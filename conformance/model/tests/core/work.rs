//! Work that panics, blocks or meets a fault at a chosen call, on the event core alone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use ochre_agent::{Result, Scope};
use ochre_events::{
    Batch, Device, Failure, Hooks, PacketEncoder, Queue, QueueOptions, Readiness, Route, Scheduler, Status,
    Subject, Topic, Work,
};
use ochre_model::{Config, Machine};

use crate::rig::{NOW, after, eventually, watch};

/// The methods of [`Work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Call {
    Route,
    Stage,
    Submit,
    Finish,
    Drop,
}

/// One barrier packet on the ring. It runs a function at the first call of one method.
struct Scripted {
    at: Call,
    function: Option<Box<dyn FnOnce() + Send>>,
}

impl Scripted {
    fn at(at: Call, function: impl FnOnce() + Send + 'static) -> Box<Self> {
        Box::new(Self { at, function: Some(Box::new(function)) })
    }

    fn plain() -> Box<Self> {
        Self::at(Call::Route, || {})
    }

    fn called(&mut self, call: Call) {
        if let Some(function) = self.function.take_if(|_| call == self.at) {
            function();
        }
    }
}

impl Work for Scripted {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "scripted")
    }

    fn route(&mut self, _: Readiness) -> Result<Route> {
        self.called(Call::Route);
        Ok(Route::Ring(Batch { writes_outside: true, stages: self.at == Call::Stage, ..Batch::default() }))
    }

    fn stage(&mut self) {
        self.called(Call::Stage);
    }

    fn encode(&mut self, _: &mut PacketEncoder<'_>) -> Result<()> {
        self.called(Call::Submit);
        Ok(())
    }

    fn finish(&mut self) {
        self.called(Call::Finish);
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.called(Call::Drop);
    }
}

/// Runs a test with two in-order queues on one GPU.
fn on_two_queues(test: impl FnOnce(Arc<Machine>, [Arc<Queue>; 2]) + Send + 'static) {
    watch(0, || {
        let machine = Machine::new(Config::PARKING, 0);
        let [gpu, _] = machine.agents();
        let device = Device::new(gpu, &Scheduler::new(Box::leak(Box::new(Hooks::new()))));
        let options = QueueOptions { in_order: true, ..QueueOptions::DEFAULT };
        test(machine.clone(), [(); 2].map(|()| Queue::new(&device, options, true)));
        assert_eq!(machine.violations(), [""; 0]);
    });
}

/// Enqueues work that blocks in `call` on another thread. It goes on when the sender is dropped.
fn block_in(call: Call, queue: &Arc<Queue>) -> mpsc::Sender<()> {
    let ((enter, entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let work = Scripted::at(call, move || {
        enter.send(()).unwrap();
        _ = released.recv();
    });
    let queue = queue.clone();
    thread::spawn(move || queue.enqueue(NOW, work).unwrap().wait());
    entered.recv().unwrap();
    release
}

#[test]
fn a_panic_in_work_fails_its_command_and_the_queue_goes_on() {
    for call in [Call::Route, Call::Stage, Call::Submit, Call::Finish] {
        on_two_queues(move |_, [queue, _]| {
            if let Ok(event) = queue.enqueue(NOW, Scripted::at(call, || panic!("as the test asked"))) {
                assert_eq!(event.wait(), Err(Failure::Device), "{call:?}");
                assert!(queue.finish().is_err(), "{call:?}");
            }
            queue.enqueue(NOW, Scripted::plain()).unwrap().wait().unwrap();
            queue.finish().unwrap();
        });
    }
}

#[test]
fn a_panic_while_work_is_dropped_leaves_no_waiter_behind() {
    on_two_queues(|_, [queue, _]| {
        queue.enqueue(NOW, Scripted::at(Call::Drop, || panic!("as the test asked"))).unwrap();
        queue.enqueue(NOW, Scripted::plain()).unwrap().wait().unwrap();
    });
}

#[test]
fn r3_a_command_is_terminated_if_its_dependency_fails_while_it_is_being_routed() {
    on_two_queues(|machine, [queue, _]| {
        machine.inject(|faults| faults.stopped_ring = Some(0));
        machine.pause();
        let lost = queue.enqueue(NOW, Scripted::plain()).unwrap();
        let (awaited, resumed) = (lost.clone(), machine.clone());
        let work = Scripted::at(Call::Route, move || {
            assert_eq!(awaited.wait(), Err(Failure::Device));
            resumed.resume();
        });
        machine.take_records();
        assert_eq!(queue.enqueue(after(&lost), work).unwrap().wait(), Err(Failure::Dependency));
        assert_eq!(
            machine.take_records().iter().filter(|record| record.fences.release > Scope::None).count(),
            0
        );
    });
}

#[test]
fn after_a_fault_finish_still_waits_for_the_host_work_of_earlier_commands() {
    on_two_queues(|machine, [queue, _]| {
        let release = block_in(Call::Finish, &queue);
        machine.inject(|faults| faults.stopped_ring = Some(0));
        let lost = queue.enqueue(NOW, Scripted::plain()).unwrap();
        let finished = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| lost.wait());
            eventually(|| lost.poll() == Status::Failed(Failure::Device));
            scope.spawn(|| {
                assert!(queue.finish().is_err());
                finished.store(true, Ordering::SeqCst);
            });
            thread::sleep(Duration::from_millis(20));
            let early = finished.load(Ordering::SeqCst);
            drop(release);
            assert!(!early, "the queue finished before its first command");
        });
    });
}

#[test]
fn work_that_blocks_on_the_host_holds_up_no_other_queue() {
    for call in [Call::Submit, Call::Finish, Call::Drop] {
        on_two_queues(move |_, [slow, other]| {
            let release = block_in(call, &slow);
            other.enqueue(NOW, Scripted::plain()).unwrap().wait().unwrap();
            drop(release);
            slow.finish().unwrap();
        });
    }
}
