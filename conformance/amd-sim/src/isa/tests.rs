//! Single instructions. `tests/arithmetic.rs` compares whole kernels with the CPU.

use super::wave::{EXEC, VCC};
use super::{AddressSpaces, Instruction, Wave, bind};
use crate::device::cache::Caches;
use crate::device::memory::Memory;
use crate::trap::{Result, Trap};

/// Runs some lines of gfx10 on three lanes, whose `v0` holds `input`.
fn run(input: [u32; 3], lines: &[&str]) -> Result<Wave> {
    run_on(10, &input, lines)
}

/// Runs some lines on as many lanes as `input` has values for `v0`.
fn run_on(generation: u32, input: &[u32], lines: &[&str]) -> Result<Wave> {
    let (mut wave, memory) = (Wave::new(if generation == 9 { 64 } else { 32 }), Memory::default());
    wave.start(0, input.len(), false);
    wave.load_vector(0, input);
    let caches = Caches { first: &mut Default::default(), second: &mut Default::default() };
    let spaces = &mut AddressSpaces { bus: &mut memory.bus(0), caches, local: &mut [0; 16] };
    for line in lines {
        Instruction::new(line, 0, generation).expect(line).run(&mut wave, spaces)?;
    }
    Ok(wave)
}

#[test]
fn both_halves_of_a_wave_of_64_read_a_scalar_before_the_mask_replaces_it() {
    let lines = ["s_mov_b32 s0, 7", "v_cmp_eq_u32_e64 s[0:1], s0, v0"];
    assert_eq!(run_on(9, &[7; 40], &lines).unwrap().pair(0), (1 << 40) - 1);
}

#[test]
fn lanes_are_counted_and_gathered_across_a_wave_of_64() {
    let input: Vec<u32> = (100..164).collect();
    let reverse = [
        "v_mbcnt_lo_u32_b32 v1, -1, 0",
        "v_mbcnt_hi_u32_b32 v1, -1, v1",
        "v_sub_u32_e32 v1, 63, v1",
        "v_lshlrev_b32_e32 v1, 2, v1",
        "ds_bpermute_b32 v0, v1, v0",
    ];
    let wave = run_on(9, &input, &reverse).unwrap();
    assert!((0..64).map(|lane| wave.lane(0, lane)).eq(input.into_iter().rev()));
}

#[test]
fn only_gfx9_clears_the_other_half_of_a_short_result() {
    let result = |generation, line| run_on(generation, &[0x5555_0001], &[line]).unwrap().lane(0, 0);
    assert_eq!(result(9, "v_add_u16_e32 v0, 1, v0"), 2);
    assert_eq!(result(10, "v_add_nc_u16 v0, 1, v0"), 0x5555_0002);
    assert_eq!(result(11, "v_add_nc_u16 v0.h, 1, v0.l op_sel:[0,0,1]"), 0x0002_0001);
}

#[test]
fn both_of_a_dual_instruction_read_before_either_writes() {
    let wave = run_on(11, &[5], &["v_dual_mov_b32 v0, 9 :: v_dual_add_nc_u32 v1, 1, v0"]).unwrap();
    assert_eq!([wave.lane(0, 0), wave.lane(1, 0)], [9, 6]);
}

#[test]
fn an_instruction_with_any_unknown_part_is_unknown() {
    assert!(bind("v_add_f32_e32 v0, v1, v2", 10).is_some());
    for line in [
        "v_cubeid_f32 v0, v1, v2, v3",
        "v_add_f32_dpp v0, v1, v2 row_shr:1",
        "v_mul_u32_u24_e64 v0, v1, v2 clamp",
        "v_mov_b32_e32 v0, src_pops_exiting_wave_id",
        "ds_write_b32 v0, v1 gds",
        "s_round_mode 0x3",
    ] {
        assert!(bind(line, 10).is_none(), "{line}");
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
