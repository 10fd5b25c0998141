//! The settings that force a path or move a threshold.

use ochre_agent::Costs;
use ochre_os as os;

bitflags::bitflags! {
    /// The paths that transfers take wherever they can, whatever the costs say.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ForcedPaths: u8 {
        /// A host thread copies.
        const PLAIN = 1;
        /// A blit kernel copies.
        const BLIT = 1 << 1;
        /// A copy engine copies.
        const ENGINE = 1 << 2;
        /// The application's memory is staged.
        const STAGED = 1 << 3;
        /// The application's memory is pinned.
        const PINNED = 1 << 4;
    }
}

/// Settings that replace the agents' own costs.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "each threshold replaces the field of `Costs` with its name")]
pub struct Tuning {
    pub forced: ForcedPaths,
    pub inline_up_to: Option<usize>,
    pub blit_up_to: Option<usize>,
    pub local_blit_up_to: Option<usize>,
    pub peer_blit_up_to: Option<usize>,
    pub pin_above: Option<usize>,
    pub pin_piece: Option<usize>,
    pub pin_budget: Option<usize>,
    pub chunk: Option<usize>,
    pub chunks: Option<usize>,
    pub staging_threads: Option<usize>,
}

impl Tuning {
    /// An agent's costs with these settings, made consistent.
    pub(crate) fn apply(&self, costs: Costs) -> Costs {
        let pages = |bytes: usize| bytes.clamp(1, 1 << 40).next_multiple_of(os::page_size());
        Costs {
            inline_up_to: self.inline_up_to.unwrap_or(costs.inline_up_to),
            blit_up_to: self.blit_up_to.unwrap_or(costs.blit_up_to),
            local_blit_up_to: self.local_blit_up_to.unwrap_or(costs.local_blit_up_to),
            peer_blit_up_to: self.peer_blit_up_to.unwrap_or(costs.peer_blit_up_to),
            pin_above: self.pin_above.unwrap_or(costs.pin_above),
            pin_piece: pages(self.pin_piece.unwrap_or(costs.pin_piece)),
            pin_budget: self.pin_budget.unwrap_or(costs.pin_budget),
            chunk: pages(self.chunk.unwrap_or(costs.chunk)),
            chunks: self.chunks.unwrap_or(costs.chunks).max(1),
            staging_threads: self
                .staging_threads
                .unwrap_or(costs.staging_threads)
                .clamp(1, 16)
                .min(os::cores()),
            ..costs
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_replace_costs_and_are_made_usable() {
        let tuning = Tuning {
            blit_up_to: Some(2 << 20),
            chunk: Some(0),
            staging_threads: Some(0),
            ..Tuning::default()
        };
        assert_eq!(
            tuning.apply(Costs::HIP),
            Costs { blit_up_to: 2 << 20, chunk: os::page_size(), staging_threads: 1, ..Costs::HIP }
        );
    }
}
