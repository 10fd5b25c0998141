//! What the GPU targets make of each language feature.

use std::collections::{BTreeMap, BTreeSet};

use object::{Object, ObjectSection, ObjectSymbol};
use ochre_abi::{AMD_PROCESSORS, DeviceCode, Implicit, Target};
use ochre_test_support::random_kernels::Generator;
use ochre_test_support::seeds;

use crate::cpu::FEATURES;

fn build(source: &str, target: Target) -> DeviceCode {
    ochre_cc::compile_source(source, "-cl-std=CL3.0", &target)
        .unwrap_or_else(|log| panic!("{target:?}: {log}"))
}

fn amd(processor: &str) -> Target {
    Target::Amd { processor: processor.to_owned() }
}

/// The size and the alignment in a line such as `.param .align 8 .b8 name[24],` or `.param .u32 name,`.
fn ptx_parameter(line: &str) -> (u32, u32) {
    let words: Vec<_> = line.split([' ', '[', ']']).collect();
    match words[1] {
        ".align" => (words[5].parse().unwrap(), words[2].parse().unwrap()),
        scalar => (scalar[2..].parse::<u32>().unwrap() / 8, scalar[2..].parse::<u32>().unwrap() / 8),
    }
}

#[test]
fn ptx_stands_alone_and_its_parameters_lie_as_the_argument_block() {
    for sm in [61, 120] {
        let code = build(FEATURES, Target::Nvidia { sm });
        let text = String::from_utf8(code.image).unwrap();
        assert!(!text.contains(".extern .func") && !text.contains(".const"));
        assert!(!text.contains(".maxntid"), "a bound on the group would limit the registers");
        for kernel in &code.kernels {
            let (_, entry) = text.split_once(&format!(".entry {}(\n", kernel.symbol)).unwrap();
            let mut end = 0u32;
            let offsets = entry.lines().take_while(|line| line.contains(".param")).map(|line| {
                let (size, align) = ptx_parameter(line.trim());
                end = end.next_multiple_of(align) + size;
                end - size
            });
            let expected = kernel.args.iter().map(|argument| argument.offset).chain([kernel.implicit_offset]);
            assert_eq!(offsets.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{}", kernel.name);
        }
    }
}

#[test]
fn amd_descriptors_lead_to_their_code_and_ask_for_no_hidden_arguments() {
    for processor in ["gfx900", "gfx942", "gfx1030", "gfx1201"] {
        let code = build(FEATURES, amd(processor));
        let file = object::File::parse(&*code.image).unwrap();
        let address = |name: &str| file.symbol_by_name(name).unwrap().address();
        let constants = file.section_by_name(".rodata").unwrap();
        for kernel in &code.kernels {
            let at = address(&format!("{}.kd", kernel.symbol));
            let descriptor: [u32; 6] =
                bytemuck::pod_read_unaligned(constants.data_range(at, 24).unwrap().unwrap());
            assert_eq!(
                descriptor[2],
                kernel.implicit_offset + size_of::<Implicit>() as u32,
                "{}",
                kernel.name
            );
            assert_eq!(at + u64::from(descriptor[4]), address(&kernel.symbol));
        }
        let reduce = code.kernels.iter().find(|kernel| kernel.name == "reduce").unwrap();
        assert_eq!(reduce.static_local, 4096);
    }
}

#[test]
fn every_listed_amd_processor_is_known_and_no_other() {
    let source = "kernel void k(global int *p) { p[get_global_id(0)] = 1; }";
    let flags = AMD_PROCESSORS.iter().map(|processor| build(source, amd(processor)).image[48]);
    assert_eq!(flags.collect::<std::collections::HashSet<_>>().len(), AMD_PROCESSORS.len());
    assert!(ochre_cc::compile_source(source, "", &amd("gfx803")).unwrap_err().contains("gfx803"));
}

#[test]
fn ptx_bounds_the_registers_of_just_the_kernels_that_have_variables() {
    let source =
        "global int count; kernel void with(global int *p) { *p = count++; } kernel void without() {}";
    let text = String::from_utf8(build(source, Target::Nvidia { sm: 90 }).image).unwrap();
    let bounded = text.split(".entry").skip(1).map(|entry| entry.contains(".maxntid 1024"));
    assert_eq!(bounded.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn only_a_short_kernel_without_barriers_can_lower_its_own_signal() {
    let source = "kernel void brief(global int *p) { if (p[1]) return; p[0] = 1; }
        kernel void waits(global int *p) { barrier(CLK_GLOBAL_MEM_FENCE); p[0] = 1; }
        kernel void computes(global float *p) { p[0] = pow(p[1], p[2]) + tan(p[3]); }";
    let signals = |sm| {
        let code = ochre_cc::compile_source(source, "", &Target::Nvidia { sm }).unwrap();
        let fences = String::from_utf8_lossy(&code.image).matches("membar.sys").count();
        (code.kernels.iter().map(|kernel| kernel.signals).collect::<Vec<_>>(), fences)
    };
    assert_eq!([signals(90), signals(60)], [(vec![true, false, false], 1), (vec![false; 3], 0)]);
}

#[test]
fn a_chain_of_multiply_adds_gains_at_most_one_addition() {
    let source = "kernel void k(global uint *p) {
        uint a = p[0], b = p[1];
        for (int i = 0; i < 4; i++) { a = a * b + b; b = a * b + a; }
        p[0] = b;
    }";
    let text = String::from_utf8(build(source, Target::Nvidia { sm: 60 }).image).unwrap();
    assert!(text.matches("mad.lo.s32").count() == 8 && text.matches("add.s32").count() <= 1, "{text}");
}

/// The labels of a PTX kernel, each with those that it branches or falls through to. The entry's label is empty.
fn ptx_successors(ptx: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let (mut successors, mut block) = (BTreeMap::from([("", BTreeSet::new())]), "");
    let mut falls_through = true;
    for line in ptx.lines().map(str::trim) {
        let own = successors.get_mut(block).unwrap();
        if let Some(label) = line.strip_suffix(':') {
            own.extend(falls_through.then_some(label));
            successors.insert(label, BTreeSet::new());
            (block, falls_through) = (label, true);
        } else if let Some(start) = line.find("$L__") {
            own.insert(line[start..].trim_end_matches(';'));
            falls_through = line.starts_with('@');
        } else if line == "ret;" {
            falls_through = false;
        }
    }
    successors
}

/// Merges each block that has one predecessor besides itself into that one. Only a cycle with several entries remains.
fn is_reducible<'a>(mut successors: BTreeMap<&'a str, BTreeSet<&'a str>>) -> bool {
    while let Some((block, predecessor)) = successors.keys().skip(1).find_map(|&block| {
        let mut others = successors.iter().filter(|&(&from, to)| from != block && to.contains(block));
        let first = others.next()?;
        others.next().is_none().then_some((block, *first.0))
    }) {
        let later = successors.remove(block).unwrap();
        let merged = successors.get_mut(predecessor).unwrap();
        merged.extend(later);
        merged.remove(block);
    }
    successors.len() == 1
}

#[test]
fn each_loop_in_ptx_has_one_entry() {
    assert!(!is_reducible(ptx_successors("@%p1 bra $L__B;\n$L__A:\n$L__B:\n@%p2 bra $L__A;\nret;")));
    for seed in seeds(0..60) {
        let source = Generator::kernel(seed);
        if source.contains("goto") {
            let ptx = String::from_utf8(build(&source, Target::Nvidia { sm: 90 }).image).unwrap();
            assert!(is_reducible(ptx_successors(&ptx)), "seed {seed}:\n{ptx}");
        }
    }
}
