//! Entry points. Each becomes a kernel that calls its function, with the metadata that clang would leave.

use ochre_compiler::il::Instruction;
use spirv::FunctionParameterAttribute::{ByVal, NoWrite, Zext};
use spirv::{Decoration, ExecutionMode, ExecutionModel};

use super::code::{Value, list, quote};
use super::functions::{Function, Parameter};
use super::library::type_name;
use super::types::{Image, Sign, Type};
use super::{Id, Result, Scope, refuse};
use crate::program::space;

/// The execution modes that would change what a kernel does.
const REFUSED: [ExecutionMode; 3] =
    [ExecutionMode::Initializer, ExecutionMode::Finalizer, ExecutionMode::RoundingModeRTZ];

/// The modes that give sizes, as literals and as constants, and the metadata for them.
const SIZES: [(ExecutionMode, Option<ExecutionMode>, &str, usize); 3] = [
    (ExecutionMode::LocalSize, Some(ExecutionMode::LocalSizeId), "reqd_work_group_size", 3),
    (ExecutionMode::SubgroupSize, None, "intel_reqd_sub_group_size", 1),
    (
        ExecutionMode::SubgroupsPerWorkgroup,
        Some(ExecutionMode::SubgroupsPerWorkgroupId),
        "ochre.sub_groups",
        1,
    ),
];

/// The IR of one `OpEntryPoint`.
pub fn write(scope: &Scope, entry: &Instruction) -> Result<String> {
    let (id, name) = (entry.word(1)?, entry.text(2)?);
    let Function { symbol, result, parameters, .. } = scope.function(id)?;
    if entry.choice(0, ExecutionModel::from_u32)? != ExecutionModel::Kernel {
        refuse!("it is not a kernel");
    }
    if name.is_empty() || *result != Type::Void {
        refuse!("a kernel must have a name, and no result");
    }
    if let Some(mode) = REFUSED.into_iter().find(|&mode| scope.annotations.mode(id, mode).is_some()) {
        refuse!("the execution mode {mode:?} is not supported");
    }
    let metadata = arguments(scope, &name, parameters)? + &attributes(scope, id)?;
    let uniform = scope.has_option("-cl-uniform-work-group-size");
    let parameters = list(parameters.iter().map(Parameter::declaration));
    Ok(format!(
        "define ptx_kernel void @{}({parameters}) convergent nounwind \"uniform-work-group-size\"=\"{uniform}\"\
         {metadata} {{\ncall void {}({parameters})\nret void\n}}\n",
        quote(&name),
        symbol.text,
    ))
}

/// Whether an entry point's first parameter is a generic pointer, as a block's is. No launch from the host can pass one.
pub fn takes_literal(scope: &Scope, entry: &Instruction) -> bool {
    let first = entry.word(1).and_then(|id| scope.function(id)).ok().and_then(|f| f.parameters.first());
    first.is_some_and(|Parameter { id, ty, .. }| {
        ty.space() == Ok(space::PRIVATE) && !scope.annotations.has_attribute(*id, ByVal)
    })
}

fn arguments(scope: &Scope, kernel: &str, parameters: &[Parameter]) -> Result<String> {
    let notes = &scope.annotations;
    let types: Vec<_> =
        parameters.iter().map(|parameter| argument_type(scope, parameter)).collect::<Result<_>>()?;
    let each = |describe: &dyn Fn(&Parameter) -> String| parameters.iter().map(describe).collect::<Vec<_>>();
    let access = |parameter: &Parameter| match parameter.ty {
        Type::Image(Image { access, .. }) | Type::Pipe(access) => {
            ["read_only", "write_only", "read_write"][access as usize].into()
        }
        _ => "none".into(),
    };
    // A translator may have left the source's own words in a string, with a comma after each.
    let stated = |key: &str| {
        let prefix = format!("kernel_arg_{key}.{kernel}.");
        let found = notes.strings.iter().find_map(|text| text.strip_prefix(&prefix))?;
        Some(found.split_terminator(',').map(String::from).collect::<Vec<_>>())
            .filter(|all| all.len() == types.len())
    };
    let lists = [
        ("name", each(&|parameter| notes.names.get(&parameter.id).cloned().unwrap_or_default())),
        ("access_qual", each(&access)),
        ("type", stated("type").unwrap_or_else(|| types.clone())),
        ("type_qual", stated("type_qual").unwrap_or_else(|| each(&|parameter| qualifiers(scope, parameter)))),
        ("base_type", types.clone()),
    ];
    let node = |(key, texts): (&str, Vec<String>)| {
        format!(" !kernel_arg_{key} !{{{}}}", list(texts.iter().map(|text| format!("!{}", quote(text)))))
    };
    Ok(lists.map(node).concat())
}

fn argument_type(scope: &Scope, Parameter { id, ty, .. }: &Parameter) -> Result<String> {
    let sign = if scope.annotations.has_attribute(*id, Zext) { Sign::Unsigned } else { Sign::Signed };
    let name = |ty: &Type| match ty {
        Type::Struct(id) => {
            let name = scope.annotations.names.get(id).map_or("", String::as_str);
            format!("struct {}", name.strip_prefix("struct.").unwrap_or(name)).trim_end().to_owned()
        }
        _ => type_name(ty, sign).unwrap_or_else(|_| "void".into()),
    };
    Ok(match ty {
        Type::Image(image) => image.name() + "_t",
        Type::Sampler => "sampler_t".into(),
        Type::Queue => "queue_t".into(),
        Type::Pointer(space::PRIVATE, _) if scope.annotations.has_attribute(*id, ByVal) => {
            name(&scope.pointee(ty)?)
        }
        Type::Pointer(space::PRIVATE, _)
        | Type::Event
        | Type::DeviceEvent
        | Type::ReserveId
        | Type::SampledImage(_) => {
            refuse!("a kernel cannot take the parameter %{id}")
        }
        Type::Pointer(_, None) => "void*".into(),
        Type::Pointer(..) => name(&scope.pointee(ty)?) + "*",
        _ => name(ty),
    })
}

fn qualifiers(scope: &Scope, Parameter { id, ty, .. }: &Parameter) -> String {
    let Ok(space @ (space::GLOBAL | space::LOCAL | space::CONSTANT)) = ty.space() else {
        return if let Type::Pipe(_) = ty { "pipe".into() } else { String::new() };
    };
    let all = [
        (space == space::CONSTANT || scope.annotations.has_attribute(*id, NoWrite), "const"),
        (scope.is_restrict(*id), "restrict"),
        (scope.annotations.has(*id, Decoration::Volatile), "volatile"),
    ];
    all.iter().filter_map(|&(holds, word)| holds.then_some(word)).collect::<Vec<_>>().join(" ")
}

fn attributes(scope: &Scope, function: Id) -> Result<String> {
    let (mut text, mode) = (String::new(), |mode| scope.annotations.mode(function, mode));
    for (literals, constants, key, count) in SIZES {
        let size = |index| match (mode(literals), constants.and_then(mode)) {
            (Some(sizes), _) => sizes.word(index).map(Some),
            (_, Some(ids)) => Ok(Some(scope.constant(ids.word(index)?)?.integer()? as u32)),
            _ => Ok(None),
        };
        let Some(sizes) = (0..count).map(size).collect::<Result<Option<Vec<_>>>>()? else { continue };
        if sizes.contains(&0) {
            refuse!("its {literals:?} is 0");
        }
        text += &format!(" !{key} !{{{}}}", list(sizes.into_iter().map(Value::i32)));
    }
    Ok(text)
}
