//! Widens the calls of the library's rare functions, such as the one that reduces a huge angle.
//!
//! Inlining such a function at each call would make builds slow, and calling it for each lane would make a kernel
//! many times slower on the inputs that need it. So it gets a vector form of its own, which all calls share. That
//! form has no mask: the function has no effect, and is safe for whatever the inactive lanes hold.

use super::emitter::Emitter;
use super::shapes::Shapes;
use super::{CLEANUP_PASSES, Refusal, VectorIsa, control, prepare};
use crate::llvm::{AttributeLoc, Linkage, Module, TargetMachine, Value};
use crate::program::library::RARE;

/// A vector form has the name of the scalar one, and then this and its number of lanes.
const SEPARATOR: &str = ".lanes";

pub fn is_call(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.string_attribute(RARE).is_some())
}

impl Emitter<'_> {
    /// Emits a call of the vector form, which [`define_vector_forms`] makes later.
    pub fn call_rare(&self, old: Value) -> Value {
        let name = format!("{}{SEPARATOR}{}", old.called().name(), self.lanes);
        let arguments: Vec<_> = old.arguments().into_iter().map(|x| self.b.freeze(self.vector(x))).collect();
        let call = self.b.call_named(&name, self.wide_type(old.ty()), &arguments);
        call.called().mark_pure();
        call.called().add_attribute(AttributeLoc::Function, "cold");
        call
    }
}

pub fn define_vector_forms(machine: &TargetMachine, module: Module, isa: VectorIsa) -> Result<(), Refusal> {
    let scalar_and_lanes = |vector_form: Value| {
        let name = vector_form.name();
        let (scalar, lanes) =
            name.rsplit_once(SEPARATOR).filter(|_| vector_form.is_declaration() && vector_form.is_used())?;
        Some((vector_form, module.function(scalar)?, lanes.parse().ok()?))
    };
    // One vector form may call another.
    while let Some((vector_form, scalar, lanes)) = module.functions().into_iter().find_map(scalar_and_lanes) {
        let copy = scalar.clone_function();
        prepare::flatten(machine, copy)?;
        let tree = prepare::structurize(machine, copy, lanes)?;
        control::emit_vector_form(
            vector_form,
            copy,
            &tree,
            &Shapes::with_varying_parameters(copy, &tree, lanes),
            isa,
        );
        copy.erase_function();
        vector_form.set_linkage(Linkage::LLVMInternalLinkage);
        machine.run_on(vector_form, CLEANUP_PASSES);
    }
    Ok(())
}
