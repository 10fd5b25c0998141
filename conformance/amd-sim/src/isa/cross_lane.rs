//! Instructions that move values between lanes, or count lanes.

use std::array;

use super::integer::ones;
use super::text::Text;
use super::wave::LANES;
use super::{Action, compute};

/// Whether the action works on all of a wave's lanes at once.
pub fn spans_the_wave(line: &str) -> bool {
    ["v_readfirstlane", "v_readlane", "v_writelane", "ds_bpermute"].iter().any(|name| line.starts_with(name))
}

pub fn bind(name: &str, t: &mut Text<'_>) -> Option<Action> {
    match name {
        "v_readfirstlane_b32" => {
            let (to, from) = (t.scalar_target()?, t.vector_register()?);
            compute(move |wave| to.write(wave, wave.lane(from, wave.all_active().next().unwrap_or(0))))
        }
        "v_readlane_b32" => {
            let (to, from, lane) = (t.scalar_target()?, t.vector_register()?, t.source::<u32>()?);
            compute(move |wave| to.write(wave, wave.lane(from, lane.scalar(wave) as usize % wave.lanes)))
        }
        "v_writelane_b32" => {
            let (to, from, lane) = (t.vector_register()?, t.source()?, t.source::<u32>()?);
            compute(move |wave| wave.set_lane(to, lane.scalar(wave) as usize % wave.lanes, from.scalar(wave)))
        }
        "v_mbcnt_lo_u32_b32" => count_below(t, 0),
        "v_mbcnt_hi_u32_b32" => count_below(t, 1),
        "ds_bpermute_b32" => gather(t),
        _ => None,
    }
}

/// Adds the bits below each lane's own, of a mask for the lanes of this half.
fn count_below(text: &mut Text<'_>, half: usize) -> Option<Action> {
    let (target, mask, sum) = (text.target::<u32>()?, text.source::<u32>()?, text.source::<u32>()?);
    compute(move |wave| {
        let (mask, sum) = (mask.row(wave), sum.row(wave));
        let below = |lane: usize| match (wave.half * LANES + lane).checked_sub(half * LANES) {
            None => 0,
            Some(lanes @ ..LANES) => ones(lanes as u32, 0),
            Some(_) => u32::MAX,
        };
        let mut row = array::from_fn(|lane| sum[lane].wrapping_add((mask[lane] & below(lane)).count_ones()));
        target.write(wave, &mut row);
    })
}

/// Each lane reads another lane's register. It uses the LDS hardware, but no memory.
fn gather(text: &mut Text<'_>) -> Option<Action> {
    let (to, addresses, from) = (text.vector_register()?, text.vector_register()?, text.vector_register()?);
    let constant = text.number("offset")? as u32;
    compute(move |wave| {
        let mut offered = [0; 2 * LANES];
        for lane in wave.all_active() {
            offered[lane] = wave.lane(from, lane);
        }
        for lane in wave.all_active() {
            let source = wave.lane(addresses, lane).wrapping_add(constant) as usize / 4 % wave.lanes;
            wave.set_lane(to, lane, offered[source]);
        }
    })
}
