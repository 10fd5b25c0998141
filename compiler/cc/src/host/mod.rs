//! Code for the CPU.
//!
//! Each kernel becomes a *step* function that runs one work-item (`item`). A copy of it is widened
//! to run several neighbours at once (`vectorize`). Both are cut at their barriers (`barriers`),
//! and the entry point loops over them (`entry`).

mod barriers;
mod entry;
mod item;
mod safety;
mod spaces;
mod stack;
mod vectorize;

use ochre_abi::DeviceCode;

use self::barriers::Step;
use crate::frontend::UNOPTIMIZED;
use crate::listing::Listing;
use crate::llvm::{Machine, Module, Value};
use crate::program::{Program, library, space};

const TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// Simplifies each work-item's code, and leaves its loops as loops.
const SIMPLIFY: &str = "thinlto-pre-link<O2>";

/// Tidies what the work-group passes made, and optimises the loops.
const FINISH: &str = "always-inline,globaldce,function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,\
    simplifycfg,jump-threading,correlated-propagation,loop-mssa(licm,loop-rotate,simple-loop-unswitch),gvn,dse,adce,\
    loop-vectorize,slp-vectorizer,vector-combine,loop-unroll<O2>,sroa,instcombine<no-verify-fixpoint>,\
    loop-mssa(licm),sink,simplifycfg)";

/// `features` are the instruction set extensions that the code may use.
pub fn generate(module: Module, features: &str, listing: &mut Listing) -> Result<DeviceCode, String> {
    if !cfg!(target_arch = "x86_64") {
        return Err("error: Ochre makes CPU code only for x86-64\n".to_owned());
    }
    let machine = Machine::new(TRIPLE, "x86-64", features);
    machine.record_stack_sizes();
    safety::guard_divisions(module);
    let primitives = [include_str!("../../builtins/host.ll"), include_str!("../../builtins/single_lane.ll")];
    let mut program = Program::new(module, &primitives)?;
    let optimized: Vec<_> =
        program.kernels.iter().map(|k| k.function.metadata(UNOPTIMIZED).is_none()).collect();
    machine.adopt(module);
    let items = item::build(&machine, &mut program);
    machine.run(module, SIMPLIFY);

    for ((kernel, item), optimized) in program.kernels.iter_mut().zip(items).zip(optimized) {
        let row = kernel.info.required_group_size.map(|size| size[0]);
        let mut steps = if optimized {
            vectorize::widen(&machine, item, register_size(features), row)
        } else {
            Vec::new()
        };
        steps.push(Step::new(item, 1));
        kernel.info.barrier_state = steps.iter().map(Step::state_per_item).max().unwrap_or(0);
        entry::build(&kernel.info, &steps);
    }
    vectorize::link_rows(&machine, module, register_size(features))?;
    library::link_late(module, library::PIXELS)?;
    // One thread runs a whole group, so nothing else sees its local memory.
    let atomics = module
        .instructions()
        .filter(|instruction| instruction.is_atomic() && instruction.operand_count() > 0);
    atomics.filter(|atomic| atomic.operand(0).ty().points_into(space::LOCAL)).for_each(Value::make_plain);
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        function.set("tune-cpu", if features.is_empty() { "generic" } else { Machine::host_name() });
        function.set("prefer-vector-width", "512");
    }
    machine.run(module, FINISH);
    spaces::answer_queries(module, &program.kernels);
    safety::allow_any_alignment(module);

    listing.take(&machine, module)?;
    let image = machine.object(module)?;
    // What could not be loaded fails the build, where there is a log to say why.
    ochre_loader::Image::load(&image).map_err(|error| format!("error: {error}\n"))?;
    stack::measure(&image, &mut program.kernels).map_err(|error| format!("error: bad object: {error}\n"))?;
    program.finish(image)
}

/// The bytes in a vector register.
fn register_size(features: &str) -> u64 {
    let widths = [("+avx512bw", 64), ("+avx2", 32)];
    widths.into_iter().find(|(feature, _)| features.contains(feature)).map_or(16, |(_, size)| size)
}
