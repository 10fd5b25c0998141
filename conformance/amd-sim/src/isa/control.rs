//! Branches, barriers and the wave's modes.

use super::text::{Text, integer};
use super::wave::{EXEC, FLAT_SCRATCH, Status, VCC, Wave};
use super::{Action, compute};
use crate::trap::Trap;

/// Waits and hints. Every access here completes at once.
pub fn has_no_effect(name: &str) -> bool {
    const HINTS: [&str; 8] = [
        "s_nop",
        "v_nop",
        "s_clause",
        "s_delay_alu",
        "s_inst_prefetch",
        "s_set_inst_prefetch_distance",
        "s_setprio",
        "s_sleep",
    ];
    name.starts_with("s_wait") || HINTS.contains(&name)
}

pub fn ends_block(line: &str) -> bool {
    const ENDINGS: [&str; 7] =
        ["s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_barrier", "s_endpgm", "s_trap"];
    ENDINGS.iter().any(|ending| line.starts_with(ending))
}

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    match name {
        "s_endpgm" => compute(|wave| wave.status = Status::Ended),
        "s_barrier" => compute(|wave| wave.status = Status::AtBarrier),
        "s_branch" => branch(text, |_| true),
        "s_cbranch_scc0" => branch(text, |wave| !wave.scc),
        "s_cbranch_scc1" => branch(text, |wave| wave.scc),
        "s_cbranch_vccz" => branch(text, |wave| wave.none_in(VCC)),
        "s_cbranch_vccnz" => branch(text, |wave| !wave.none_in(VCC)),
        "s_cbranch_execz" => branch(text, |wave| wave.none_in(EXEC)),
        "s_cbranch_execnz" => branch(text, |wave| !wave.none_in(EXEC)),
        "s_getpc_b64" => {
            let target = text.scalar_target()?;
            compute(move |wave| target.write(wave, wave.pc))
        }
        "s_setpc_b64" => {
            let to = text.source()?;
            compute(move |wave| wave.pc = to.scalar(wave))
        }
        "s_swappc_b64" => {
            let (link, to) = (text.scalar_target()?, text.source()?);
            compute(move |wave| {
                let to = to.scalar(wave);
                link.write(wave, wave.pc);
                wave.pc = to;
            })
        }
        "s_trap" => {
            let code = integer(text.operand()?)?;
            Some(Box::new(move |_, _| Err(Trap::Instruction(format!("the kernel ran `s_trap {code}`")))))
        }
        "s_denorm_mode" => {
            let flush = integer(text.operand()?)? & 3 == 0;
            compute(move |wave| wave.flush_denormals = flush)
        }
        "s_setreg_b32" | "s_setreg_imm32_b32" => {
            let set: fn(&mut Wave, u32) = match text.operand()? {
                "hwreg(HW_REG_FLAT_SCR_LO)" => |wave, value| wave.scalars[FLAT_SCRATCH] = value,
                "hwreg(HW_REG_FLAT_SCR_HI)" => |wave, value| wave.scalars[FLAT_SCRATCH + 1] = value,
                "hwreg(HW_REG_MODE, 4, 2)" => |wave, value| wave.flush_denormals = value & 3 == 0,
                _ => return None,
            };
            let value = text.source()?;
            compute(move |wave| set(wave, value.scalar(wave)))
        }
        "s_set_gpr_idx_on" => {
            let index = text.source::<u32>()?;
            let (source, target) = match text.operand()? {
                "gpr_idx(SRC0)" => (1, 0),
                "gpr_idx(DST)" => (0, 1),
                _ => return None,
            };
            compute(move |wave| {
                let index = (index.scalar(wave) & 0xff) as usize;
                wave.move_offsets = (source * index, target * index);
            })
        }
        "s_set_gpr_idx_off" => compute(|wave| wave.move_offsets = (0, 0)),
        // The clock that they read counts at 100 MHz.
        "s_memrealtime" | "s_sendmsg_rtn_b64" => {
            let target = text.scalar_target()?;
            if name != "s_memrealtime" && text.operand()? != "sendmsg(MSG_RTN_GET_REALTIME)" {
                return None;
            }
            compute(move |wave| target.write(wave, ochre_os::now() / 10))
        }
        "s_sendmsg" if text.operand()? == "sendmsg(MSG_DEALLOC_VGPRS)" => compute(|_| {}),
        _ => None,
    }
}

fn branch(text: &mut Text<'_>, taken: fn(&Wave) -> bool) -> Option<Action> {
    let distance = 4 * i64::from(integer(text.operand()?)? as i16);
    compute(move |wave| {
        if taken(wave) {
            wave.pc = wave.pc.wrapping_add_signed(distance);
        }
    })
}
