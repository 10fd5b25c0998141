//! Calls of OpenCL C's built-in functions, by the symbols that clang gives their overloads.

use super::code::{Code, Value};
use super::types::{GENERIC, Sign, Type};
use super::{Result, refuse};
use crate::program::space;

/// A value, and the type that OpenCL C has for it.
pub struct Argument {
    value: Value,
    /// That type's spelling in a symbol, from the outside in: a pointer's is `P` and then its target's.
    layers: Result<Vec<String>>,
}

/// The qualifiers of a pointer parameter's pointee.
#[derive(Clone, Copy)]
pub enum Target {
    Plain,
    Const,
    Atomic,
}

impl Value {
    pub fn with(&self, sign: Sign) -> Argument {
        Argument { value: self.clone(), layers: layers(&self.ty, sign) }
    }

    pub fn signed(&self) -> Argument {
        self.with(Sign::Signed)
    }

    pub fn unsigned(&self) -> Argument {
        self.with(Sign::Unsigned)
    }

    /// As a value of one of OpenCL C's enumerations.
    pub fn named(&self, enumeration: &str) -> Argument {
        Argument { value: self.clone(), layers: Ok(vec![identifier(enumeration)]) }
    }

    pub fn pointing_to(&self, target: Target, ty: &Type, sign: Sign) -> Argument {
        let spell = || {
            let space = match self.ty.space()? {
                space::PRIVATE => String::new(),
                space => format!("U3AS{space}"),
            };
            let qualifiers = match target {
                Target::Plain => vec![space],
                Target::Const => vec![space + "K"],
                Target::Atomic => vec![space + "V", "U7_Atomic".into()],
            };
            Ok([vec!["P".into()], qualifiers, layers(ty, sign)?].concat())
        };
        Argument { value: self.clone(), layers: spell() }
    }
}

/// OpenCL C's name for a number, and its letter in a symbol.
fn number(ty: &Type, sign: Sign) -> Result<(&'static str, &'static str)> {
    let [signed, unsigned] = match ty {
        Type::Int(8) => [("char", "c"), ("uchar", "h")],
        Type::Int(16) => [("short", "s"), ("ushort", "t")],
        Type::Int(32) => [("int", "i"), ("uint", "j")],
        Type::Int(64) => [("long", "l"), ("ulong", "m")],
        Type::Float(16) => [("half", "Dh"); 2],
        Type::Float(32) => [("float", "f"); 2],
        Type::Float(64) => [("double", "d"); 2],
        _ => refuse!("it cannot take the type {ty}"),
    };
    Ok(if sign == Sign::Signed { signed } else { unsigned })
}

/// OpenCL C's name for a number or a vector.
pub fn type_name(ty: &Type, sign: Sign) -> Result<String> {
    Ok(format!("{}{}", number(ty.scalar(), sign)?.0, length(ty)))
}

/// The suffix of a name for a vector of this length.
pub fn length(ty: &Type) -> String {
    if let Type::Vector(_, length) = ty { length.to_string() } else { String::new() }
}

fn identifier(name: &str) -> String {
    format!("{}{name}", name.len())
}

fn layers(ty: &Type, sign: Sign) -> Result<Vec<String>> {
    Ok(match ty {
        Type::Vector(element, length) => vec![format!("Dv{length}_"), number(element, sign)?.1.into()],
        Type::Image(image) => {
            vec![identifier(&format!("ocl_{}_{}", image.name(), ["ro", "wo", "rw"][image.access as usize]))]
        }
        Type::Sampler => vec![identifier("ocl_sampler")],
        Type::Event => vec![identifier("ocl_event")],
        Type::DeviceEvent => vec![identifier("ocl_clkevent")],
        Type::ReserveId => vec![identifier("ocl_reserveid")],
        _ => vec![number(ty, sign)?.1.into()],
    })
}

/// Mangles as the Itanium C++ ABI does, where a repeated type becomes a numbered substitution.
fn symbol(name: &str, parameters: &[Vec<String>]) -> String {
    let (mut symbol, mut seen) = (format!("_Z{}", identifier(name)), Vec::<&[String]>::new());
    for layers in parameters {
        // The outermost layer from which the rest of the type has been seen, and that substitution's number.
        let known =
            (0..layers.len()).find_map(|at| Some((at, seen.iter().position(|ty| *ty == &layers[at..])?)));
        let new = known.map_or(layers.len(), |(at, _)| at);
        symbol += &layers[..new].concat();
        match known {
            Some((_, 0)) => symbol += "S_",
            Some((_, index)) => symbol += &format!("S{}_", index - 1),
            None => {}
        }
        // A built-in type is never a substitution candidate.
        let is_letter = |ty: &&[String]| matches!(ty, [only] if only.starts_with(char::is_alphabetic));
        seen.extend((0..new).rev().map(|at| &layers[at..]).filter(|ty| !is_letter(ty)));
    }
    if parameters.is_empty() { symbol + "v" } else { symbol }
}

impl Code<'_> {
    /// An operand as the functions for pipes and child launches take it: a pointer is generic, and an integer has 32 bits.
    pub fn as_library_takes(&self, value: Value) -> Result<Value> {
        match value.ty {
            Type::Pointer(..) => self.cast_pointer(&value, &GENERIC),
            Type::Int(_) => self.resize(&value, 32, Sign::Unsigned),
            _ => Ok(value),
        }
    }

    pub fn builtin(
        &self,
        name: &str,
        result: &Type,
        arguments: impl IntoIterator<Item = Argument>,
    ) -> Result<Value> {
        let (values, types): (Vec<_>, Vec<_>) = arguments.into_iter().map(|a| (a.value, a.layers)).unzip();
        let types: Vec<_> = types.into_iter().collect::<Result<_>>()?;
        Ok(self.call(&symbol(name, &types), result, &values))
    }
}
