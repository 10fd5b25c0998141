//! The lock-free code under `loom`, which tries every interleaving and every reordering that the
//! memory model allows. The product's own source files are compiled here against its primitives.

#[path = "../../../../sync/src/door.rs"]
mod door;
#[path = "../../../../agents/host/src/job.rs"]
mod job;
#[path = "../../../../agents/host/src/signal.rs"]
mod signal;
#[path = "../../../../events/src/threads/sleep_flag.rs"]
mod sleep_flag;
mod sync;

use std::time::Duration;

use loom::cell::UnsafeCell;
use loom::sync::{Arc, atomic};
use loom::thread;
use ochre_agent::Signal;

use crate::atomic::{AtomicUsize, Ordering};
use crate::door::Door;
use crate::job::Job;
use crate::signal::HostSignal;
use crate::sleep_flag::SleepFlag;
use crate::sync::Mutex;

/// Plain memory. `loom` fails the test if two accesses to it are not ordered.
#[derive(Default)]
struct Plain(UnsafeCell<u32>);

// SAFETY: `loom` runs one thread at a time, and reports what would have been a race.
unsafe impl Sync for Plain {}

impl Plain {
    /// Returns the new value.
    fn add(&self, amount: u32) -> u32 {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { (*value += amount, *value).1 })
    }
}

/// Waits as the core does. A sleep that nobody ends is a deadlock, since `loom` has no timeouts.
fn wait(signal: &HostSignal) {
    while signal.value() != 0 {
        signal.sleep(Duration::MAX);
    }
}

#[test]
fn a_signal_wakes_its_sleeper_and_publishes_the_work_before_it() {
    loom::model(|| {
        let shared = Arc::new((HostSignal::new(true), Plain::default()));
        let device = shared.clone();
        thread::spawn(move || (device.1.add(7), device.0.time(1..2), device.0.lower()));
        wait(&shared.0);
        assert_eq!((shared.1.add(0), shared.0.span()), (7, Some(1..2)));
    });
}

#[test]
fn a_watcher_is_called_once_however_it_races_with_the_signal_and_a_sleeper() {
    loom::model(|| {
        let (signal, calls) = (std::sync::Arc::new(HostSignal::new(false)), Arc::new(AtomicUsize::new(0)));
        let (lowered, slept_on, counted) = (signal.clone(), signal.clone(), calls.clone());
        let others = [thread::spawn(move || lowered.lower()), thread::spawn(move || wait(&slept_on))];
        signal.watch(std::sync::Arc::new(move || _ = counted.fetch_add(1, Ordering::Relaxed)));
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(calls.load(Ordering::Relaxed), 1);
    });
}

#[test]
fn a_rings_shared_task_runs_each_unit_once_and_ends_after_the_last() {
    loom::model(|| {
        let job = Arc::new(Job::new(<[Plain; 3]>::default(), 0..3, 2, u64::MAX));
        let work = |job: &Job<[Plain; 3]>| {
            job.work(|units| units.for_each(|unit| _ = job.task[unit as usize].add(1)))
        };
        let helper = job.clone();
        thread::spawn(move || helper.try_join().then(|| work(&helper)));
        work(&job);
        wait(&job.finished);
        assert_eq!(job.task.each_ref().map(|unit| unit.add(0)), [1; 3]);
    });
}

#[test]
fn a_packet_never_slips_past_a_completion_thread_that_is_falling_asleep() {
    loom::model(|| {
        let shared = Arc::new((SleepFlag::default(), Mutex::new(false)));
        shared.0.set_awake();
        let enqueuer = shared.clone();
        let enqueuer = thread::spawn(move || {
            let (flag, in_flight) = &*enqueuer;
            *in_flight.lock() = true;
            flag.must_be_woken()
        });
        let (flag, in_flight) = &*shared;
        let sleeps = flag.may_sleep(|| !*in_flight.lock());
        assert!(enqueuer.join().unwrap() || !sleeps);
    });
}

#[test]
fn nobody_is_in_the_driver_once_its_door_has_closed() {
    loom::model(|| {
        let shared = Arc::new((Door::default(), Plain::default()));
        let caller = shared.clone();
        let caller = thread::spawn(move || caller.0.enter().map(|_inside| caller.1.add(1)));
        if shared.0.close(Duration::ZERO) {
            shared.1.add(10);
        }
        assert!(shared.0.enter().is_none());
        assert!(matches!(caller.join().unwrap(), None | Some(1)));
    });
}
