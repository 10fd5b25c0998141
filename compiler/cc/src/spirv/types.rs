//! Types. Each is shown as LLVM spells it.

use std::fmt;
use std::rc::Rc;

use ochre_compiler::il::Instruction;
use spirv::{AccessQualifier, Decoration, Dim, Op, StorageClass};

use super::code::list;
use super::{Id, Result, Scope, refuse};
use crate::program::space;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    /// A Boolean has one bit.
    Int(u32),
    Float(u32),
    Vector(Rc<Type>, u32),
    Array(Rc<Type>, u64),
    /// Its fields are in `Scope::fields`.
    Struct(Id),
    /// An address space, and the pointee type unless the pointer is untyped.
    Pointer(u32, Option<Id>),
    Image(Image),
    Sampler,
    SampledImage(Image),
    /// The event of an asynchronous copy.
    Event,
    Pipe(AccessQualifier),
    ReserveId,
    Queue,
    /// The event of a child launch.
    DeviceEvent,
}

pub const BOOL: Type = Type::Int(1);
pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);
pub const GENERIC: Type = Type::Pointer(space::PRIVATE, None);

/// Whether an instruction treats its integers as signed. SPIR-V's types do not say, and OpenCL C's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub dim: Dim,
    pub depth: bool,
    pub arrayed: bool,
    pub access: AccessQualifier,
}

impl Image {
    /// OpenCL C's name, without `_t`.
    pub fn name(self) -> String {
        let shape = match self.dim {
            Dim::Dim1D => "1d",
            Dim::Dim2D => "2d",
            Dim::Dim3D => "3d",
            _ => "1d_buffer",
        };
        format!(
            "image{shape}{}{}",
            if self.arrayed { "_array" } else { "" },
            if self.depth { "_depth" } else { "" }
        )
    }
}

impl Type {
    /// A vector's element, or any other type itself.
    pub fn scalar(&self) -> &Self {
        if let Self::Vector(element, _) = self { element } else { self }
    }

    /// A vector's length, or 1.
    pub fn components(&self) -> u32 {
        if let Self::Vector(_, length) = self { *length } else { 1 }
    }

    /// A vector of this type, or for a length of 1 the type itself.
    pub fn times(&self, length: u32) -> Self {
        if length == 1 { self.clone() } else { Self::Vector(self.clone().into(), length) }
    }

    /// The width of a number, or of those in a vector.
    pub fn bits(&self) -> Result<u32> {
        match self.scalar() {
            Self::Int(bits) | Self::Float(bits) => Ok(*bits),
            _ => refuse!("a number is expected, and not {self}"),
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self.scalar(), Self::Float(_))
    }

    pub fn space(&self) -> Result<u32> {
        match self {
            Self::Pointer(space, _) => Ok(*space),
            _ => refuse!("a pointer is expected, and not {self}"),
        }
    }

    /// The suffix of an intrinsic's name, for integers of this type.
    pub fn suffix(&self) -> String {
        match self {
            Self::Vector(element, length) => format!("v{length}{}", element.suffix()),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => write!(f, "void"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(16) => write!(f, "half"),
            Self::Float(32) => write!(f, "float"),
            Self::Float(_) => write!(f, "double"),
            Self::Vector(element, length) => write!(f, "<{length} x {element}>"),
            Self::Array(element, length) => write!(f, "[{length} x {element}]"),
            Self::Struct(id) => write!(f, "%struct.{id}"),
            Self::Pointer(space::PRIVATE, _)
            | Self::Event
            | Self::ReserveId
            | Self::Queue
            | Self::DeviceEvent => write!(f, "ptr"),
            Self::Pointer(space, _) => write!(f, "ptr addrspace({space})"),
            Self::Image(_) | Self::Pipe(_) => Self::Pointer(space::GLOBAL, None).fmt(f),
            Self::Sampler => Self::Pointer(space::CONSTANT, None).fmt(f),
            Self::SampledImage(image) => write!(f, "{{{}, {}}}", Self::Image(*image), Self::Sampler),
        }
    }
}

impl Scope<'_> {
    /// Declares a type, and says whether the instruction was one.
    pub fn read_type(&mut self, instruction: Instruction) -> Result<bool> {
        let word = |index| instruction.word(index);
        let ty = match instruction.op {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => BOOL,
            Op::TypeInt if (2..=64).contains(&word(1)?) => Type::Int(word(1)?),
            Op::TypeFloat if matches!(instruction.rest(1), [16 | 32 | 64]) => Type::Float(word(1)?),
            Op::TypeVector if matches!(word(2)?, 2 | 3 | 4 | 8 | 16) => self.ty(word(1)?)?.times(word(2)?),
            Op::TypeArray => Type::Array(self.ty(word(1)?)?.into(), self.constant(word(2)?)?.integer()?),
            Op::TypeStruct => self.declare_struct(word(0)?, instruction.rest(1))?,
            Op::TypeOpaque => {
                self.text += &format!("{} = type opaque\n", Type::Struct(word(0)?));
                Type::Struct(word(0)?)
            }
            Op::TypePointer => Type::Pointer(address_space(instruction)?, Some(word(2)?)),
            Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => {
                Type::Pointer(address_space(instruction)?, None)
            }
            Op::TypeImage => Type::Image(image(instruction)?),
            Op::TypeSampler => Type::Sampler,
            Op::TypeSampledImage => match self.ty(word(1)?)? {
                Type::Image(image) => Type::SampledImage(image),
                other => refuse!("{other} is not an image"),
            },
            Op::TypeEvent => Type::Event,
            Op::TypePipe => Type::Pipe(instruction.choice(1, AccessQualifier::from_u32)?),
            Op::TypeReserveId => Type::ReserveId,
            Op::TypeQueue => Type::Queue,
            Op::TypeDeviceEvent => Type::DeviceEvent,
            // A function type is not needed, since each function repeats its result's and parameters' types.
            Op::TypeFunction => return Ok(true),
            Op::TypeInt | Op::TypeFloat | Op::TypeVector => refuse!("OpenCL has no such type"),
            _ => return Ok(false),
        };
        match self.types.insert(word(0)?, ty) {
            None | Some(Type::Pointer(_, None)) => Ok(true),
            Some(_) => refuse!("%{} is defined twice", word(0)?),
        }
    }

    fn declare_struct(&mut self, id: Id, members: &[Id]) -> Result<Type> {
        let fields: Vec<_> = members.iter().map(|&member| self.ty(member)).collect::<Result<_>>()?;
        self.text += &format!("{} = type {}\n", Type::Struct(id), self.braces(id, &list(&fields)));
        self.fields.insert(id, fields);
        Ok(Type::Struct(id))
    }

    /// Encloses the fields of a structure's type, or of a constant of it.
    pub fn braces(&self, structure: Id, fields: &str) -> String {
        let packed = self.annotations.has(structure, Decoration::CPacked);
        if packed { format!("<{{{fields}}}>") } else { format!("{{{fields}}}") }
    }

    pub fn ty(&self, id: Id) -> Result<Type> {
        self.types.get(&id).cloned().ok_or_else(|| format!("%{id} is not a type"))
    }

    pub fn pointee(&self, pointer: &Type) -> Result<Type> {
        match pointer {
            Type::Pointer(_, Some(pointee)) => self.ty(*pointee),
            _ => refuse!("a pointer to a known type is expected, and not {pointer}"),
        }
    }

    /// The type of one part of a vector, an array or a structure.
    pub fn part(&self, whole: &Type, index: u64) -> Result<Type> {
        let part = match whole {
            Type::Vector(element, _) | Type::Array(element, _) => Some(&**element),
            Type::Struct(id) => self.fields.get(id).and_then(|fields| fields.get(index as usize)),
            _ => None,
        };
        part.cloned().ok_or_else(|| format!("{whole} has no part {index}"))
    }
}

fn address_space(pointer: Instruction) -> Result<u32> {
    Ok(match pointer.choice(1, StorageClass::from_u32)? {
        StorageClass::Function | StorageClass::Generic | StorageClass::Input => space::PRIVATE,
        StorageClass::CrossWorkgroup => space::GLOBAL,
        StorageClass::Workgroup => space::LOCAL,
        StorageClass::UniformConstant => space::CONSTANT,
        class => refuse!("the storage class {class:?} is not supported"),
    })
}

fn image(instruction: Instruction) -> Result<Image> {
    let dim = instruction.choice(2, Dim::from_u32)?;
    let (depth, arrayed, multisampled) = (instruction.word(3)?, instruction.word(4)?, instruction.word(5)?);
    match (dim, depth, arrayed, multisampled) {
        (Dim::Dim2D, 0 | 1, 0 | 1, 0)
        | (Dim::Dim1D, 0, 0 | 1, 0)
        | (Dim::Dim3D | Dim::DimBuffer, 0, 0, 0) => {}
        _ => refuse!("this kind of image is not supported"),
    }
    let access = instruction.choice(8, AccessQualifier::from_u32)?;
    Ok(Image { dim, depth: depth == 1, arrayed: arrayed == 1, access })
}
