//! How soon a kernel that does next to nothing is done.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use crate::cl::Device;
use crate::counter::Counter;
use crate::{Result, measure, time};

const BATCH: usize = 1000;
const THREADS: usize = 8;

pub fn run(device: &Device) -> Result<()> {
    let counter = Counter::new(device)?;
    let launch = |counter: &Counter, count| counter.launch_many(count).and_then(|()| device.finish());
    launch(&counter, 1)?;
    measure("build and launch", 7, || time(|| launch(&Counter::new(device)?, 1)))?;
    measure("launch and finish", 2001, || time(|| launch(&counter, 1)))?;
    measure("launch in a batch", 21, || Ok(time(|| launch(&counter, BATCH))? / BATCH as f64))?;
    measure("user event set, to finish", 501, || {
        let gate = device.gate()?;
        counter.launch(Some(&gate))?;
        device.flush()?;
        time(|| gate.open().and_then(|()| device.finish()))
    })?;
    counter.check()?;
    from_several_threads(device)
}

/// Each thread has its own queue, kernel and buffer in the one context, so only the runtime makes them contend.
fn from_several_threads(device: &Device) -> Result<()> {
    let queues = (0..THREADS).map(|_| device.with_new_queue()).collect::<Result<Vec<_>>>()?;
    let mut counters = queues.iter().map(Counter::new).collect::<Result<Vec<_>>>()?;
    measure(&format!("launch in a batch, {THREADS} threads and queues"), 21, || {
        Ok(time_batches(&queues, &mut counters)? / (THREADS * BATCH) as f64)
    })?;
    counters.iter().try_for_each(Counter::check)
}

/// Launches and finishes one batch on each queue, each from its own thread. Returns the microseconds from the
/// first thread's start to the last one's end, which leaves out the cost of making the threads.
fn time_batches(queues: &[Device], counters: &mut [Counter<'_>]) -> Result<f64> {
    let ready = &Barrier::new(queues.len());
    let spans = thread::scope(|scope| {
        let mut threads = Vec::new();
        for (queue, counter) in queues.iter().zip(counters) {
            threads.push(scope.spawn(move || -> Result<_> {
                ready.wait();
                let start = Instant::now();
                counter.launch_many(BATCH)?;
                queue.finish()?;
                Ok(start..Instant::now())
            }));
        }
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a thread panicked"))
            .collect::<Result<Vec<_>>>()
    })?;
    let start = spans.iter().map(|span| span.start).min().ok_or("there is no queue")?;
    let end = spans.iter().map(|span| span.end).fold(start, Instant::max);
    Ok((end - start).as_secs_f64() * 1e6)
}
