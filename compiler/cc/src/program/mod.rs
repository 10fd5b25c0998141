//! The steps that all targets share: from portable IR to a whole program, with no references to anything outside.
//!
//! [`Program::new`] turns `blocks` into kernels, describes each kernel (`interface`), lowers `printf` and C's maths (`c_maths`), and links the
//! built-in library (`library`). It then refuses what the target cannot run (`legality`), removes what the IR
//! promises beyond what kernels keep to (`assumptions`, `restrict`), shrinks the largest functions (`promotion`), and makes every
//! definition internal but the host's `variables`.
//!
//! A build may end there (`deferral`). Each kernel is then taken out of the portable IR by itself (`extraction`), and
//! goes through the same steps. For a specialised variant, they include `specialisation` and `exactness`. Checks
//! and `-g` add steps of their own (`checks`, `debugging`).
//!
//! The library is written over a few *primitives*, such as the local ID and the barrier. `builtins/target.h`
//! declares them, and each target defines them or replaces their calls.

pub mod address;
mod assumptions;
pub mod blocks;
mod c_maths;
pub mod calls;
mod checks;
pub mod control_flow;
mod debugging;
mod deferral;
mod exactness;
pub mod extraction;
mod interface;
mod kernel;
pub mod legality;
pub mod library;
mod locals;
mod printf;
mod promotion;
mod restrict;
mod specialisation;
mod symbols;
pub mod variables;
pub mod vendor_code;

use std::collections::{HashMap, HashSet};

use ochre_abi::{Architecture, CheckLevel, Contents, DeviceCode, KernelInfo, Variable, VariantKind};

pub use self::interface::BLOCK_ALIGN;
pub use self::kernel::Kernel;
pub use self::library::Primitives;
pub use self::locals::LocalLayout;
use crate::llvm::{Linkage, Module, Value};

/// The address spaces of portable IR.
pub mod space {
    /// Generic pointers share it.
    pub const PRIVATE: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
}

/// The prefix of the primitives in `builtins/target.h`.
pub const PRIMITIVE: &str = "__ochre_";

/// The primitive that gives the address of the `Implicit` block.
const IMPLICIT: &str = "__ochre_implicit";

/// The primitive that gives the address of the `CheckBlock`.
const CHECKS: &str = "__ochre_checks";

/// The primitives of all the blocks that follow a kernel's arguments. The first is that of the `ParentBlock`.
pub const HIDDEN_BLOCKS: [&str; 3] = ["__ochre_parent", CHECKS, IMPLICIT];

/// Clang puts a kernel's body into a function whose name starts with this, and makes the kernel itself a stub.
const KERNEL_BODY: &str = "__clang_ocl_kern_imp_";

/// The primitive that makes a group's work-items wait for each other.
pub const BARRIER: &str = "__ochre_barrier";

/// The calling convention of a kernel in portable IR, and in PTX.
pub const PTX_KERNEL: u32 = 71;

/// What a job asks of a target.
#[derive(Clone, Copy)]
pub struct CodeRequest<'a> {
    pub purpose: Purpose<'a>,
    pub checks: CheckLevel,
}

/// What a program is prepared for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Finding its errors and describing its kernels. Their code is made only if it cannot be deferred.
    Validate,
    /// Making all its code.
    Program,
    /// Making one variant of its only kernel.
    Kernel(&'a VariantKind),
}

/// A whole program. Every function in it is internal, so the next pass drops a kernel that has
/// not been given an entry point.
pub struct Program {
    pub module: Module,
    pub kernels: Vec<Kernel>,
    contents: Contents,
    strings: Vec<Vec<u8>>,
    variable_size: u64,
    variables: Vec<Variable>,
    has_vendor_code: bool,
}

impl Program {
    pub fn new(
        module: Module,
        architecture: Architecture,
        primitives: Primitives,
        CodeRequest { purpose, checks }: CodeRequest,
    ) -> Result<Self, String> {
        legality::check_constructors(module)?;
        let is_debugged = debugging::is_wanted(module);
        let has_check_block = is_debugged || checks != CheckLevel::Off;
        blocks::lower(module, is_debugged)?;
        let kernels = interface::describe_all(module, has_check_block)?;
        let contents = match purpose {
            Purpose::Validate if !is_debugged && deferral::is_allowed(module, &kernels) => Contents::Deferred,
            Purpose::Validate | Purpose::Program => Contents::Program,
            Purpose::Kernel(_) => Contents::Kernel,
        };
        let in_global_memory = module.variables().into_iter().filter(is_global_variable);
        let variable_size =
            in_global_memory.map(|variable| module.layout().size(variable.value_type())).sum();
        let (exported, variables): (Vec<_>, _) = variables::find(module).into_iter().unzip();
        let has_vendor_code = vendor_code::tied_to(module).is_some();
        let own_functions = module.definitions();
        let own: HashSet<_> = own_functions.iter().copied().chain(module.variables()).collect();
        let strings = printf::lower(module);
        library::rename_overloads(module);
        c_maths::lower(module);
        if has_check_block {
            debugging::forget_declarations(module);
            library::link_debugging_functions(module)?;
        }
        library::link(module, primitives)?;
        fold_null_casts(module);
        let mut program =
            Self { module, kernels, contents, strings, variable_size, variables, has_vendor_code };
        program.validate_kernels(
            &own,
            architecture,
            !is_debugged && !debugging::watches_races(checks, architecture),
        )?;
        if program.is_deferred() {
            return Ok(program);
        }

        assumptions::remove(module);
        exactness::settle_multiply_adds(module, primitives.fuses);
        exactness::settle_open_results(&own_functions, architecture, primitives.conversions);
        if let (Purpose::Kernel(VariantKind::Specialised(facts)), [kernel]) =
            (purpose, &mut program.kernels[..])
        {
            specialisation::apply(kernel, facts)?;
            exactness::hide_constants(module, &own_functions, architecture);
        }
        // An image points into the argument block, which only an entry point can reach on a GPU.
        calls::inline_users(module.functions().into_iter().filter(|f| library::takes_image(&f.name())));
        restrict::remove_unsafe_noalias(module);
        if has_check_block {
            debugging::instrument(&mut program, &own, architecture, checks);
        }
        if !is_debugged {
            module.strip_debug_info();
        }
        promotion::promote_large(&own_functions);
        internalize(module);
        for (variable, Variable { symbol, .. }) in exported.into_iter().zip(&program.variables) {
            variables::export(variable, symbol);
        }
        Ok(program)
    }

    /// Refuses a kernel that can reach something illegal, and records what else it can reach. `own` has the
    /// program's own functions and variables. What the library defines is legal.
    fn validate_kernels(
        &mut self,
        own: &HashSet<Value>,
        architecture: Architecture,
        may_specialise: bool,
    ) -> Result<(), String> {
        let print = self.module.function(printf::PRINT);
        let (mut allows_variants, mut checked) = (HashMap::new(), HashSet::new());
        for kernel in &mut self.kernels {
            let reached = calls::reachable(kernel.function)?;
            for &global in &reached {
                if (global.is_declaration() || own.contains(&global)) && checked.insert(global) {
                    legality::check(global, architecture)?;
                }
            }
            kernel.info.prints = print.is_some_and(|print| reached.contains(&print));
            // A vendor's code may approximate, and a kernel that prints spends its time on that. Parents and
            // their blocks must stay in one image.
            kernel.info.specialises = may_specialise
                && !self.has_vendor_code
                && kernel.info.parent_offset.is_none()
                && !kernel.info.is_block
                && !kernel.info.prints
                && reached.iter().all(|&global| {
                    *allows_variants
                        .entry(global)
                        .or_insert_with(|| exactness::allows_variants(global, architecture))
                });
            kernel.has_variables =
                reached.iter().any(|global| is_global_variable(global) && !global.is_constant_variable());
            kernel.locals =
                reached.iter().copied().filter(|global| global.ty().points_into(space::LOCAL)).collect();
            kernel.info.static_local = LocalLayout::of(kernel).size;
            if self.contents == Contents::Deferred
                && !deferral::has_plain_memory(&reached, kernel.info.static_local)
            {
                self.contents = Contents::Program;
            }
        }
        Ok(())
    }

    /// Whether no code is to be made now. The program is then only fit to be [finished](Self::finish).
    pub fn is_deferred(&self) -> bool {
        self.contents == Contents::Deferred
    }

    /// Puts the target's `image` together with the kernels' descriptions.
    pub fn finish(self, image: Vec<u8>) -> Result<DeviceCode, String> {
        for Kernel { info: KernelInfo { name, sub_group_size, .. }, required_lanes, .. } in &self.kernels {
            if let Some(lanes) = required_lanes.filter(|lanes| lanes != sub_group_size) {
                return Err(format!(
                    "error: kernel '{name}' requires sub-groups of {lanes}, but on this device it has those of \
                     {sub_group_size}\n"
                ));
            }
        }
        let Self { kernels, contents, strings, variable_size, variables, has_vendor_code, .. } = self;
        let kernels = kernels.into_iter().map(|kernel| kernel.info).collect();
        Ok(DeviceCode { contents, image, kernels, strings, variable_size, variables, has_vendor_code })
    }
}

/// Gives each address space one null pointer. Clang also writes it as a cast of another space's.
fn fold_null_casts(module: Module) {
    let generic = module.context().pointer(space::PRIVATE);
    for named in [space::GLOBAL, space::LOCAL, space::CONSTANT].map(|space| module.context().pointer(space)) {
        generic.zero().constant_to_space(named).replace_uses(named.zero());
        named.zero().constant_to_space(generic).replace_uses(generic.zero());
    }
}

fn is_global_variable(global: &Value) -> bool {
    global.ty().points_into(space::GLOBAL)
}

/// Makes every definition internal, and removes the attributes that tied it to the portable triple.
fn internalize(module: Module) {
    let (functions, variables) = (module.functions(), module.variables());
    for global in functions.into_iter().chain(variables).filter(|global| !global.is_declaration()) {
        let name = global.name();
        if name.starts_with("llvm.") {
            global.erase_variable();
            continue;
        }
        global.drop_comdat();
        global.set_linkage(Linkage::LLVMInternalLinkage);
        // The program's own `memcpy` or `floorf` must not catch the calls that LLVM makes.
        global.set_name(&format!("_{name}"));
        if global.is_function() {
            remove_target_attributes(global);
            if name.starts_with(KERNEL_BODY) {
                calls::force_inline(global);
            }
        }
    }
}

fn remove_target_attributes(function: Value) {
    function.set_calling_convention(0);
    for key in ["target-cpu", "target-features", "frame-pointer", "min-legal-vector-width"] {
        function.remove_string_attribute(key);
    }
}
