//! The signal and the sharing of a task, under `loom`.

use std::time::Duration;

use ochre_agent::Signal;
use ochre_test_support::interleavings::atomic::{AtomicUsize, Ordering};
use ochre_test_support::interleavings::{Arc, Plain, model, thread};

use crate::job::Job;
use crate::signal::HostSignal;

/// Waits as the core does. A sleep that nobody ends is a deadlock, since `loom` has no timeouts.
fn wait(signal: &HostSignal) {
    while signal.value() != 0 {
        signal.sleep(Duration::MAX);
    }
}

#[test]
fn a_signal_wakes_its_sleeper_and_publishes_the_work_before_it() {
    model(|| {
        let shared = Arc::new((HostSignal::new(true), Plain::default()));
        let device = shared.clone();
        thread::spawn(move || (device.1.add(7), device.0.time(1..2), device.0.lower()));
        wait(&shared.0);
        assert_eq!((shared.1.add(0), shared.0.span()), (7, Some(1..2)));
    });
}

#[test]
fn a_watcher_is_called_once_however_it_races_with_the_signal_and_a_sleeper() {
    model(|| {
        let (signal, calls) = (std::sync::Arc::new(HostSignal::new(false)), Arc::new(AtomicUsize::new(0)));
        let (lowered, slept_on, counted) = (signal.clone(), signal.clone(), calls.clone());
        let others = [thread::spawn(move || lowered.lower()), thread::spawn(move || wait(&slept_on))];
        signal.watch(std::sync::Arc::new(move || _ = counted.fetch_add(1, Ordering::Relaxed)));
        for other in others {
            other.join().unwrap();
        }
        assert_eq!(calls.load(Ordering::Relaxed), 1);
    });
}

#[test]
fn a_rings_shared_task_runs_each_unit_once_and_ends_after_the_last() {
    model(|| {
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
