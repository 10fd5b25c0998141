//! The completion thread: it retires the commands that nobody waits for (R17).

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use ochre_os::{self as os, Mutex, contain, spin};

use super::sleep_flag::SleepFlag;
use super::sleeper::{Sleeper, poll_interval};

/// How often the thread looks at devices with work in flight.
const TICK: Duration = Duration::from_millis(1);
/// How long it keeps ticking after the last command, so that busy programs never pay to wake it.
const LINGER: Duration = Duration::from_millis(50);
/// How long it polls without sleeping for a command that something waits on.
const SPIN: Duration = Duration::from_micros(100);

/// How soon a device needs the thread again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Attention {
    /// Not until the thread is woken.
    None,
    /// At the next tick, since work is in flight or was since the last one.
    Tick,
    /// At once, since something waits on a signal that cannot interrupt.
    Poll,
}

/// A device, as the thread sees it.
pub(crate) trait Polled: Send + Sync {
    /// Retires what has completed. At a `tick` it also flushes older work and looks for faults.
    /// Returns how soon to call again, and whether anything retired.
    fn poll(&self, tick: bool) -> (Attention, bool);
}

#[derive(Default)]
pub(crate) struct Completion {
    devices: Mutex<Vec<Weak<dyn Polled>>>,
    started: Mutex<bool>,
    sleep_flag: SleepFlag,
    closed: AtomicBool,
    sleeper: Sleeper,
}

impl Completion {
    pub fn add(&self, device: Weak<dyn Polled>) {
        let mut devices = self.devices.lock();
        devices.retain(|known| known.strong_count() > 0);
        devices.push(device);
    }

    /// Makes sure that the thread will see work that the caller has just added or let start. The
    /// caller did that under a lock which [`Polled::poll`] takes, and has released it.
    pub fn keep_ticking(self: &Arc<Self>) {
        if self.sleep_flag.must_be_woken() {
            self.wake();
        }
    }

    /// Makes the thread look at the devices now.
    pub fn wake(self: &Arc<Self>) {
        if let Err(error) = self.start() {
            tracing::warn!("no completion thread: {error}");
        }
        self.sleeper.wake();
    }

    /// Makes sure that there is a thread.
    pub(super) fn start(self: &Arc<Self>) -> io::Result<()> {
        let mut started = self.started.lock();
        if !*started {
            let this = self.clone();
            os::spawn("ochre-complete", move || this.run())?;
            *started = true;
        }
        Ok(())
    }

    pub(super) fn close(&self) {
        self.closed.store(true, Ordering::Release);
        self.sleeper.wake();
    }

    fn run(&self) {
        self.sleep_flag.set_awake();
        let mut last_tick = Instant::now();
        let mut last_busy = last_tick;
        let mut last_progress = last_tick;
        while !self.closed.load(Ordering::Acquire) {
            let now = Instant::now();
            let tick = now - last_tick >= TICK;
            if tick {
                last_tick = now;
            }
            let (attention, retired) = self.poll_devices(tick);
            if attention != Attention::None {
                last_busy = now;
            }
            if retired {
                last_progress = now;
            }
            let woken = match attention {
                Attention::Poll if now - last_progress < SPIN => {
                    spin(Duration::from_micros(1), || false);
                    false
                }
                Attention::Poll => self.sleeper.sleep(Some(poll_interval(now - last_progress))),
                _ if now - last_busy < LINGER => self.sleeper.sleep(Some(TICK)),
                _ => {
                    self.sleep_until_woken();
                    true
                }
            };
            if woken {
                last_busy = Instant::now();
                last_progress = last_busy;
            }
        }
    }

    /// Returns at once if a last look at the devices finds work.
    fn sleep_until_woken(&self) {
        if self.sleep_flag.may_sleep(|| self.poll_devices(true).0 == Attention::None) {
            self.sleeper.sleep(None);
        }
        self.sleep_flag.set_awake();
    }

    /// Returns the most attention that any device needs, and whether any command retired.
    fn poll_devices(&self, tick: bool) -> (Attention, bool) {
        let devices: Vec<_> = self.devices.lock().iter().filter_map(Weak::upgrade).collect();
        let (mut attention, mut any_retired) = (Attention::None, false);
        for (needed, retired) in devices.iter().filter_map(|device| contain(|| device.poll(tick))) {
            attention = attention.max(needed);
            any_retired |= retired;
        }
        (attention, any_retired)
    }
}
