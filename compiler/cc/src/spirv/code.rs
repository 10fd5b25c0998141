//! Writing the instructions of one function.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::types::{BOOL, I32, Sign, Type};
use super::{Result, refuse};
use crate::program::space;

/// Starts the comment that says which instruction of the module a line comes from.
pub const ORIGIN: &str = " ; ";

/// The constant of any type that is all zeros.
pub const ZERO: &str = "zeroinitializer";

/// An operand. Its `Display` form has its type first, as LLVM writes an argument.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub text: String,
}

impl Value {
    pub fn new(ty: &Type, text: impl Display) -> Self {
        Self { ty: ty.clone(), text: text.to_string() }
    }

    pub fn i32(number: u32) -> Self {
        Self::new(&I32, number)
    }

    /// A vector of constant integers.
    pub fn indices(indices: impl IntoIterator<Item = Option<u32>>) -> Self {
        let index = |index: Option<u32>| index.map_or(Self::new(&I32, "poison"), Self::i32);
        let all: Vec<_> = indices.into_iter().map(index).collect();
        Self::new(&Type::Vector(I32.into(), all.len() as u32), format_args!("<{}>", list(&all)))
    }

    pub fn is_constant(&self) -> bool {
        !self.text.starts_with('%')
    }

    /// The bits of a constant integer.
    pub fn integer(&self) -> Result<u64> {
        let number = if self.text == ZERO { Ok(0) } else { self.text.parse::<i128>() };
        match (&self.ty, number) {
            (Type::Int(bits), Ok(number)) => Ok(number as u64 & u64::MAX >> (64 - bits)),
            _ => refuse!("an operand must be a constant integer"),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Quotes any text as an LLVM name or string.
pub fn quote(text: &str) -> String {
    let spell = |byte: u8| match byte {
        b'"' | b'\\' | b';' | ..b' ' | 0x7f.. => format!("\\{byte:02X}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", text.bytes().map(spell).collect::<String>())
}

/// The lines that declare functions from outside the module, by name.
pub type Declarations = RefCell<BTreeMap<String, String>>;

pub struct Code<'a> {
    /// The lines that run once, before the first block.
    prologue: RefCell<Vec<String>>,
    lines: RefCell<Vec<String>>,
    in_prologue: Cell<bool>,
    temporaries: Cell<usize>,
    origin: RefCell<String>,
    declarations: &'a Declarations,
}

impl<'a> Code<'a> {
    pub fn new(declarations: &'a Declarations) -> Self {
        Self {
            prologue: RefCell::default(),
            lines: RefCell::default(),
            in_prologue: Cell::new(false),
            temporaries: Cell::new(0),
            origin: RefCell::default(),
            declarations,
        }
    }

    pub fn finish(self) -> String {
        [self.prologue.take(), self.lines.take()].concat().concat()
    }

    pub fn set_origin(&self, origin: impl Display) {
        self.origin.replace(origin.to_string());
    }

    /// Adds a line, and gives its number.
    pub fn line(&self, text: impl Display) -> usize {
        let mut lines = if self.in_prologue.get() { &self.prologue } else { &self.lines }.borrow_mut();
        lines.push(format!("{text}{ORIGIN}{}\n", self.origin.borrow()));
        lines.len() - 1
    }

    /// Adds the rest of a line that is not in the prologue.
    pub fn complete(&self, number: usize, text: &str) {
        let line = &mut self.lines.borrow_mut()[number];
        *line = line.replacen(ORIGIN, &format!("{text}{ORIGIN}"), 1);
    }

    pub fn in_prologue<T>(&self, write: impl FnOnce() -> T) -> T {
        let before = self.in_prologue.replace(true);
        let written = write();
        self.in_prologue.set(before);
        written
    }

    /// A value that no line defines yet.
    pub fn fresh(&self, ty: &Type) -> Value {
        Value::new(ty, format_args!("%t{}", self.temporaries.replace(self.temporaries.get() + 1)))
    }

    pub fn emit(&self, ty: &Type, instruction: impl Display) -> Value {
        let value = self.fresh(ty);
        if *ty == Type::Void {
            self.line(instruction);
        } else {
            self.line(format_args!("{} = {instruction}", value.text));
        }
        value
    }

    pub fn binary(&self, opcode: &str, a: &Value, b: &Value) -> Value {
        self.emit(&a.ty, format_args!("{opcode} {a}, {}", b.text))
    }

    /// `how` is the opcode with its predicate, such as `icmp eq`.
    pub fn compare(&self, how: &str, a: &Value, b: &Value) -> Value {
        self.emit(&BOOL.times(a.ty.components()), format_args!("{how} {a}, {}", b.text))
    }

    pub fn is_nonzero(&self, value: &Value) -> Value {
        self.compare("icmp ne", value, &Value::new(&value.ty, ZERO))
    }

    pub fn select(&self, condition: &Value, then: &Value, otherwise: &Value) -> Value {
        self.emit(&then.ty, format_args!("select {condition}, {then}, {otherwise}"))
    }

    pub fn cast(&self, opcode: &str, value: &Value, to: &Type) -> Value {
        // An address in a variable's initializer must stay a constant, and only these casts can be constants.
        if value.is_constant() && matches!(opcode, "addrspacecast" | "ptrtoint" | "inttoptr") {
            return Value::new(to, format_args!("{opcode} ({value} to {to})"));
        }
        self.emit(to, format_args!("{opcode} {value} to {to}"))
    }

    /// Extends or truncates each integer to this many bits.
    pub fn resize(&self, value: &Value, bits: u32, sign: Sign) -> Result<Value> {
        let (own, to) = (value.ty.bits()?, Type::Int(bits).times(value.ty.components()));
        Ok(match sign {
            _ if own == bits => value.clone(),
            _ if own > bits => self.cast("trunc", value, &to),
            Sign::Signed => self.cast("sext", value, &to),
            Sign::Unsigned => self.cast("zext", value, &to),
        })
    }

    /// Moves a pointer to the address space of `to`.
    pub fn cast_pointer(&self, pointer: &Value, to: &Type) -> Result<Value> {
        let same = pointer.ty.space()? == to.space()?;
        Ok(if same { Value::new(to, &pointer.text) } else { self.cast("addrspacecast", pointer, to) })
    }

    /// One component of a vector, or a scalar itself.
    pub fn component(&self, vector: &Value, index: u32) -> Value {
        if vector.ty.components() == 1 {
            return vector.clone();
        }
        self.emit(vector.ty.scalar(), format_args!("extractelement {vector}, i32 {index}"))
    }

    pub fn components(&self, vector: &Value) -> Vec<Value> {
        (0..vector.ty.components()).map(|index| self.component(vector, index)).collect()
    }

    /// Puts a value of `ty` together. Parts that are not given are zero.
    pub fn construct(&self, ty: &Type, parts: impl IntoIterator<Item = Value>) -> Value {
        (0..).zip(parts).fold(Value::new(ty, ZERO), |whole, (index, part)| self.insert(&whole, &part, index))
    }

    /// Replaces one part of a composite, or the whole of a scalar.
    pub fn insert(&self, whole: &Value, part: &Value, index: u32) -> Value {
        match whole.ty {
            Type::Int(_) | Type::Float(_) => part.clone(),
            Type::Vector(..) => {
                self.emit(&whole.ty, format_args!("insertelement {whole}, {part}, i32 {index}"))
            }
            _ => self.emit(&whole.ty, format_args!("insertvalue {whole}, {part}, {index}")),
        }
    }

    /// Allocates a stack slot in the prologue.
    pub fn alloca(&self, ty: &Type, align: Option<u32>) -> Value {
        let align = align.map_or(String::new(), |align| format!(", align {align}"));
        self.in_prologue(|| {
            self.emit(&Type::Pointer(space::PRIVATE, None), format_args!("alloca {ty}{align}"))
        })
    }

    /// Calls a function from outside the module, given the text of its parameter list.
    pub fn call_declared(&self, name: &str, result: &Type, parameters: &str, arguments: &[Value]) -> Value {
        let declare = || format!("declare {result} @{name}({parameters}) convergent nounwind\n");
        self.declarations.borrow_mut().entry(name.to_owned()).or_insert_with(declare);
        self.emit(result, format_args!("call {result} ({parameters}) @{name}({})", list(arguments)))
    }

    /// Calls a function from outside the module, whose parameters have the arguments' types.
    pub fn call(&self, name: &str, result: &Type, arguments: &[Value]) -> Value {
        self.call_declared(name, result, &list(arguments.iter().map(|argument| &argument.ty)), arguments)
    }
}
