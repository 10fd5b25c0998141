//! What Ochre takes from a process that asks little of it.

use std::time::Duration;
use std::{fs, thread};

use super::compute;
use super::system::resident_kib;
use crate::support::*;

/// One file of each thread.
fn of_threads(name: &str) -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    tasks.filter_map(|task| fs::read_to_string(task.unwrap().path().join(name)).ok()).collect()
}

#[test]
fn listing_the_platform_starts_no_thread_and_no_process() {
    in_new_process(&[], || {
        let before = of_threads("comm");
        let mut name = [0u8; 64];
        ok!(clGetPlatformInfo(
            platform(),
            CL_PLATFORM_NAME,
            name.len(),
            name.as_mut_ptr().cast(),
            null_mut()
        ));
        assert_eq!(of_threads("comm"), before);
        assert_eq!(call!(libc::waitpid(-1, null_mut(), libc::WNOHANG | libc::__WALL)), -1);
    });
}

#[test]
fn a_context_and_a_queue_on_the_cpu_take_under_10_mib() {
    in_new_process(ON_THE_CPU, || {
        let before = resident_kib();
        let _rig = Rig::new();
        let added = resident_kib() - before;
        assert!(added < 10 << 10, "they took {added} KiB");
    });
}

/// The test counts wakes, so a slow machine only makes it look again.
#[test]
fn the_threads_of_an_idle_process_stay_asleep() {
    in_new_process(&[], || {
        let rig = Rig::new();
        compute(&rig);
        rig.read::<u8>(&rig.buffer(&noise(4 << 20, 1)));
        let activity = || {
            let own = of_threads("status").into_iter().filter(|status| status.starts_with("Name:\tochre-"));
            let own = own.filter(|status| !status.starts_with("Name:\tochre-api"));
            let lines = |status: String| {
                Vec::from_iter(
                    status
                        .lines()
                        .filter(|line| line.contains("ctxt_switches") || line.starts_with("State:"))
                        .map(String::from),
                )
            };
            own.flat_map(lines).collect::<Vec<_>>()
        };
        let is_still = |_| {
            let before = activity();
            thread::sleep(Duration::from_millis(200));
            !before.is_empty() && activity() == before && !before.iter().any(|line| line.contains("running"))
        };
        assert!((0..20).any(is_still), "{:?}", activity());
    });
}
