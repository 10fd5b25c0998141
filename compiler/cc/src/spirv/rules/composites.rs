//! Taking vectors, arrays and structures apart, and putting them together.

use spirv::Op;

use super::Rule;
use crate::spirv::body::Operation;
use crate::spirv::code::Value;
use crate::spirv::types::Type;
use crate::spirv::{Result, refuse};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::CompositeExtract => {
            |s| s.operands.rest(1).iter().try_fold(s.value(0)?, |whole, &index| extract(s, &whole, index))
        }
        Op::CompositeInsert => |s| insert(s, &s.value(1)?, s.value(0)?, s.operands.rest(2)),
        Op::CompositeConstruct => construct,
        Op::VectorExtractDynamic => |s| {
            Ok(s.code.emit(
                s.value(0)?.ty.scalar(),
                format_args!("extractelement {}, {}", s.value(0)?, s.value(1)?),
            ))
        },
        Op::VectorInsertDynamic => |s| {
            let (vector, component, index) = (s.value(0)?, s.value(1)?, s.value(2)?);
            Ok(s.code.emit(&vector.ty, format_args!("insertelement {vector}, {component}, {index}")))
        },
        Op::VectorShuffle => shuffle,
        Op::Select => |s| Ok(s.code.select(&s.value(0)?, &s.value(1)?, &s.value(2)?)),
        Op::CopyLogical => |s| retype(s, s.value(0)?, &s.ty),
        _ => return None,
    })
}

fn extract(s: &Operation, whole: &Value, index: u32) -> Result<Value> {
    let part = s.scope.part(&whole.ty, index.into())?;
    Ok(match whole.ty {
        Type::Vector(..) => s.code.component(whole, index),
        _ => s.code.emit(&part, format_args!("extractvalue {whole}, {index}")),
    })
}

fn insert(s: &Operation, whole: &Value, part: Value, path: &[u32]) -> Result<Value> {
    let [index, deeper @ ..] = path else { return Ok(part) };
    let inner = insert(s, &extract(s, whole, *index)?, part, deeper)?;
    Ok(s.code.insert(whole, &inner, *index))
}

fn construct(s: &Operation) -> Result<Value> {
    let parts = s.values(0)?;
    Ok(match s.ty {
        Type::Vector(..) => s.code.construct(&s.ty, parts.iter().flat_map(|part| s.code.components(part))),
        _ => s.code.construct(&s.ty, parts),
    })
}

/// LLVM shuffles only vectors of one length, so the shorter grows first.
fn shuffle(s: &Operation) -> Result<Value> {
    let (a, b) = (s.value(0)?, s.value(1)?);
    let (first, length) = (a.ty.components(), a.ty.components().max(b.ty.components()));
    let pick = |a: &Value, b: &Value, indices: Value| {
        let ty = Type::Vector(a.ty.scalar().clone().into(), indices.ty.components());
        s.code.emit(&ty, format_args!("shufflevector {a}, {b}, {indices}"))
    };
    let [a, b] = [a, b].map(|vector| match vector.ty.components() {
        own if own == length => vector,
        own => {
            pick(&vector, &vector, Value::indices((0..length).map(|index| (index < own).then_some(index))))
        }
    });
    let place = |&index: &u32| match index {
        u32::MAX => None,
        _ if index < first => Some(index),
        _ => Some((index - first).saturating_add(length)),
    };
    Ok(pick(&a, &b, Value::indices(s.operands.rest(2).iter().map(place))))
}

/// Copies a value part by part, into a type that has the same parts.
fn retype(s: &Operation, value: Value, to: &Type) -> Result<Value> {
    let count = match to {
        _ if value.ty.to_string() == to.to_string() => return Ok(value),
        Type::Array(_, length) => u32::try_from(*length).unwrap_or(u32::MAX),
        Type::Struct(id) => s.scope.fields.get(id).map_or(0, Vec::len) as u32,
        _ => refuse!("{} cannot be copied to {to}", value.ty),
    };
    let parts =
        (0..count).map(|index| retype(s, extract(s, &value, index)?, &s.scope.part(to, index.into())?));
    Ok(s.code.construct(to, parts.collect::<Result<Vec<_>>>()?))
}
