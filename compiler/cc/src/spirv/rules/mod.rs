//! How each instruction in a block is translated.

mod atomics;
mod children;
mod composites;
mod conversions;
mod extended;
mod floats;
mod groups;
mod images;
mod integers;
mod memory;
mod pipes;

use spirv::Op;

pub use self::children::takes_block;
use super::Result;
use super::body::Operation;
use super::code::Value;

/// Translates an instruction that has a result.
type Rule = fn(&Operation) -> Result<Value>;

/// Translates an instruction that has none.
type Effect = fn(&Operation) -> Result<()>;

pub fn rule(op: Op) -> Option<Rule> {
    match op {
        Op::Variable | Op::UntypedVariableKHR => Some(|s| s.variable()),
        Op::FunctionCall => Some(|s| s.call()),
        Op::ExtInst => Some(extended::translate),
        Op::Undef => Some(|s| Ok(Value::new(&s.ty, "undef"))),
        Op::CopyObject | Op::ExpectKHR => Some(|s| s.value(0)),
        _ => {
            let tables = [
                memory::rule,
                integers::rule,
                floats::rule,
                composites::rule,
                conversions::rule,
                atomics::rule,
            ];
            tables
                .into_iter()
                .chain([groups::rule, images::rule, pipes::rule, children::rule])
                .find_map(|table| table(op))
        }
    }
}

pub fn effect(op: Op) -> Option<Effect> {
    Some(match op {
        Op::Store => memory::store,
        Op::CopyMemory | Op::CopyMemorySized => memory::copy,
        Op::AtomicStore | Op::AtomicFlagClear => atomics::store,
        Op::MemoryBarrier => atomics::fence,
        Op::ControlBarrier => groups::barrier,
        Op::GroupWaitEvents => groups::wait,
        Op::ImageWrite => images::write,
        // These are only hints.
        Op::SelectionMerge | Op::LoopControlINTEL | Op::AssumeTrueKHR => |_| Ok(()),
        Op::LifetimeStart | Op::LifetimeStop | Op::UntypedPrefetchKHR => |_| Ok(()),
        _ => return pipes::effect(op).or_else(|| children::effect(op)),
    })
}
