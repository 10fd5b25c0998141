//! Single instructions. `tests/arithmetic.rs` compares whole kernels with the CPU.

use super::wave::{EXEC, VCC};
use super::{AddressSpaces, Wave, bind};
use crate::device::memory::Memory;
use crate::trap::{Result, Trap};

/// Runs some lines on three lanes, whose `v0` holds `input`.
fn run(input: [u32; 3], lines: &[&str]) -> Result<Wave> {
    let (mut wave, memory) = (Wave::new(32), Memory::default());
    wave.start(0, input.len(), false);
    wave.load_vector(0, &input);
    let spaces = &mut AddressSpaces { bus: &mut memory.bus(0), local: &mut [0; 16] };
    lines.iter().try_for_each(|line| bind(line).expect(line)(&mut wave, spaces))?;
    Ok(wave)
}

#[test]
fn an_instruction_with_any_unknown_part_is_unknown() {
    assert!(bind("v_add_f32_e32 v0, v1, v2").is_some());
    for line in [
        "v_cubeid_f32 v0, v1, v2, v3",
        "v_add_f32_dpp v0, v1, v2 row_shr:1",
        "v_mul_u32_u24_e64 v0, v1, v2 clamp",
        "v_mov_b32_e32 v0, src_pops_exiting_wave_id",
        "ds_write_b32 v0, v1 gds",
        "s_round_mode 0x3",
    ] {
        assert!(bind(line).is_none(), "{line}");
    }
}

#[test]
fn inactive_lanes_keep_their_registers_and_set_no_carry() {
    let wave = run([1, 0, 7], &["v_add_co_u32 v0, vcc_lo, -1, v0", "v_cmpx_ne_u32_e32 0, v0"]).unwrap();
    assert_eq!(wave.vector(0)[..4], [0, u32::MAX, 6, 0]);
    assert_eq!([wave.scalars[VCC], wave.scalars[EXEC]], [0b101, 0b110]);
}

#[test]
fn a_packed_instruction_reads_both_halves_before_it_writes() {
    let swap_and_add = "v_pk_add_u16 v0, v0, 1 op_sel:[1,0] op_sel_hi:[0,0]";
    assert_eq!(run([0x0010_0020, 0, 0], &[swap_and_add]).unwrap().vector(0)[0], 0x0021_0011);
}

#[test]
fn accesses_outside_the_map_and_outside_local_memory_trap() {
    let stray = run([4096; 3], &["global_store_byte v[0:1], v2, off offset:-1"]);
    assert!(matches!(stray, Err(Trap::Memory { address: 4095, write: true })));
    assert!(run([0, 4, 12], &["ds_read_b32 v1, v0"]).is_ok());
    assert!(matches!(run([0, 4, 12], &["ds_read_b32 v1, v0 offset:1"]), Err(Trap::Instruction(_))));
}
