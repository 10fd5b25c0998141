//! Deciding whether a launch is part of a burst. It is pure: the caller gives the time.
//!
//! A launch costs the driver over 3 µs, and a node of an instantiated graph that is given new
//! parameters costs under 1. So launches that come faster than the driver takes them go in batches.

/// A launch continues a burst if it comes less than this many nanoseconds after the last one returned.
const MAX_GAP: u64 = 3000;
/// This many launches at the start of a burst are sent at once, so that the device has work.
const UNBATCHED: u32 = 4;

/// The recent history of one stream.
#[derive(Clone, Copy, Default)]
pub(crate) struct Burst {
    /// When the last submission returned, if it was a launch.
    last_return: Option<u64>,
    /// How many launches of this burst came before the latest.
    earlier: u32,
}

impl Burst {
    /// The history once a launch has arrived at the time `now`.
    pub fn launch_arrived(self, now: u64) -> Self {
        let continues = self.last_return.is_some_and(|last| now.saturating_sub(last) < MAX_GAP);
        Self { earlier: if continues { self.earlier.saturating_add(1) } else { 0 }, ..self }
    }

    /// Whether the launch that has just arrived should wait for a batch.
    pub fn should_batch(self) -> bool {
        self.earlier >= UNBATCHED
    }

    /// The history once that launch's submission has returned. The gap counts from here, so the time
    /// that the driver took does not end a burst.
    pub fn launch_returned(self, now: u64) -> Self {
        Self { last_return: Some(now), ..self }
    }

    /// The history after any other packet, which ends a burst.
    pub fn ended() -> Self {
        Self::default()
    }
}

#[cfg(test)]
mod tests {
    use super::Burst;

    /// Marks with `b` each launch that is batched. Each comes a gap after the one before it has
    /// returned, and takes 5 µs. A gap of `None` is another kind of packet.
    fn batched(gaps: &[Option<u64>]) -> String {
        let (mut burst, mut now, mut marks) = (Burst::default(), 0, String::new());
        for gap in gaps {
            let Some(gap) = gap else {
                burst = Burst::ended();
                marks.push('|');
                continue;
            };
            burst = burst.launch_arrived(now + gap);
            marks.push(if burst.should_batch() { 'b' } else { '.' });
            now += gap + 5000;
            burst = burst.launch_returned(now);
        }
        marks
    }

    #[test]
    fn the_fifth_launch_in_quick_succession_is_the_first_to_be_batched() {
        assert_eq!(batched(&[Some(0); 7]), "....bbb");
        assert_eq!(batched(&[Some(2999); 7]), "....bbb");
        assert_eq!(batched(&[Some(3000); 7]), ".......");
    }

    #[test]
    fn a_pause_or_another_packet_starts_the_count_again() {
        let quick = [Some(100); 5];
        assert_eq!(batched(&[&quick[..], &[Some(3000)], &quick].concat()), "....b....bb");
        assert_eq!(batched(&[&quick[..], &[None], &quick].concat()), "....b|....b");
    }
}
