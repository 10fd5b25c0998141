//! Waiting for an event. The waiting thread finds the command that holds it up, and works on that.

use std::sync::Arc;
use std::time::Duration;

use ochre_os::spin;

use super::event::Blocker;
use super::{Event, execute};
use crate::threads::Sleeper;

/// How long a waiter spins for another thread before it sleeps.
const SPIN: Duration = Duration::from_micros(200);

/// Returns once `is_reached` is true of `goal`.
#[inline]
pub(super) fn until(goal: &Arc<Event>, is_reached: fn(&Event) -> bool) {
    // Most often the goal is running on its device, which can be seen without its lock.
    if let Some((device, placement)) = goal.submission()
        && !placement.position.is_parked()
        && !is_reached(goal)
    {
        device.wait_for_submission(&placement.position);
    }
    if !is_reached(goal) {
        work_on_obstacles(goal, is_reached, false);
    }
}

/// Returns once `goal` has ended, or is found to wait for a gate.
pub(super) fn until_ended_or_gated(goal: &Arc<Event>) {
    work_on_obstacles(goal, Event::has_ended, true);
}

fn work_on_obstacles(goal: &Arc<Event>, is_reached: fn(&Event) -> bool, stops_at_gate: bool) {
    // The goal waits for the first of these, that one for the second, and so on. They are kept so
    // that a long chain is followed only once.
    let mut chain: Vec<Arc<Event>> = Vec::new();
    while !is_reached(goal) {
        let (waiter, current) = match &chain[..] {
            [] => (None, goal),
            [current] => (Some(goal), current),
            [.., waiter, current] => (Some(waiter), current),
        };
        if waiter.is_some_and(|waiter| current.is_done() || !waiter.waits_for(current)) {
            chain.pop();
            continue;
        }
        let mut blocker = current.blocker();
        if !matches!(blocker, Blocker::Device(..)) {
            execute::advance_with_full_effort(current);
            blocker = current.blocker();
        }
        match blocker {
            Blocker::None => {}
            Blocker::Dependency(dependency) => chain.push(dependency),
            Blocker::Room(device, queue) => device.wait_for_room(&queue),
            Blocker::Device(device, position) => {
                if !device.wait_for_submission(position) {
                    // Another thread has taken the submission, and has yet to come to this command.
                    let is_pending =
                        |blocker: Blocker<'_>| matches!(blocker, Blocker::Device(..) | Blocker::OtherThread);
                    sleep_while(current, is_pending, goal, is_reached);
                }
            }
            Blocker::OtherThread if stops_at_gate && current.is_gate_or_parked() => return,
            Blocker::OtherThread => {
                sleep_while(current, |blocker| matches!(blocker, Blocker::OtherThread), goal, is_reached);
            }
        }
    }
}

/// Sleeps until `current` changes, unless its blocker is no longer one that `is_pending`. A change of
/// the goal ends the sleep too, since the goal can fail while `current` stays as it is.
fn sleep_while(
    current: &Event,
    is_pending: fn(Blocker<'_>) -> bool,
    goal: &Event,
    is_reached: fn(&Event) -> bool,
) {
    let sleeper = Arc::new(Sleeper::default());
    current.add_sleeper(&sleeper);
    goal.add_sleeper(&sleeper);
    if is_pending(current.blocker()) && !spin(SPIN, || sleeper.is_woken() || is_reached(goal)) {
        sleeper.sleep(None);
    }
    current.remove_sleeper(&sleeper);
    goal.remove_sleeper(&sleeper);
}
