//! Makes the other forms of a maths function from its scalar form.
//!
//! `builtins/maths.cl` has one form of each function for each precision. It takes scalars, and stores any second
//! result through a private pointer. A form for vectors, or for another address space, calls that one for each
//! component.

use crate::llvm::{Builder, Module, Type, Value};
use crate::program::{calls, space, symbols};

/// Defines those of the `wanted` functions that `library` lacks, if it has their scalar form.
pub fn define_from_scalars(wanted: &[Value], library: Module) {
    for &function in wanted.iter().filter(|function| library.function(&function.name()).is_none()) {
        let (symbol, result) = (function.name(), function.value_type().result());
        let name = calls::source_name(&symbol);
        let second = symbols::second_result(name, result);
        let types: Vec<_> = function.parameters().into_iter().map(Value::ty).collect();
        let fits = |ty: &Type| !ty.is_vector() || ty.components() == result.components();
        let scalars: Vec<_> = types
            .iter()
            .map(|ty| if ty.is_pointer() { ty.context().pointer(space::PRIVATE) } else { ty.scalar() })
            .collect();
        let scalar = library.function(&symbols::mangle(name, &scalars, second.scalar()));
        if let Some(scalar) =
            scalar.filter(|scalar| scalar.value_type() == result.scalar().function(&scalars))
            && types.iter().all(fits)
        {
            define(function, &scalar.name(), second);
        }
    }
}

fn define(function: Value, scalar_symbol: &str, second: Type) {
    let (b, result) = (Builder::at_end(function.append_block()), function.value_type().result());
    let pointer = function.parameters().into_iter().find(|parameter| parameter.ty().is_pointer());
    let slot = b.plain_alloca(second.scalar());
    let mut seconds = Vec::new();
    let firsts = b.compose(result, |index| {
        let argument =
            |parameter| if Some(parameter) == pointer { slot } else { b.component(parameter, index) };
        let arguments: Vec<_> = function.parameters().into_iter().map(argument).collect();
        let first = b.call_named(scalar_symbol, result.scalar(), &arguments);
        seconds.extend(pointer.map(|_| b.aligned_load(second.scalar(), slot)));
        first
    });
    if let Some(pointer) = pointer {
        b.aligned_store(b.compose(second, |index| seconds[index as usize]), pointer);
    }
    b.ret(firsts);
    calls::force_inline(function);
}
