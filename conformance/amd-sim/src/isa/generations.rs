//! What gfx9 and gfx11 call the instructions that gfx10 also has, and where gfx9's differ.

/// Another generation's mnemonic, and gfx10's. Memory instructions are not here, since their names are parsed.
const ALIASES: [(&str, &str); 27] = [
    // gfx9
    ("v_add_u16", "v_add_nc_u16"),
    ("v_add_i16", "v_add_nc_i16"),
    ("v_add_u32", "v_add_nc_u32"),
    ("v_add_i32", "v_add_nc_i32"),
    ("v_sub_u16", "v_sub_nc_u16"),
    ("v_sub_i16", "v_sub_nc_i16"),
    ("v_sub_u32", "v_sub_nc_u32"),
    ("v_sub_i32", "v_sub_nc_i32"),
    ("v_subrev_u32", "v_subrev_nc_u32"),
    ("v_addc_co_u32", "v_add_co_ci_u32"),
    ("v_subb_co_u32", "v_sub_co_ci_u32"),
    ("v_subbrev_co_u32", "v_subrev_co_ci_u32"),
    ("v_mad_legacy_u16", "v_mad_u16"),
    ("v_mad_legacy_i16", "v_mad_i16"),
    ("v_accvgpr_read_b32", "v_mov_b32"),
    ("v_accvgpr_write_b32", "v_mov_b32"),
    ("v_accvgpr_mov_b32", "v_mov_b32"),
    // gfx11
    ("s_clz_i32_u32", "s_flbit_i32_b32"),
    ("s_clz_i32_u64", "s_flbit_i32_b64"),
    ("s_cls_i32", "s_flbit_i32"),
    ("s_ctz_i32_b32", "s_ff1_i32_b32"),
    ("s_ctz_i32_b64", "s_ff1_i32_b64"),
    ("v_clz_i32_u32", "v_ffbh_u32"),
    ("v_cls_i32", "v_ffbh_i32"),
    ("v_ctz_i32_b32", "v_ffbl_b32"),
    ("v_cvt_floor_i32_f32", "v_cvt_flr_i32_f32"),
    ("v_cvt_nearest_i32_f32", "v_cvt_rpi_i32_f32"),
];

pub fn gfx10_name(name: &str) -> &str {
    ALIASES.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1)
}

/// Whether a result of 16 bits leaves the other half of its register as it was. On gfx9 that half becomes 0, except
/// with the instructions that can choose a half.
pub fn keeps_other_half(generation: u32, name: &str) -> bool {
    const CHOOSE_A_HALF: [&str; 10] = [
        "v_mad_f16",
        "v_mad_u16",
        "v_mad_i16",
        "v_fma_f16",
        "v_div_fixup_f16",
        "v_add_i16",
        "v_sub_i16",
        "v_min3",
        "v_max3",
        "v_med3",
    ];
    generation >= 10 || CHOOSE_A_HALF.iter().any(|start| name.starts_with(start))
}
