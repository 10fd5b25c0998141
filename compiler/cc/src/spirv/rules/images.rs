//! Images and samplers. A sampled image is the pair of them.

use spirv::{Dim, ImageOperands, Op, SamplerAddressingMode, SamplerFilterMode};

use super::Rule;
use crate::spirv::body::Operation;
use crate::spirv::code::Value;
use crate::spirv::library::Argument;
use crate::spirv::types::{I32, I64, Image, Sign, Type};
use crate::spirv::{Result, refuse};

/// `CLK_R` and `CLK_SNORM_INT8`. SPIR-V has the same orders and data types, from 0.
const FIRST_ORDER: u32 = 0x10b0;
const FIRST_DATA_TYPE: u32 = 0x10d0;

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::ConstantSampler => sampler,
        Op::SampledImage => |s| Ok(s.code.construct(&s.ty, [s.value(0)?, s.value(1)?])),
        Op::Image => |s| Ok(operand(s)?.1),
        Op::ImageRead | Op::ImageSampleExplicitLod => read,
        Op::ImageQueryOrder => |s| query_format(s, "get_image_channel_order", FIRST_ORDER),
        Op::ImageQueryFormat => |s| query_format(s, "get_image_channel_data_type", FIRST_DATA_TYPE),
        Op::ImageQuerySize | Op::ImageQuerySizeLod => query_size,
        _ => return None,
    })
}

/// Makes OpenCL C's `CLK_*` flags, and passes them on as clang does.
fn sampler(s: &Operation) -> Result<Value> {
    let addressing = s.operands.choice(0, SamplerAddressingMode::from_u32)? as u32;
    let filter = s.operands.choice(2, SamplerFilterMode::from_u32)? as u32;
    let flags = u32::from(s.word(1)? != 0) | addressing << 1 | 0x10 << filter;
    Ok(s.code.call("__translate_sampler_initializer", &Type::Sampler, &[Value::i32(flags)]))
}

/// The first operand: the kind of image, the image, and its sampler if it has one.
fn operand(s: &Operation) -> Result<(Image, Value, Option<Value>)> {
    let value = s.value(0)?;
    let part = |ty, index| s.code.emit(&ty, format_args!("extractvalue {value}, {index}"));
    match value.ty {
        Type::Image(image) => Ok((image, value, None)),
        Type::SampledImage(image) => Ok((image, part(Type::Image(image), 0), Some(part(Type::Sampler, 1)))),
        _ => refuse!("{} is not an image", value.ty),
    }
}

/// Truncates a vector, or pads it with zeros.
fn fit(s: &Operation, value: &Value, length: u32) -> Value {
    if value.ty.components() == length {
        return value.clone();
    }
    s.code.construct(
        &value.ty.scalar().times(length),
        s.code.components(value).into_iter().take(length as usize),
    )
}

fn dimensions(image: Image) -> usize {
    match image.dim {
        Dim::Dim2D => 2,
        Dim::Dim3D => 3,
        _ => 1,
    }
}

/// The second operand, with as many components as OpenCL C has for this kind of image.
fn coordinate(s: &Operation, image: Image) -> Result<Argument> {
    let length = (dimensions(image) as u32 + u32::from(image.arrayed)).next_power_of_two();
    let place = s.value(1)?;
    let place = if place.ty.is_float() { place } else { s.code.resize(&place, 32, Sign::Signed)? };
    Ok(fit(s, &place, length).signed())
}

/// A pixel's type in OpenCL C, and the suffix of its functions' names. The image operands are at `index`.
fn pixel(s: &Operation, image: Image, colour: &Type, index: usize) -> Result<(Type, Sign, &'static str)> {
    let operands = ImageOperands::from_bits_retain(s.word(index).unwrap_or(0));
    let known = ImageOperands::LOD
        | ImageOperands::SIGN_EXTEND
        | ImageOperands::ZERO_EXTEND
        | ImageOperands::NONTEMPORAL;
    if !known.contains(operands) {
        refuse!("the image operands {:#x} are not supported", (operands - known).bits());
    }
    // The format alone decides how the library extends and saturates, so either sign would do.
    let (sign, suffix) = match colour.scalar() {
        Type::Float(16) => (Sign::Signed, "h"),
        Type::Float(32) => (Sign::Signed, "f"),
        Type::Int(32) if operands.contains(ImageOperands::SIGN_EXTEND) => (Sign::Signed, "i"),
        Type::Int(32) => (Sign::Unsigned, "ui"),
        _ => refuse!("a pixel cannot be {colour}"),
    };
    Ok((colour.scalar().times(if image.depth { 1 } else { 4 }), sign, suffix))
}

fn read(s: &Operation) -> Result<Value> {
    let (kind, image, sampler) = operand(s)?;
    let (ty, _, suffix) = pixel(s, kind, &s.ty, 2)?;
    let arguments = [Some(image.signed()), sampler.as_ref().map(Value::signed), Some(coordinate(s, kind)?)];
    let colour = s.code.builtin(&format!("read_image{suffix}"), &ty, arguments.into_iter().flatten())?;
    Ok(fit(s, &colour, s.ty.components()))
}

pub fn write(s: &Operation) -> Result<()> {
    let ((kind, image, _), colour) = (operand(s)?, s.value(2)?);
    let (ty, sign, suffix) = pixel(s, kind, &colour.ty, 3)?;
    let arguments = [image.signed(), coordinate(s, kind)?, fit(s, &colour, ty.components()).with(sign)];
    s.code.builtin(&format!("write_image{suffix}"), &Type::Void, arguments).map(drop)
}

fn query_format(s: &Operation, name: &str, first: u32) -> Result<Value> {
    let answer = s.code.builtin(name, &I32, [operand(s)?.1.signed()])?;
    s.code.resize(&s.code.binary("sub", &answer, &Value::i32(first)), s.ty.bits()?, Sign::Unsigned)
}

fn query_size(s: &Operation) -> Result<Value> {
    let (kind, image, _) = operand(s)?;
    let sides = [("width", I32), ("height", I32), ("depth", I32)].into_iter().take(dimensions(kind));
    let ask = |(name, ty)| {
        let size = s.code.builtin(&format!("get_image_{name}"), &ty, [image.signed()])?;
        s.code.resize(&size, s.ty.bits()?, Sign::Unsigned)
    };
    let sizes = sides.chain(kind.arrayed.then_some(("array_size", I64))).take(s.ty.components() as usize);
    Ok(s.code.construct(&s.ty, sizes.map(ask).collect::<Result<Vec<_>>>()?))
}
