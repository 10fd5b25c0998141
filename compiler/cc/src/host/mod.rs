//! Code generation for the CPU.
//!
//! A GPU starts a hardware thread for each work-item. Here one thread runs whole work-groups, so the compiler
//! must supply the loops over work-items, the barriers and the SIMD lanes.
//!
//! 1. `item` wraps each kernel in a *work-item function*, whose parameters say which work-item it runs.
//! 2. `vectorize` makes copies of that function that run several work-items in the lanes of vectors. With the
//!    scalar original, they are the kernel's clones (`clone`).
//! 3. `barriers` turns each clone that has barriers into a coroutine.
//! 4. `entry` builds the entry point, which loops over the clones. `guard` tells it which work-items to leave out.
//! 5. LLVM inlines and optimises all that, and makes an ELF object. `safety`, `polling`, `atomics`, `aliases`,
//!    `sinking`, `spaces` and `stack` each add one small step on the way.

mod aliases;
mod atomics;
mod barriers;
mod clone;
mod entry;
mod guard;
mod item;
mod logic;
mod polling;
mod safety;
mod sinking;
mod spaces;
mod stack;
mod vectorize;

use std::collections::HashMap;

use ochre_abi::{Architecture, DeviceCode, KernelInfo, VariantKind};

use self::clone::SimdClone;
use self::vectorize::{Refusal, VectorIsa, Vectorized, instructions, rare, sub_groups};
use crate::frontend::EXPLAINED;
use crate::listing::Listing;
use crate::llvm::{AttributeLoc, Module, Processor, TargetMachine, Value};
use crate::program::{CodeRequest, Kernel, Primitives, Program, Purpose, library};

const PRIMITIVES: [&str; 2] =
    [include_str!("../../builtins/host.ll"), include_str!("../../builtins/host_dot.ll")];

const AVX512_PRIMITIVES: &str = include_str!("../../builtins/host_avx512.ll");

/// Simplifies the work-item functions without unrolling or vectorising their loops. It also drops unused
/// arguments, so that an ID parameter has uses only if the kernel depends on it.
const EARLY_PASSES: &str = "thinlto-pre-link<O2>,deadargelim,function(adce)";

/// Inlines the clones into the entry points, and optimises the loops.
const LATE_PASSES: &str = "always-inline,globaldce,function(lower-constant-intrinsics,sroa,early-cse<memssa>,\
    instcombine<no-verify-fixpoint>,simplifycfg,jump-threading,correlated-propagation,\
    loop-mssa(licm,loop-rotate,simple-loop-unswitch),gvn,dse,adce,loop-vectorize,slp-vectorizer,vector-combine,\
    loop-unroll<O2>,sroa,instcombine<no-verify-fixpoint>,loop-mssa(licm))";

/// LLVM's number for that kind of unwind table.
const ASYNCHRONOUS_UNWINDING: u64 = 2;

pub fn processor(features: &str) -> Processor {
    Processor { triple: "x86_64-unknown-linux-gnu", name: "x86-64".to_owned(), features: features.to_owned() }
}

/// `features` are the instruction set extensions that the code may use.
pub fn generate(
    module: Module,
    features: &str,
    request: CodeRequest,
    listing: &mut Listing,
) -> Result<DeviceCode, String> {
    if !cfg!(target_arch = "x86_64") {
        return Err("error: Ochre makes CPU code only for x86-64\n".to_owned());
    }
    let isa = VectorIsa::with(features);
    // Without `fast-gather`, LLVM uses gather instructions on only some of the CPUs that have them.
    let machine = TargetMachine::new(&processor(&format!("{features},+fast-gather")));
    machine.record_stack_sizes();
    safety::guard_divisions(module);
    let mut texts = PRIMITIVES.to_vec();
    texts.extend(isa.has_mask_registers().then_some(AVX512_PRIMITIVES));
    let conversions = &|b: &_, step| instructions::convert(b, isa, step);
    let fuses = &|ty| features.contains("+fma") && ty != module.context().half();
    let primitives = Primitives { texts: &texts, conversions, fuses };
    let mut program = Program::new(module, Architecture::X86, primitives, request)?;
    if program.is_deferred() {
        let mut sizes = HashMap::new();
        for kernel in &mut program.kernels {
            kernel.info.is_slow_to_compile =
                kernel.info.specialises && vectorize::is_slow(kernel.function, &mut sizes);
        }
        return program.finish(Vec::new());
    }
    if let Purpose::Kernel(VariantKind::Provisional) = request.purpose {
        program.kernels[0].scalar_because = Some("it is provisional");
    }
    build_entry_points(&machine, isa, &mut program, listing);

    rare::define_vector_forms(&machine, module, isa)?;
    instructions::lower(module, isa);
    vectorize::lower_scalar_dot_products(module);
    vectorize::link_row_functions(&machine, module, isa)?;
    library::link_pixel_functions(module, library::PIXELS)?;
    atomics::avoid_locks(module);
    for function in module.definitions() {
        let cpu = if features.is_empty() { "generic" } else { TargetMachine::host_name() };
        function.set_string_attribute("tune-cpu", cpu);
        function.set_string_attribute("prefer-vector-width", "512");
        // A debugger can then unwind from any instruction.
        function.add_number_attribute(AttributeLoc::Function, "uwtable", ASYNCHRONOUS_UNWINDING);
    }
    aliases::mark_private_parameters(module);
    run_late_passes(&machine, &program);
    if !isa.has_mask_registers() {
        for function in module.definitions() {
            vectorize::masks::extend(function);
            machine.run_on(function, "adce");
        }
    }
    spaces::lower_queries(module, &program.kernels);
    safety::allow_any_alignment(module);

    listing.capture(&machine, module)?;
    let image = machine.object(module)?;
    // Code that cannot be loaded should fail the build, where there is a log to say why.
    ochre_loader::Image::load(&image).map_err(|error| format!("error: {error}\n"))?;
    stack::measure(&image, &mut program.kernels).map_err(|error| format!("error: bad object: {error}\n"))?;
    program.finish(image)
}

/// Gives each kernel its work-item function, its clones and its entry point.
fn build_entry_points(machine: &TargetMachine, isa: VectorIsa, program: &mut Program, listing: &mut Listing) {
    // The option is metadata on the kernels' functions, which are about to be inlined and deleted.
    let explained: Vec<_> =
        program.kernels.iter().map(|kernel| kernel.function.metadata(EXPLAINED).is_some()).collect();
    machine.retarget(program.module);
    let items = item::build(machine, program);
    for function in program.module.definitions() {
        spaces::separate_accesses(function);
    }
    machine.run(program.module, EARLY_PASSES);

    for ((kernel, item), is_explained) in program.kernels.iter_mut().zip(items).zip(explained) {
        kernel.info.may_wait = polling::may_wait(item);
        if let Some(range) = kernel.range {
            kernel.info.lane_axis = vectorize::layout::choose_axis(machine, item, &range);
            item::exchange_axes(item, kernel);
            vectorize::layout::merge_accesses(machine, item);
        }
        let vectorized = match kernel.scalar_because.filter(|_| kernel.required_lanes.is_none()) {
            Some(reason) => Err(reason),
            None => vectorize::vectorize(machine, isa, kernel, item),
        };
        if is_explained {
            listing.remarks += &remark(&kernel.info.name, &vectorized);
        }
        build_entry_point(kernel, item, vectorized.ok());
    }
}

/// Makes `item` itself the scalar clone, and builds the entry point over all clones.
fn build_entry_point(kernel: &mut Kernel, item: Value, vectorized: Option<Vectorized>) {
    let (is_specialised, info) = (kernel.range.is_some(), &mut kernel.info);
    let Vectorized { mut clones, lanes, autotunes } =
        vectorized.unwrap_or(Vectorized { clones: Vec::new(), lanes: 1, autotunes: false });
    info.sub_group_size = lanes;
    info.autotunes = autotunes;
    let has_sub_groups = sub_groups::are_used(item);
    sub_groups::lower_to_size_one(item, |b| entry::enqueued_lanes(b, info));
    clones.push(SimdClone::new(item, 1, false));
    info.barrier_state = clones.iter().map(SimdClone::state_per_item).max().unwrap_or(0);
    entry::build(info, &clones, has_sub_groups, is_specialised);
}

fn run_late_passes(machine: &TargetMachine, program: &Program) {
    // LLVM's own vectorisers take long over code that has been widened already, and find nothing in it.
    // `noimplicitfloat` keeps them out. But a group of one usually has a loop over its share of the data, so its
    // scalar clone needs them. Autotuning then chooses between lanes along the loop and lanes along the range.
    let is_kept_out = |info: &KernelInfo| info.sub_group_size > 1 && info.required_items() != Some(1);
    let vectorized = program.kernels.iter().filter(|kernel| is_kept_out(&kernel.info));
    let entries: Vec<_> =
        vectorized.filter_map(|kernel| program.module.function(&kernel.info.symbol)).collect();
    for entry in &entries {
        entry.add_attribute(AttributeLoc::Function, "noimplicitfloat");
    }
    machine.run(program.module, LATE_PASSES);
    for function in program.module.definitions() {
        sinking::run_on(machine, function, "sink,simplifycfg");
    }
    for entry in &entries {
        entry.remove_attribute(AttributeLoc::Function, "noimplicitfloat");
    }
}

/// The line of the build log that `-cl-ochre-explain` asks for.
fn remark(kernel: &str, vectorized: &Result<Vectorized, Refusal>) -> String {
    match vectorized {
        Ok(Vectorized { lanes, autotunes: false, .. }) => {
            format!("remark: kernel '{kernel}' runs in {lanes} lanes\n")
        }
        Ok(Vectorized { lanes, .. }) => {
            format!("remark: kernel '{kernel}' runs in {lanes} lanes, or in none if that proves faster\n")
        }
        Err(reason) => format!("remark: kernel '{kernel}' runs one work-item at a time: {reason}\n"),
    }
}
