//! Lowers `printf`.
//!
//! A device cannot format text or reach the application's output. So each call builds a record on the stack, with
//! the index of its format string and its tagged arguments, and appends that to the launch's printf buffer. The
//! host formats the records afterwards. `ochre_compiler::printf` describes their layout.

use ochre_compiler::printf::{Class, Precision, Tag, string_conversions};

use super::space;
use crate::llvm::{Builder, IntPredicate, Module, Value};

/// The library function that appends a record to the buffer. Those that append a string start with this name too.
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
    let (globals, strings): (Vec<_>, Vec<_>) = literals.unzip();
    for call in calls {
        let format = globals.iter().position(|&global| global == call.operand(0));
        let texts = format.map(|index| string_conversions(&strings[index])).unwrap_or_default();
        call.replace_with(write_record(&Builder::before(call), &call.arguments(), &globals, &texts));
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

/// `texts` are the format's `%s` conversions, if the format is known.
fn write_record(b: &Builder, arguments: &[Value], literals: &[Value], texts: &[(usize, Precision)]) -> Value {
    let layout = b.module().layout();
    let mut fields = vec![(4, b.resize(literal_index(b, arguments[0], literals), 32))];
    let mut size = 8;
    for (index, &argument) in arguments[1..].iter().enumerate() {
        let ty = argument.ty();
        let (class, value) = if ty.is_pointer() {
            let (class, place) = match texts.iter().find(|&&(text, _)| text == index) {
                Some(&(_, precision)) if !literals.contains(&argument) => {
                    (Class::Text, copy_text(b, argument, precision, arguments[index]))
                }
                _ => (Class::Pointer, literal_index(b, argument, literals)),
            };
            let pair = b.swizzle(b.cast_pointer(argument, b.cx.int(64)), [0, 0]);
            (class, b.insert_element(pair, place, b.cx.i32(1)))
        } else if ty.is_int() && ty.bits() > 64 {
            // `long long` has 128 bits, but `%lld` is written for a C in which it has 64.
            (Class::Integer, b.resize(argument, 64))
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

/// Emits a call that copies a string to the buffer, and gives the copy's offset. `before` is the argument before it.
fn copy_text(b: &Builder, text: Value, precision: Precision, before: Value) -> Value {
    let limit = match precision {
        Precision::Fixed(bytes) => b.cx.i32(bytes as u32),
        // A negative precision counts as none, and so does the large number that it is here.
        Precision::Argument if before.ty().is_int() => b.resize(before, 32),
        Precision::Argument | Precision::Unlimited => b.cx.i32(u32::MAX),
    };
    b.call_named(&format!("{PRINT}_text_{}", text.ty().pointer_space()), b.cx.int(64), &[text, limit])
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
