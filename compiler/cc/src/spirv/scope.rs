//! Everything that a module declares outside its functions' bodies.

use std::collections::{HashMap, HashSet};

use ochre_compiler::il::support::{self, DEBUG_SETS, OPENCL_SET};
use ochre_compiler::il::{Il, Instruction};
use ochre_compiler::options::CompileOptions;
use spirv::{Capability, LinkageType, Op};

use super::annotations::Annotations;
use super::code::{Declarations, Value, quote};
use super::functions::Function;
use super::types::Type;
use super::{Id, LAYOUT, Result, TRIPLE, refuse};

pub struct Scope<'a> {
    pub il: &'a Il,
    pub options: &'a CompileOptions,
    pub annotations: Annotations<'a>,
    pub types: HashMap<Id, Type>,
    /// The fields of each structure.
    pub fields: HashMap<Id, Vec<Type>>,
    pub globals: HashMap<Id, Global<'a>>,
    pub functions: HashMap<Id, Function>,
    /// Whether each imported instruction set is OpenCL's. The others have no effect.
    sets: HashMap<Id, bool>,
    /// The names that the module shares with others.
    shared: HashSet<String>,
    kernel_names: HashSet<String>,
    pub declarations: Declarations,
    /// The IR of the types and the variables.
    pub text: String,
}

pub enum Global<'a> {
    Constant(Value),
    /// A constant to SPIR-V but not to LLVM. Each function that uses it starts by computing it.
    Computed(Instruction<'a>),
}

/// The name and the linkage of a function or a variable.
pub struct Symbol {
    /// The operand that names it.
    pub text: String,
    /// None if other modules cannot see it.
    pub linkage: Option<LinkageType>,
}

impl Symbol {
    /// LLVM's linkage for its definition.
    pub fn keyword(&self) -> &'static str {
        match self.linkage {
            None => "internal",
            Some(LinkageType::Export) => "",
            // Unlike `linkonce_odr`, this stays for a module that is linked later.
            Some(_) => "weak_odr",
        }
    }
}

impl<'a> Scope<'a> {
    pub fn new(il: &'a Il, options: &'a CompileOptions) -> Self {
        Self {
            il,
            options,
            annotations: Annotations::default(),
            types: HashMap::new(),
            fields: HashMap::new(),
            globals: HashMap::new(),
            functions: HashMap::new(),
            sets: HashMap::new(),
            shared: HashSet::new(),
            kernel_names: HashSet::new(),
            declarations: Declarations::default(),
            text: format!("target datalayout = \"{LAYOUT}\"\ntarget triple = \"{TRIPLE}\"\n"),
        }
    }

    /// Reads an instruction that is outside all functions.
    pub fn read(&mut self, instruction: Instruction<'a>, log: &mut String) -> Result<()> {
        if instruction.op == Op::EntryPoint && !self.kernel_names.insert(instruction.text(2)?) {
            refuse!("another kernel has the same name");
        }
        if self.has_no_effect(instruction)
            || self.annotations.read(instruction)?
            || self.read_type(instruction)?
        {
            return Ok(());
        }
        let global = match instruction.op {
            Op::Capability | Op::Extension => return warn_if_unknown(instruction, log),
            Op::ExtInstImport => return self.import_set(instruction),
            Op::MemoryModel => return Ok(()),
            Op::Variable | Op::UntypedVariableKHR => self.read_variable(instruction)?,
            _ => self.read_constant(instruction)?,
        };
        let id = instruction.word(1)?;
        if self.globals.insert(id, global).is_some() {
            refuse!("%{id} is defined twice");
        }
        Ok(())
    }

    /// Whether an instruction, wherever it is, only describes the source.
    pub fn has_no_effect(&self, instruction: Instruction) -> bool {
        match instruction.op {
            Op::Nop | Op::Line | Op::NoLine => true,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
                instruction.word(2).is_ok_and(|set| self.sets.get(&set) == Some(&false))
            }
            _ => false,
        }
    }

    pub fn is_opencl_set(&self, id: Id) -> bool {
        self.sets.get(&id) == Some(&true)
    }

    fn import_set(&mut self, instruction: Instruction) -> Result<()> {
        let name = instruction.text(1)?;
        let is_opencl = OPENCL_SET.to_bytes() == name.as_bytes();
        let is_debug = DEBUG_SETS.iter().any(|set| set.to_bytes() == name.as_bytes());
        if !is_opencl && !is_debug && !name.starts_with("NonSemantic.") {
            refuse!("the instruction set {name:?} is not supported");
        }
        self.sets.insert(instruction.word(0)?, is_opencl);
        Ok(())
    }

    pub fn constant(&self, id: Id) -> Result<&Value> {
        match self.globals.get(&id) {
            Some(Global::Constant(value)) => Ok(value),
            _ => refuse!("%{id} is not a constant"),
        }
    }

    pub fn symbol(&mut self, id: Id) -> Result<Symbol> {
        // A kernel's function is often exported under the kernel's own name, which the entry point takes.
        let (name, linkage) = match self.annotations.linkage(id)? {
            Some((name, linkage)) if !self.kernel_names.contains(&name) => {
                self.shared.insert(name.clone());
                (name, Some(linkage))
            }
            _ => (self.annotations.private_name(id), None),
        };
        Ok(Symbol { text: format!("@{}", quote(&name)), linkage })
    }

    pub fn has_option(&self, option: &str) -> bool {
        self.options.arguments.iter().any(|given| given == option)
    }

    /// Declares the functions that the translation calls, but for those that the module names itself.
    pub fn declarations(&self) -> String {
        let all = self.declarations.take().into_iter();
        all.filter(|(name, _)| !self.shared.contains(name)).map(|(_, line)| line).collect()
    }
}

/// Compilers declare more than their kernels use, so only an instruction that cannot be translated fails.
fn warn_if_unknown(instruction: Instruction, log: &mut String) -> Result<()> {
    let unknown = if instruction.op == Op::Capability {
        let number = instruction.word(0)?;
        let name = Capability::from_u32(number).map_or(number.to_string(), |known| format!("{known:?}"));
        support::capabilities().all(|known| known != number).then(|| format!("capability {name}"))
    } else {
        let name = instruction.text(0)?;
        support::extensions()
            .all(|known| known.to_bytes() != name.as_bytes())
            .then(|| format!("extension {name:?}"))
    };
    if let Some(what) = unknown {
        *log += &format!("warning: the SPIR-V {what} is not supported\n");
    }
    Ok(())
}
