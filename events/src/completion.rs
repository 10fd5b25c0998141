//! The completion thread: it retires the commands that nobody waits for (R17).

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use ochre_agent::os;
use ochre_sync::{Mutex, spin};

use crate::bell::{self, Bell};
use crate::doze::Doze;
use crate::{Device, contain};

/// How often the thread looks at devices with work in flight.
const TICK: Duration = Duration::from_millis(1);
/// How long it keeps ticking after the last command, so that busy programs never pay to wake it.
const LINGER: Duration = Duration::from_millis(50);
/// How long it polls without sleeping for a command that something waits on.
const SPIN: Duration = Duration::from_micros(100);

/// What a device needs from the thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Attention {
    None,
    /// Work is in flight, or was since the last tick.
    Tick,
    /// Something waits on a signal that cannot interrupt.
    Poll,
}

#[derive(Default)]
pub(crate) struct Completion {
    devices: Mutex<Vec<Weak<Device>>>,
    started: Mutex<bool>,
    doze: Doze,
    closed: AtomicBool,
    bell: Bell,
}

impl Completion {
    pub fn add(&self, device: &Arc<Device>) {
        let mut devices = self.devices.lock();
        devices.retain(|known| known.strong_count() > 0);
        devices.push(Arc::downgrade(device));
    }

    /// Makes sure that the thread will see what the caller has just done under a device's lock.
    pub fn keep_ticking(self: &Arc<Self>) {
        if self.doze.must_be_woken() {
            self.wake();
        }
    }

    /// Makes sure that there is a thread.
    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        let mut started = self.started.lock();
        if !*started {
            let this = self.clone();
            os::spawn("ochre-complete", move || this.serve())?;
            *started = true;
        }
        Ok(())
    }

    /// Makes the thread look at the devices now.
    pub fn wake(self: &Arc<Self>) {
        _ = self.start().inspect_err(|error| tracing::warn!("no completion thread: {error}"));
        self.bell.ring();
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::Release);
        self.bell.ring();
    }

    fn serve(&self) {
        self.doze.rouse();
        let (mut ticked, mut active, mut progressed) = (Instant::now(), Instant::now(), Instant::now());
        while !self.closed.load(Ordering::Acquire) {
            let now = Instant::now();
            let tick = now - ticked >= TICK;
            if tick {
                ticked = now;
            }
            let (attention, retired) = self.attend(tick);
            if attention != Attention::None {
                active = now;
            }
            if retired {
                progressed = now;
            }
            let rung = match attention {
                Attention::Poll if now - progressed < SPIN => {
                    spin(Duration::from_micros(1), || false);
                    false
                }
                Attention::Poll => self.bell.sleep(Some(bell::poll_interval(now - progressed))),
                _ if now - active < LINGER => self.bell.sleep(Some(TICK)),
                _ => self.doze(),
            };
            if rung {
                (active, progressed) = (Instant::now(), Instant::now());
            }
        }
    }

    /// Sleeps until woken, unless a last look finds work.
    fn doze(&self) -> bool {
        if self.doze.begin(|| self.attend(true).0 == Attention::None) {
            self.bell.sleep(None);
        }
        self.doze.rouse();
        true
    }

    /// Serves every device once. Returns what they need next, and whether a command retired.
    fn attend(&self, tick: bool) -> (Attention, bool) {
        let devices: Vec<_> = self.devices.lock().iter().filter_map(Weak::upgrade).collect();
        let served = devices.iter().filter_map(|device| contain(|| device.attend(tick)));
        served.fold((Attention::None, false), |all, one| (all.0.max(one.0), all.1 || one.1))
    }
}
