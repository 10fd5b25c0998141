//! Modules that are malformed, or need what Ochre lacks.

use super::*;

const MEMORY_MODEL: u32 = 14;
const CAPABILITY: u32 = 17;
const LOAD: u32 = 61;
const PTR_DIFF: u32 = 403;

/// A good module with one word replaced: that at `index` in the first instruction with this opcode.
fn changed(opcode: u32, index: usize, change: impl Fn(u32) -> u32) -> Vec<u8> {
    let mut words = Answer(module!("constants").to_vec()).list::<u32>();
    let mut starts = std::iter::successors(Some(5), |&at| Some(at + (words[at] >> 16) as usize));
    let at = starts.find(|&at| words[at] & 0xffff == opcode).unwrap() + index;
    words[at] = change(words[at]);
    bytemuck::cast_slice(&words).to_vec()
}

#[test]
fn what_is_not_a_module_for_opencl_is_refused_with_a_reason() {
    let good = module!("constants");
    let cases = [
        (Vec::new(), "null or empty"),
        (ADD.as_bytes().to_vec(), "magic number"),
        (good[..12].to_vec(), "header is cut short"),
        (good[..good.len() - 1].to_vec(), "whole number of words"),
        (good[..good.len() - 4].to_vec(), "ends inside a function"),
        (good.chunks(4).flat_map(|word| word.iter().rev().copied()).collect(), "byte order"),
        ([&good[..4], &0x0001_0700_u32.to_ne_bytes(), &good[8..]].concat(), "version 1.7"),
        (changed(MEMORY_MODEL, 1, |_| 1), "64 bits"),
        (changed(MEMORY_MODEL, 2, |_| 1), "memory model"),
        (changed(LOAD, 0, |_| LOAD), "is cut short"),
        (changed(LOAD, 0, |word| word | 0xffff), "opcode 65535"),
    ];
    let printed = in_new_process(&[("OCHRE_LOG", "error")], || {
        let rig = Rig::new();
        for (module, _) in &cases {
            creates!(CL_INVALID_VALUE, clCreateProgramWithIL(*rig.context, input(&module[..]), module.len()));
        }
    });
    let lines: Vec<_> = printed.err.lines().filter(|line| line.contains("clCreateProgramWithIL")).collect();
    assert_eq!(lines.len(), cases.len(), "{}", printed.err);
    lines.iter().zip(&cases).for_each(|(line, (_, reason))| assert!(line.contains(reason), "{line}"));
}

#[test]
fn a_build_log_names_the_instruction_at_fault() {
    let rig = Rig::new();
    let cases = [
        (changed(LOAD, 3, |_| 999), ["OpLoad at 0x", "%999 is not a value"]),
        (changed(LOAD, 1, |_| 999), ["OpLoad at 0x", "%999 is not a type"]),
        (changed(PTR_DIFF, 0, |word| word - PTR_DIFF + 128), ["OpIAdd at 0x", "its operands give ptr"]),
        (changed(LOAD, 0, |word| word - LOAD + 324), ["OpCreatePipeFromPipeStorage at 0x", "not supported"]),
    ];
    for (module, parts) in cases {
        let program = program(&rig, &module);
        gives!(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(*program, 0, null(), null(), None, null_mut()));
        let log = rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text();
        assert!(parts.iter().all(|part| log.contains(part)), "{log}");
    }
}

#[test]
fn a_capability_that_is_lacking_but_unused_is_only_a_warning() {
    let rig = Rig::new();
    let program = rig.build(program(&rig, &changed(CAPABILITY, 1, |_| 60)), "");
    let log = rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text();
    assert_eq!(log, "warning: the SPIR-V capability PipeStorage is not supported\n");
}
