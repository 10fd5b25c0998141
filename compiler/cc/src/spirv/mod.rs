//! SPIR-V to portable IR.
//!
//! The translator writes the IR as text, and LLVM's parser and verifier then check it. So an
//! instruction with the wrong types is an error in the log, and never a misuse of LLVM's interface.
//!
//! `scope` reads what comes before the functions. `body` translates each function by the rules in
//! `rules/`, which call the built-in library wherever OpenCL C has a function of the same meaning.

mod annotations;
mod body;
mod code;
mod constants;
mod control;
mod functions;
mod kernels;
mod library;
mod rules;
mod scope;
mod types;
mod variables;

use ::spirv::Op;
use ochre_compiler::il::{self, Il, Instruction};
use ochre_compiler::options::CompileOptions;

use self::scope::Scope;
use crate::llvm::{Context, Module};

/// The error is a reason for the log. [`at`] adds the instruction that it is about.
type Result<T> = std::result::Result<T, String>;

/// The number by which a module names a type, a value, a block or a function.
type Id = u32;

/// The triple and the data layout of portable IR, as clang sets them.
const TRIPLE: &str = "nvptx64-unknown-unknown";
const LAYOUT: &str = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";

/// Translates one module, and adds warnings and errors to `log`.
pub fn translate(cx: Context, il: &Il, options: &CompileOptions, log: &mut String) -> Option<Module> {
    match write(il, options, log).and_then(|text| read(cx, &text)) {
        Ok(module) => Some(module),
        Err(reason) => {
            *log += &format!("error: in the SPIR-V module: {reason}\n");
            None
        }
    }
}

fn write(il: &Il, options: &CompileOptions, log: &mut String) -> Result<String> {
    let all: Vec<_> = il::instructions(il.words()).collect::<Result<_>>()?;
    let (mut scope, mut bodies, mut rest) = (Scope::new(il, options), Vec::new(), &all[..]);
    while let Some(&first) = rest.first() {
        let mut length = 1;
        if first.op == Op::Function {
            let end = rest.iter().position(|instruction| instruction.op == Op::FunctionEnd);
            length += end.ok_or_else(|| at(first)("it has no end".into()))?;
            bodies.push(scope.declare_function(&rest[..length - 1]).map_err(at(first))?);
        } else {
            scope.read(first, log).map_err(at(first))?;
        }
        rest = &rest[length..];
    }
    let mut text = scope.text.clone();
    for (id, instructions) in bodies {
        text += &functions::write(&scope, id, instructions)?;
    }
    // Khronos's translator also makes an entry point of each block, or of a function that calls it.
    let has_blocks = all.iter().any(|instruction| rules::takes_block(instruction.op));
    let is_for_block = |entry| has_blocks && kernels::takes_literal(&scope, entry);
    for entry in scope.annotations.entries.iter().filter(|entry| !is_for_block(entry)) {
        text += &kernels::write(&scope, entry).map_err(at(*entry))?;
    }
    Ok(text + &scope.declarations())
}

/// Says which instruction a reason is about.
fn at(instruction: Instruction) -> impl Fn(String) -> String {
    move |reason| format!("{instruction}: {reason}")
}

fn read(cx: Context, text: &str) -> Result<Module> {
    let module = cx.try_parse(text).map_err(|message| {
        let mut lines = message.lines();
        let reason =
            lines.next().and_then(|line| line.split_once("error: ")).map_or(&*message, |parts| parts.1);
        match lines.next().and_then(|line| line.rsplit_once(code::ORIGIN)) {
            Some((_, instruction)) => format!("{instruction}: {reason}"),
            None => reason.to_owned(),
        }
    })?;
    module.verify().map_err(|faults| faults.lines().take(3).collect::<Vec<_>>().join("\n"))?;
    Ok(module)
}

/// Fails with a formatted reason.
macro_rules! refuse {
    ($($reason:tt)+) => {
        return Err(format!($($reason)+))
    };
}

use refuse;
