//! gfx11's pairs of vector instructions, of which both read their sources before either writes.

use std::mem;

use super::Action;
use super::text::Text;

pub fn bind(first: &str, second: &str, generation: u32) -> Option<Action> {
    let target = Text::parse(first, generation).vector_register()?;
    let (first, second) = (single(first, generation)?, single(second, generation)?);
    Some(Box::new(move |wave, spaces| {
        let before = *wave.vector(target);
        first(wave, spaces)?;
        let result = mem::replace(wave.vector_mut(target), before);
        second(wave, spaces)?;
        *wave.vector_mut(target) = result;
        Ok(())
    }))
}

fn single(half: &str, generation: u32) -> Option<Action> {
    let operation = half.strip_prefix("v_dual_")?;
    let mask = if operation.starts_with("cndmask") { ", vcc_lo" } else { "" };
    super::bind(&format!("v_{operation}{mask}"), generation)
}
