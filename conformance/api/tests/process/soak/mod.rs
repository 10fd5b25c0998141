//! Mixed, checked work on many threads, which must leave the process no larger than it found it.
//!
//! It runs in rounds. Between them nothing is in flight, and the process is measured.

mod gauge;
mod work;

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::gauge::{Sample, growth};
use self::work::{Bench, TASKS, Totals, Worker};
use crate::support::*;

const THREADS: u64 = 16;
const LEAST_ROUNDS: u64 = 9;
/// A run that is still growing gets more rounds. Pools stop when they are full, and a leak does not.
const SPARE_ROUNDS: u64 = 18;
/// The seconds in a round of a long run.
const ROUND: u64 = 20;

#[test]
fn mixed_work_on_many_threads_is_right_and_leaves_nothing_behind() {
    let (seconds, cache) = (number("OCHRE_TEST_SOAK").unwrap_or(3), tempfile::tempdir().unwrap());
    let patience = (3 * seconds + number("OCHRE_TEST_TIMEOUT").unwrap_or(300)).to_string();
    let variables = [
        ("OCHRE_TEST_TIMEOUT", &*patience),
        ("OCHRE_CACHE_DIR", cache.path().to_str().unwrap()),
        // Otherwise each of the C library's arenas comes to keep megabytes of free pages.
        ("MALLOC_TRIM_THRESHOLD_", "131072"),
        // Otherwise the test harness writes to the diverted output after a minute.
        ("RUST_TEST_THREADS", "1"),
    ];
    let printed = in_new_process(&variables, || {
        let (rounds, mut printed) = (LEAST_ROUNDS.max(seconds / ROUND), divert_stdout());
        // One context and queue last for the whole run, and all threads share them.
        let (lasting, totals) = (Bench::new(&[device()]), Totals::default());
        let mut samples = Vec::new();
        for round in 0..rounds + SPARE_ROUNDS {
            if round >= rounds && growth(&samples).is_none() {
                break;
            }
            let end = Instant::now() + Duration::from_secs_f64(seconds as f64 / rounds as f64);
            thread::scope(|scope| {
                let (lasting, totals) = (&lasting, &totals);
                let spawn =
                    |index| scope.spawn(move || work_until(end, round * THREADS + index, lasting, totals));
                // Unlike the end of the scope, a join waits until the thread is gone.
                for thread in Vec::from_iter((0..THREADS).map(spawn)) {
                    thread.join().unwrap();
                }
            });
            assert_eq!(sum_of_lines(&mut printed), totals.printed.swap(0, Ordering::Relaxed), "printf");
            let sample = Sample::take();
            eprintln!("round {round}: {} tasks, {sample}", totals.tasks.load(Ordering::Relaxed));
            samples.push(sample);
        }
        assert_eq!(growth(&samples), None, "this measure keeps growing");
    });
    print!("{}", printed.err);
}

/// However short the round, its threads together do each kind of task.
fn work_until(end: Instant, seed: u64, lasting: &Bench, totals: &Totals) {
    static TURN: AtomicU64 = AtomicU64::new(0);
    let mut random = Rng::with_seed(seed);
    loop {
        let own = random.bool().then(|| Bench::new(&if random.bool() { devices() } else { vec![device()] }));
        let mut worker = Worker::new(own.as_ref().unwrap_or(lasting), random.fork(), totals);
        for _ in 0..random.u32(1..20) {
            TASKS[TURN.fetch_add(1, Ordering::Relaxed) as usize % TASKS.len()](&mut worker);
            totals.tasks.fetch_add(1, Ordering::Relaxed);
            if Instant::now() >= end {
                return;
            }
        }
    }
}

/// Sends what kernels print to a file.
fn divert_stdout() -> File {
    let file = tempfile::tempfile().unwrap();
    assert_eq!(call!(libc::dup2(file.as_raw_fd(), libc::STDOUT_FILENO)), libc::STDOUT_FILENO);
    file
}

/// Adds up the numbers in the file, and empties it.
fn sum_of_lines(file: &mut File) -> u64 {
    let mut text = String::new();
    file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
    file.set_len(0).and_then(|()| file.rewind()).unwrap();
    text.lines().map(|line| line.parse::<u64>().expect(line)).sum()
}
