//! The instructions with which a kernel fences for itself.

use super::text::Text;
use super::{Action, compute};
use crate::device::cache::Scope;

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    match name {
        "buffer_gl0_inv" | "buffer_gl1_inv" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "s_dcache_inv" => {
            acquire(Scope::Agent)
        }
        "buffer_invl2" => acquire(Scope::System),
        // gfx942 gives the scope in two bits. gfx90a has only the release, which it needs only at system scope.
        "buffer_inv" => {
            acquire(if text.flag("sc0") & text.flag("sc1") { Scope::System } else { Scope::Agent })
        }
        "buffer_wbl2" if text.flag("sc0") != text.flag("sc1") => compute(|_| {}),
        "buffer_wbl2" => Some(Box::new(|_, spaces| {
            spaces.caches.release(Scope::System);
            Ok(())
        })),
        _ => None,
    }
}

fn acquire(scope: Scope) -> Option<Action> {
    Some(Box::new(move |_, spaces| {
        spaces.caches.acquire(scope);
        Ok(())
    }))
}
