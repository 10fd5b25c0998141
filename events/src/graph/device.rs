//! A device as the graph sees it: it turns retired and abandoned submissions into steps of commands.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use ochre_agent::{Agent, Error, ErrorKind};
use ochre_os::{Mutex, MutexGuard, rank};

use super::decide::Effort;
use super::{Event, Hardware, HwQueue, Position, Scheduler, Worklist, execute};
use crate::device::{Abandoned, Contention, Retired};
use crate::threads::{Attention, Polled};

/// How long the end of the process waits for work in flight.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// An agent, and the commands in flight on it.
pub struct Device {
    hardware: Hardware,
    scheduler: Arc<Scheduler>,
    /// The last kernel that was submitted while a tool wanted kernels to run one at a time.
    last_kernel: Mutex<Weak<Event>, rank::SerialKernels>,
}

impl Device {
    /// Wraps an agent. Rings come with the first command.
    pub fn new(agent: Arc<dyn Agent>, scheduler: &Arc<Scheduler>) -> Arc<Self> {
        let completion = scheduler.threads().completion();
        let device = Arc::new(Self {
            hardware: Hardware::new(agent, completion),
            scheduler: scheduler.clone(),
            last_kernel: Mutex::default(),
        });
        completion.add(Arc::downgrade(&device) as Weak<dyn Polled>);
        device
    }

    /// The agent.
    pub fn agent(&self) -> &Arc<dyn Agent> {
        self.hardware.agent()
    }

    /// The threads that serve it.
    pub fn scheduler(&self) -> &Arc<Scheduler> {
        &self.scheduler
    }

    /// Whether a fault has ever made the device abandon commands. What those keep is never given back.
    pub fn has_abandoned_work(&self) -> bool {
        self.hardware.faults() > 0
    }

    /// Gives the work that runs, here or on a helper, a moment to end before the process does.
    pub fn drain(&self) {
        let start = Instant::now();
        // A command is in neither place while a thread passes it from the device to a helper, so the
        // device must look idle twice in a row.
        let mut idle_looks = 0;
        while idle_looks < 2 && start.elapsed() < LAST_WAIT {
            for queue in self.hardware.busy_queues() {
                self.retire(&queue, Contention::Skip);
            }
            let is_busy = self.hardware.flush_all() || !self.scheduler.threads().helpers_are_idle();
            idle_looks = if is_busy { 0 } else { idle_looks + 1 };
            thread::sleep(Duration::from_micros(100));
        }
    }

    /// Prepares for the end of the process: drains, fails the rest, and leaves the driver alone from
    /// then on (R22, R23).
    pub fn shut_down(&self) {
        self.drain();
        self.terminate(self.hardware.close(mark_failed));
        self.agent().shut_down();
    }

    pub(super) fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub(super) fn lock_last_kernel(&self) -> MutexGuard<'_, Weak<Event>, rank::SerialKernels> {
        self.last_kernel.lock()
    }

    /// Retires what has completed on a hardware queue, and advances the commands that this lets go.
    /// Says whether anything had completed.
    pub(super) fn retire(&self, queue: &Arc<HwQueue>, contention: Contention) -> bool {
        let mut retired = Retired::new();
        self.hardware.retire(queue, contention, &mut retired);
        let any = !retired.is_empty();
        if !any && !retired.packet_failed {
            return false;
        }
        let mut next = Worklist::new();
        for (event, ran) in retired.drain_owners() {
            execute::retire(&event, ran, &mut next);
        }
        execute::advance_all(next, Effort::Brief);
        if retired.packet_failed {
            let error = Error::new(ErrorKind::Lost, "the device reported a failed packet");
            self.terminate(self.hardware.lose(error, mark_failed));
        }
        for queue in &retired.queues_with_room {
            advance_waiting_for_room(queue);
        }
        any
    }

    /// Looks after a submitted command whose status the application asks for.
    pub(super) fn poll_submission(&self, position: &Position) {
        self.hardware.ensure_progress(position);
        self.retire(position.queue(), Contention::Skip);
    }

    /// Waits for a submission, and retires it. Returns false if another thread has taken it.
    pub(super) fn wait_for_submission(&self, position: &Position) -> bool {
        let found = self.hardware.wait(position, || self.check_faults());
        if found {
            self.retire(position.queue(), Contention::Wait);
        }
        found
    }

    /// Waits until a full hardware queue has room, and advances the commands that were waiting for that.
    pub(super) fn wait_for_room(&self, queue: &Arc<HwQueue>) {
        self.hardware.wait_for_room(queue, || self.check_faults());
        self.retire(queue, Contention::Wait);
    }

    /// Terminates the commands of a ring or a device that has stopped.
    fn check_faults(&self) {
        if let Some(abandoned) = self.hardware.check_faults(mark_failed) {
            self.terminate(abandoned);
        }
    }

    fn terminate(&self, Abandoned { owners, error, may_still_run }: Abandoned<Arc<Event>>) {
        let mut next = Worklist::new();
        for event in &owners {
            self.scheduler.failures().spread(event, &mut next);
        }
        for event in &owners {
            execute::abandon(event, error.clone(), may_still_run, &mut next);
        }
        execute::advance_all(next, Effort::Submit);
        for queue in self.hardware.queues() {
            advance_waiting_for_room(&queue);
        }
    }
}

impl Polled for Device {
    fn poll(&self, tick: bool) -> (Attention, bool) {
        let queues = self.hardware.busy_queues();
        let mut retired = false;
        for queue in &queues {
            retired |= self.retire(queue, Contention::Skip);
        }
        let (attention, has_older_work) = self.hardware.tend(&queues, tick);
        if has_older_work && !retired {
            self.check_faults();
        }
        (attention, retired)
    }
}

fn mark_failed(event: &Arc<Event>) {
    event.mark_device_failure();
}

/// Advances the commands that found a hardware queue full, oldest first, for as long as they fit.
fn advance_waiting_for_room(queue: &HwQueue) {
    while let Some(event) = queue.pop_waiting_for_room() {
        execute::advance_all(Worklist::from([event]), Effort::Brief);
    }
}
