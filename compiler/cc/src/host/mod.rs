//! Code for the CPU.
//!
//! Each kernel becomes a *step* function that runs one work-item (`item`). A copy of it is widened
//! to run several neighbours at once (`vectorize`). Both are cut at their barriers (`barriers`),
//! and the entry point loops over them (`entry`).

mod aliases;
mod barriers;
mod entry;
mod item;
mod polling;
mod safety;
mod spaces;
mod stack;
mod vectorize;

use ochre_abi::{DeviceCode, KernelInfo};

use self::barriers::Step;
use self::vectorize::{Unit, Widened, sub_groups};
use crate::frontend::{EXPLAINED, UNOPTIMIZED};
use crate::listing::Listing;
use crate::llvm::{Machine, Module, Place, Value};
use crate::program::{Kernel, Program, library, space};

const TRIPLE: &str = "x86_64-unknown-linux-gnu";

const PRIMITIVES: [&str; 2] =
    [include_str!("../../builtins/host.ll"), include_str!("../../builtins/host_dot.ll")];

/// Simplifies each work-item's code, and leaves its loops as loops. No ID is left that is only passed along.
const SIMPLIFY: &str = "thinlto-pre-link<O2>,deadargelim,function(adce)";

/// Tidies what the work-group passes made, and optimises the loops.
const FINISH: &str = "always-inline,globaldce,function(lower-constant-intrinsics,sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,\
    simplifycfg,jump-threading,correlated-propagation,loop-mssa(licm,loop-rotate,simple-loop-unswitch),gvn,dse,adce,\
    loop-vectorize,slp-vectorizer,vector-combine,loop-unroll<O2>,sroa,instcombine<no-verify-fixpoint>,\
    loop-mssa(licm),sink,simplifycfg)";

/// `features` are the instruction set extensions that the code may use.
pub fn generate(module: Module, features: &str, listing: &mut Listing) -> Result<DeviceCode, String> {
    if !cfg!(target_arch = "x86_64") {
        return Err("error: Ochre makes CPU code only for x86-64\n".to_owned());
    }
    // Without this hint, LLVM gathers by instruction only for some of the CPUs that can.
    let (unit, machine) =
        (Unit::with(features), Machine::new(TRIPLE, "x86-64", &format!("{features},+fast-gather")));
    machine.record_stack_sizes();
    safety::guard_divisions(module);
    let mut program = Program::new(module, &PRIMITIVES)?;
    let marks =
        |kernel: &Kernel| [UNOPTIMIZED, EXPLAINED].map(|mark| kernel.function.metadata(mark).is_some());
    let marks: Vec<_> = program.kernels.iter().map(marks).collect();
    machine.adopt(module);
    let items = item::build(&machine, &mut program);
    machine.run(module, SIMPLIFY);

    for ((kernel, item), [unoptimized, explained]) in program.kernels.iter_mut().zip(items).zip(marks) {
        kernel.info.may_wait = polling::may_wait(item);
        let widened = if unoptimized && kernel.required_lanes.is_none() {
            Err("it is built with -cl-opt-disable")
        } else {
            vectorize::widen(&machine, unit, kernel, item)
        };
        if explained {
            listing.remarks += &explain(&kernel.info.name, &widened);
        }
        complete(&mut kernel.info, item, widened.ok());
    }
    vectorize::spell_out_dot_products(module);
    vectorize::link_rows(&machine, module, unit)?;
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
    aliases::mark_private_parameters(module);
    // LLVM's own vectorisers take long over code that has lanes already, and find nothing.
    let widened = program.kernels.iter().filter(|kernel| kernel.info.sub_group_size > 1);
    let entries: Vec<_> = widened.filter_map(|kernel| module.function(&kernel.info.symbol)).collect();
    entries.iter().for_each(|entry| entry.add_attribute(Place::Function, "noimplicitfloat"));
    machine.run(module, FINISH);
    entries.iter().for_each(|entry| entry.remove_attribute(Place::Function, "noimplicitfloat"));
    for function in module.functions().into_iter().filter(|f| !f.is_declaration() && !unit.has_masks()) {
        vectorize::masks::widen(function);
        machine.run_on(function, "adce");
    }
    spaces::answer_queries(module, &program.kernels);
    safety::allow_any_alignment(module);

    listing.take(&machine, module)?;
    let image = machine.object(module)?;
    // What could not be loaded fails the build, where there is a log to say why.
    ochre_loader::Image::load(&image).map_err(|error| format!("error: {error}\n"))?;
    stack::measure(&image, &mut program.kernels).map_err(|error| format!("error: bad object: {error}\n"))?;
    program.finish(image)
}

/// Gives a kernel its step for a single work-item, and its entry point.
fn complete(info: &mut KernelInfo, item: Value, widened: Option<Widened>) {
    let Widened { mut steps, lanes, in_doubt } =
        widened.unwrap_or(Widened { steps: Vec::new(), lanes: 1, in_doubt: false });
    (info.sub_group_size, info.lanes_in_doubt) = (lanes, in_doubt);
    let has_sub_groups = sub_groups::are_used(item);
    sub_groups::leave_alone(item, |b| entry::enqueued_lanes(b, info));
    steps.push(Step::new(item, 1, false));
    info.barrier_state = steps.iter().map(Step::state_per_item).max().unwrap_or(0);
    entry::build(info, &steps, has_sub_groups);
}

/// A line for the build log.
fn explain(kernel: &str, widened: &Result<Widened, &str>) -> String {
    match widened {
        Ok(Widened { lanes, in_doubt: false, .. }) => {
            format!("remark: kernel '{kernel}' runs in {lanes} lanes\n")
        }
        Ok(Widened { lanes, .. }) => {
            format!("remark: kernel '{kernel}' runs in {lanes} lanes, or in none if that proves faster\n")
        }
        Err(reason) => format!("remark: kernel '{kernel}' runs one work-item at a time: {reason}\n"),
    }
}
