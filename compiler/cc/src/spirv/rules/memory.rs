//! Loads, stores, copies and addresses.

use spirv::{MemoryAccess, Op};

use super::Rule;
use crate::spirv::Result;
use crate::spirv::body::Operation;
use crate::spirv::code::{Value, list};
use crate::spirv::types::{I64, Sign, Type};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::Load => load,
        Op::AccessChain | Op::UntypedAccessChainKHR => |s| chain(s, "", Some(Value::i32(0))),
        Op::InBoundsAccessChain | Op::UntypedInBoundsAccessChainKHR => {
            |s| chain(s, "inbounds", Some(Value::i32(0)))
        }
        Op::PtrAccessChain | Op::UntypedPtrAccessChainKHR => |s| chain(s, "", None),
        Op::InBoundsPtrAccessChain | Op::UntypedInBoundsPtrAccessChainKHR => |s| chain(s, "inbounds", None),
        Op::PtrEqual => |s| Ok(s.code.compare("icmp eq", &s.value(0)?, &s.value(1)?)),
        Op::PtrNotEqual => |s| Ok(s.code.compare("icmp ne", &s.value(0)?, &s.value(1)?)),
        Op::PtrDiff => difference,
        Op::SizeOf => |s| s.code.resize(&size_of_target(s, &s.value(0)?)?, s.ty.bits()?, Sign::Unsigned),
        _ => return None,
    })
}

/// One set of memory operands.
struct Access {
    volatile: bool,
    align: Option<u32>,
    /// The operand after them.
    end: usize,
}

impl Access {
    /// The set that starts at operand `start`, for the pointer at operand `pointer`.
    fn at(s: &Operation, start: usize, pointer: usize) -> Result<Self> {
        let mask = MemoryAccess::from_bits_retain(s.word(start).unwrap_or(0));
        let align = mask.contains(MemoryAccess::ALIGNED).then(|| s.word(start + 1)).transpose()?;
        let with_operands =
            mask - MemoryAccess::VOLATILE - MemoryAccess::NONTEMPORAL - MemoryAccess::NON_PRIVATE_POINTER;
        Ok(Self {
            volatile: mask.contains(MemoryAccess::VOLATILE) || s.body.is_volatile(s.word(pointer)?),
            align: align.filter(|&align| align != 0),
            end: start + 1 + with_operands.bits().count_ones() as usize,
        })
    }

    /// Without an alignment, LLVM takes the type's own, as OpenCL does.
    fn spell(&self, opcode: &str, operands: String) -> String {
        let align = self.align.map_or(String::new(), |align| format!(", align {align}"));
        format!("{opcode} {}{operands}{align}", if self.volatile { "volatile " } else { "" })
    }
}

fn load(s: &Operation) -> Result<Value> {
    Ok(s.code.emit(&s.ty, Access::at(s, 1, 0)?.spell("load", format!("{}, {}", s.ty, s.value(0)?))))
}

pub fn store(s: &Operation) -> Result<()> {
    s.code.line(Access::at(s, 2, 0)?.spell("store", format!("{}, {}", s.value(1)?, s.value(0)?)));
    Ok(())
}

pub fn copy(s: &Operation) -> Result<()> {
    let (to, from) = (s.value(0)?, s.value(1)?);
    let (size, start) = match s.op {
        Op::CopyMemory => {
            (size_of_target(s, if let Type::Pointer(_, None) = to.ty { &from } else { &to })?, 2)
        }
        _ => (s.code.resize(&s.value(2)?, 64, Sign::Unsigned)?, 3),
    };
    // One set of operands is for both sides.
    let writing = Access::at(s, start, 0)?;
    let reading = Access::at(s, if s.has(writing.end) { writing.end } else { start }, 1)?;
    let side = |pointer: &Value, access: &Access| {
        Value::new(&pointer.ty, format_args!("align {} {}", access.align.unwrap_or(1), pointer.text))
    };
    let name = format!("llvm.memcpy.p{}.p{}.i64", to.ty.space()?, from.ty.space()?);
    let volatile = Value::new(&Type::Int(1), writing.volatile || reading.volatile);
    s.code.call(&name, &Type::Void, &[side(&to, &writing), side(&from, &reading), size, volatile]);
    Ok(())
}

/// A pointer without a type counts bytes.
fn size_of_target(s: &Operation, pointer: &Value) -> Result<Value> {
    let ty =
        if let Type::Pointer(_, None) = pointer.ty { Type::Int(8) } else { s.scope.pointee(&pointer.ty)? };
    Ok(Value::new(&I64, format_args!("ptrtoint (ptr getelementptr ({ty}, ptr null, i64 1) to i64)")))
}

fn difference(s: &Operation) -> Result<Value> {
    let (a, b) = (s.value(0)?, s.value(1)?);
    let bytes = s.code.binary("sub", &s.code.cast("ptrtoint", &a, &I64), &s.code.cast("ptrtoint", &b, &I64));
    s.code.resize(&s.code.binary("sdiv", &bytes, &size_of_target(s, &a)?), s.ty.bits()?, Sign::Signed)
}

/// `element` stands in for the first index, in the instructions that have none.
fn chain(s: &Operation, bounds: &str, element: Option<Value>) -> Result<Value> {
    // Without types on pointers, the type to step through is an operand of its own.
    let stated = s.scope.types.get(&s.word(0)?);
    let first = usize::from(stated.is_some());
    let base = s.value(first)?;
    let mut indices: Vec<_> = element.into_iter().chain(s.values(first + 1)?).collect();
    if indices.iter().all(|index| index.integer() == Ok(0)) {
        return Ok(base);
    }
    let source = stated.cloned().map_or_else(|| s.scope.pointee(&base.ty), Ok)?;
    let mut ty = source.clone();
    for index in &mut indices[1..] {
        // LLVM numbers fields only with 32 bits.
        let field = if let Type::Struct(_) = ty { Some(index.integer()?) } else { None };
        ty = s.scope.part(&ty, field.unwrap_or(0))?;
        if let Some(field) = field {
            *index = Value::i32(field as u32);
        }
    }
    let operands = format!("{source}, {base}, {}", list(&indices));
    Ok(if base.is_constant() && indices.iter().all(Value::is_constant) {
        Value::new(&base.ty, format_args!("getelementptr {bounds} ({operands})"))
    } else {
        s.code.emit(&base.ty, format_args!("getelementptr {bounds} {operands}"))
    })
}
