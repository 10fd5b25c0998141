//! Functions and their calls.

use ochre_compiler::il::Instruction;
use spirv::FunctionParameterAttribute::{ByVal, NoAlias, Sret};
use spirv::{Decoration, FunctionControl, LinkageType, Op};

use super::body::{Body, Operation};
use super::code::{Value, list};
use super::control::ControlFlow;
use super::scope::Symbol;
use super::types::Type;
use super::{Id, Result, Scope, refuse};

pub struct Function {
    pub symbol: Symbol,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    /// The parameter through which the module returns `result`. Portable IR returns a structure
    /// itself, so a function that OpenCL C can call or define does too.
    sret_parameter: Option<Parameter>,
    inline: bool,
}

pub struct Parameter {
    pub id: Id,
    pub ty: Type,
    /// Its type with its attributes.
    spelling: String,
}

impl Parameter {
    /// The parameter in a definition, or as it is passed on.
    pub fn declaration(&self) -> String {
        format!("{} %p{}", self.spelling, self.id)
    }
}

impl<'a> Scope<'a> {
    /// Reads a function's signature, and gives its ID and the instructions of its blocks.
    pub fn declare_function<'i>(
        &mut self,
        all: &'i [Instruction<'a>],
    ) -> Result<(Id, &'i [Instruction<'a>])> {
        let first_block = all.iter().position(|instruction| instruction.op == Op::Label);
        let (head, blocks) = all.split_at(first_block.unwrap_or(all.len()));
        let (mut result, id) = (self.ty(head[0].word(0)?)?, head[0].word(1)?);
        let symbol = self.symbol(id)?;
        if blocks.is_empty() && symbol.linkage != Some(LinkageType::Import) {
            refuse!("it has no body, and is not imported");
        }
        let parameters = head[1..].iter().filter(|&&instruction| !self.has_no_effect(instruction));
        let mut parameters: Vec<_> = parameters.map(|&found| self.parameter(found)).collect::<Result<_>>()?;
        // A C++ object may have to be constructed at its final address, so its `sret` parameter stays.
        let is_c = symbol.linkage.is_some() && !symbol.text.starts_with("@\"_Z");
        let has_sret = parameters.first().is_some_and(|first| self.annotations.has_attribute(first.id, Sret));
        let sret_parameter = (is_c && has_sret).then(|| parameters.remove(0));
        if let Some(sret) = &sret_parameter {
            result = self.pointee(&sret.ty)?;
        }
        let inline = FunctionControl::from_bits_retain(head[0].word(2)?).contains(FunctionControl::INLINE);
        match self.functions.insert(id, Function { symbol, result, parameters, sret_parameter, inline }) {
            None => Ok((id, blocks)),
            Some(_) => refuse!("%{id} is defined twice"),
        }
    }

    fn parameter(&self, instruction: Instruction) -> Result<Parameter> {
        if instruction.op != Op::FunctionParameter {
            refuse!("{instruction} is in no block");
        }
        let (ty, id) = (self.ty(instruction.word(0)?)?, instruction.word(1)?);
        let mut spelling = ty.to_string();
        if self.annotations.has_attribute(id, ByVal) {
            spelling += &format!(" byval({})", self.pointee(&ty)?);
            spelling
                .extend(self.annotations.number(id, Decoration::Alignment).map(|n| format!(" align {n}")));
        } else if self.is_restrict(id) && ty.space().is_ok() {
            spelling += " noalias";
        }
        Ok(Parameter { id, ty, spelling })
    }

    pub fn is_restrict(&self, parameter: Id) -> bool {
        self.annotations.has_attribute(parameter, NoAlias)
            || self.annotations.has(parameter, Decoration::Restrict)
    }

    pub fn function(&self, id: Id) -> Result<&Function> {
        self.functions.get(&id).ok_or_else(|| format!("%{id} is not a function"))
    }
}

/// The IR of a function that has been declared.
pub fn write<'a>(scope: &'a Scope<'a>, id: Id, blocks: &[Instruction<'a>]) -> Result<String> {
    let Function { symbol, result, parameters, sret_parameter, inline } = scope.function(id)?;
    let head = format!("{result} {}({})", symbol.text, list(parameters.iter().map(Parameter::declaration)));
    if blocks.is_empty() {
        return Ok(format!("declare {head} convergent nounwind\n"));
    }
    let body = Body::new(scope);
    for Parameter { id, ty, .. } in parameters {
        body.define(*id, Value::new(ty, format_args!("%p{id}")))?;
    }
    let mut returned = None;
    if let Some(sret) = sret_parameter {
        let slot = body.code.alloca(result, scope.annotations.number(sret.id, Decoration::Alignment));
        body.define(sret.id, body.code.cast_pointer(&slot, &sret.ty)?)?;
        returned = Some((result.clone(), slot));
    }
    let metadata = ControlFlow::new(&body, returned).translate(blocks)?;
    let is_kernel = || scope.annotations.entries.iter().any(|entry| entry.word(1) == Ok(id));
    let inline = if *inline || is_kernel() { "alwaysinline" } else { "" };
    let (linkage, code) = (symbol.keyword(), body.code.finish());
    Ok(format!("define {linkage} {head} convergent nounwind {inline} {{\n{code}}}\n{metadata}"))
}

impl Operation<'_> {
    pub fn call(&self) -> Result<Value> {
        let Function { symbol, result, parameters, sret_parameter, .. } =
            self.scope.function(self.word(0)?)?;
        let all = self.values(1)?;
        let expected = sret_parameter.iter().chain(parameters).map(|parameter| parameter.ty.to_string());
        if !expected.eq(all.iter().map(|argument| argument.ty.to_string())) {
            refuse!("its arguments do not fit the function");
        }
        let (sret, arguments) = all.split_at(sret_parameter.iter().len());
        let arguments =
            parameters.iter().zip(arguments).map(|(p, value)| format!("{} {}", p.spelling, value.text));
        let value =
            self.code.emit(result, format_args!("call {result} {}({})", symbol.text, list(arguments)));
        Ok(match sret.first() {
            Some(sret) => self.code.emit(&Type::Void, format_args!("store {value}, {sret}")),
            None => value,
        })
    }
}
