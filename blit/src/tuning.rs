//! The settings that force a path or move a threshold.

use ochre_agent::{Costs, os};

type Field = fn(&mut Costs) -> &mut usize;

const THRESHOLDS: [(&str, Field); 10] = [
    ("OCHRE_INLINE_UP_TO", |costs| &mut costs.inline_up_to),
    ("OCHRE_BLIT_UP_TO", |costs| &mut costs.blit_up_to),
    ("OCHRE_LOCAL_BLIT_UP_TO", |costs| &mut costs.local_blit_up_to),
    ("OCHRE_PEER_BLIT_UP_TO", |costs| &mut costs.peer_blit_up_to),
    ("OCHRE_PIN_ABOVE", |costs| &mut costs.pin_above),
    ("OCHRE_PIN_PIECE", |costs| &mut costs.pin_piece),
    ("OCHRE_PIN_BUDGET", |costs| &mut costs.pin_budget),
    ("OCHRE_STAGING_CHUNK", |costs| &mut costs.chunk),
    ("OCHRE_STAGING_CHUNKS", |costs| &mut costs.chunks),
    ("OCHRE_STAGING_THREADS", |costs| &mut costs.staging_threads),
];

/// The paths that transfers take wherever they can, whatever the costs say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Forced {
    /// A host thread copies.
    pub plain: bool,
    /// A blit kernel copies.
    pub blit: bool,
    /// A copy engine copies.
    pub engine: bool,
    /// The application's memory is staged.
    pub staged: bool,
    /// The application's memory is pinned.
    pub pinned: bool,
}

/// Departures from the agents' own costs.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// From `OCHRE_TRANSFER_PATH`.
    pub forced: Forced,
    thresholds: [Option<usize>; THRESHOLDS.len()],
}

impl Tuning {
    /// Reads the settings by name. One that makes no sense is logged and left out.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let thresholds = THRESHOLDS.map(|(name, _)| {
            let text = lookup(name)?;
            let size = parse_size(text.trim());
            if size.is_none() {
                tracing::warn!("{name} is ignored: {text:?} is not a number such as 4096, 64K, 2M or 1G");
            }
            size
        });
        let mut forced = Forced::default();
        for word in lookup("OCHRE_TRANSFER_PATH").unwrap_or_default().to_lowercase().split(',') {
            match word.trim() {
                "plain" => forced.plain = true,
                "blit" => forced.blit = true,
                "engine" => forced.engine = true,
                "staged" => forced.staged = true,
                "pinned" => forced.pinned = true,
                "" => {}
                other => tracing::warn!(
                    "OCHRE_TRANSFER_PATH: {other:?} is not plain, blit, engine, staged or pinned, and is ignored"
                ),
            }
        }
        Self { forced, thresholds }
    }

    /// An agent's costs with these settings, made consistent.
    pub(crate) fn apply(&self, mut costs: Costs) -> Costs {
        for ((_, field), value) in THRESHOLDS.iter().zip(self.thresholds) {
            value.inspect(|&value| *field(&mut costs) = value);
        }
        let pages = |bytes: usize| bytes.clamp(1, 1 << 40).next_multiple_of(os::PAGE);
        Costs {
            pin_piece: pages(costs.pin_piece),
            chunk: pages(costs.chunk),
            chunks: costs.chunks.max(1),
            staging_threads: costs.staging_threads.clamp(1, 16).min(os::cores()),
            ..costs
        }
    }
}

fn parse_size(text: &str) -> Option<usize> {
    let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let shift = match text[digits..].trim_start().to_lowercase().as_str() {
        "" => 0,
        "k" | "kib" => 10,
        "m" | "mib" => 20,
        "g" | "gib" => 30,
        _ => return None,
    };
    text[..digits].parse::<usize>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn good_settings_apply_and_bad_ones_do_not() {
        let tuning = Tuning::from_lookup(|name| {
            let value = match name {
                "OCHRE_TRANSFER_PATH" => "Pinned, blit,warp",
                "OCHRE_BLIT_UP_TO" => " 2M",
                "OCHRE_PIN_ABOVE" => "-1",
                "OCHRE_STAGING_CHUNK" | "OCHRE_STAGING_THREADS" => "0",
                _ => return None,
            };
            Some(value.into())
        });
        assert_eq!(tuning.forced, Forced { pinned: true, blit: true, ..Forced::default() });
        assert_eq!(
            tuning.apply(Costs::HIP),
            Costs { blit_up_to: 2 << 20, chunk: os::PAGE, staging_threads: 1, ..Costs::HIP }
        );
    }
}
