//! Lowers `printf`.
//!
//! A device cannot format text or reach the application's output. So each call builds a record on the stack, with
//! the index of its format string and its tagged arguments, and appends that to the launch's printf buffer. The
//! host formats the records afterwards. `ochre_compiler::printf` describes their layout.

use ochre_compiler::printf::{Class, Tag};

use super::space;
use crate::llvm::{Builder, IntPredicate, Module, Value};

/// The library function that appends a record to the buffer.
pub const PRINT: &str = "__ochre_print";

/// The index of a string that is not a literal.
const UNKNOWN: u64 = u32::MAX as u64;

/// Replaces the calls, and gives the strings that their records name by index.
pub fn lower(module: Module) -> Vec<Vec<u8>> {
    let calls =
        module.function("printf").filter(|f| f.is_declaration()).map(Value::users).unwrap_or_default();
    if calls.is_empty() {
        return Vec::new();
    }
    let literals = module.variables().into_iter().filter_map(|global| Some((global, literal(global)?)));
    let (globals, strings): (Vec<_>, _) = literals.unzip();
    for call in calls {
        call.replace_with(write_record(&Builder::before(call), &call.arguments(), &globals));
    }
    strings
}

fn literal(global: Value) -> Option<Vec<u8>> {
    let value = global.initializer().filter(|_| global.ty().points_into(space::CONSTANT))?;
    if !value.ty().is_array() || value.ty().element() != global.context().int(8) {
        return None;
    }
    let bytes = if value.is_string() { value.string() } else { vec![0] };
    Some(bytes[..bytes.iter().position(|&byte| byte == 0)?].to_vec())
}

fn write_record(b: &Builder, arguments: &[Value], literals: &[Value]) -> Value {
    let layout = b.module().layout();
    let mut fields = vec![(4, b.resize(literal_index(b, arguments[0], literals), 32))];
    let mut size = 8;
    for &argument in &arguments[1..] {
        let ty = argument.ty();
        let (class, value) = if ty.is_pointer() {
            let pair = b.swizzle(b.cast_pointer(argument, b.cx.int(64)), [0, 0]);
            (Class::Pointer, b.insert_element(pair, literal_index(b, argument, literals), b.cx.i32(1)))
        } else {
            (if ty.scalar().is_int() { Class::Integer } else { Class::Float }, argument)
        };
        let tag = Tag {
            class,
            width: layout.size(value.ty().scalar()) as u8,
            count: value.ty().components() as u8,
        };
        fields.extend([(size, b.cx.i32(tag.word())), (size + 4, value)]);
        size += 4 + tag.payload() as u64;
    }
    let record = b.alloca(b.cx.bytes(size), 4);
    b.store(b.cx.i32(size as u32), record, 4);
    for (offset, value) in fields {
        b.store(value, b.offset(record, offset), 4);
    }
    b.call_named(PRINT, b.cx.int(32), &[record])
}

/// The index of the literal that `pointer` points to: a constant if that is known, or else a chain of comparisons.
fn literal_index(b: &Builder, pointer: Value, literals: &[Value]) -> Value {
    if let Some(index) = literals.iter().position(|&literal| literal == pointer) {
        return b.cx.i64(index as u64);
    }
    let candidates = (0..).zip(literals).filter(|(_, literal)| literal.ty() == pointer.ty());
    candidates.fold(b.cx.i64(UNKNOWN), |otherwise, (index, &literal)| {
        b.select(b.compare(IntPredicate::LLVMIntEQ, pointer, literal), b.cx.i64(index), otherwise)
    })
}
