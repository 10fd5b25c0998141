//! Compiling and loading a variant of one kernel, and telling the tools how long that took.

use std::sync::Arc;

use ochre_abi::{ArgKind, ArgumentFact, DeviceCode, Facts, KernelInfo, VariantKind};
use ochre_compiler::{Binary, Identity, KernelCompiler};
use ochre_events::{Failure, Record, Subject, Topic};
use ochre_os as os;

use super::{Toolchain, Variant};
use crate::device::OpenDevice;
use crate::error::{Error, ErrorKind, Result, require};

/// What a kernel's variants are made from.
#[derive(Clone)]
pub(crate) struct Source {
    pub toolchain: &'static Toolchain,
    pub executable: Binary,
    pub built_by: Identity,
}

impl Source {
    /// Compiles a variant, unless the disk cache has it, and loads it.
    pub(super) fn make(
        &self,
        kernel: &KernelInfo,
        kind: &VariantKind,
        device: &Arc<OpenDevice>,
    ) -> Result<Variant> {
        let description = describe(kernel, kind);
        let subject = Subject { reason: &description, ..Subject::new(Topic::Other, "compile") };
        let (span, started) = (self.toolchain.hooks.span(Topic::Other), os::now());
        let first = span.as_ref().map(|span| {
            let record = Record { device: &device.properties().name, started, ..span.record(subject) };
            span.publish(&record);
            (span, record)
        });
        let made = self
            .compiler(kernel, device)
            .compile(kind)
            .map_err(Error::from)
            .and_then(|code| load(code, device));
        let ended = os::now();
        if let Some((span, first)) = first {
            span.publish(&Record {
                ends: true,
                ended,
                failure: made.is_err().then_some(Failure::Device),
                ..first
            });
        }
        if made.is_ok() {
            tracing::debug!("made in {} µs: {description}", (ended - started) / 1000);
        }
        made.map_err(|error| {
            Error::new(ErrorKind::Device, format!("cannot make the code of {description}: {error}"))
        })
    }

    /// Whether the disk cache has the general variant.
    pub(super) fn has_general(&self, kernel: &KernelInfo, device: &OpenDevice) -> bool {
        self.compiler(kernel, device).cached(&VariantKind::General).is_some()
    }

    /// The specialised variants that earlier processes have asked for, loaded if the disk cache has their code.
    pub(super) fn remembered(
        &self,
        kernel: &KernelInfo,
        device: &Arc<OpenDevice>,
    ) -> Vec<(Facts, Option<Variant>)> {
        let stored = self.compiler(kernel, device).remembered();
        stored
            .into_iter()
            .map(|(facts, code)| (facts, code.and_then(|code| load(code, device).ok())))
            .collect()
    }

    /// Has later processes start with the variant that assumes `facts`.
    pub(super) fn remember(&self, kernel: &KernelInfo, facts: &Facts, device: &OpenDevice) {
        self.compiler(kernel, device).set_remembered(facts, true);
    }

    /// Undoes [`Self::remember`].
    pub(super) fn forget(&self, kernel: &KernelInfo, facts: &Facts, device: &OpenDevice) {
        self.compiler(kernel, device).set_remembered(facts, false);
        tracing::debug!("given up: {}", describe(kernel, &VariantKind::Specialised(facts.clone().into())));
    }

    /// Tells later processes that this one has begun to compile the variant that assumes `facts`.
    pub(super) fn set_begun(&self, kernel: &KernelInfo, facts: &Facts, device: &OpenDevice) {
        self.compiler(kernel, device).set_begun(facts);
    }

    /// Whether any process has [begun](Self::set_begun) that variant.
    pub(super) fn was_begun(&self, kernel: &KernelInfo, facts: &Facts, device: &OpenDevice) -> bool {
        self.compiler(kernel, device).was_begun(facts)
    }

    fn compiler<'a>(&'a self, kernel: &'a KernelInfo, device: &'a OpenDevice) -> KernelCompiler<'a> {
        self.toolchain.compiler.for_kernel(
            &self.executable,
            self.built_by,
            &kernel.name,
            &device.properties().target,
        )
    }
}

fn load(code: DeviceCode, device: &Arc<OpenDevice>) -> Result<Variant> {
    require!(code.kernels.len() == 1, Device, "the code has {} kernels", code.kernels.len());
    Ok(Variant::new(device.load(code)?, 0))
}

/// The kernel's name, and what a variant assumes.
fn describe(kernel: &KernelInfo, kind: &VariantKind) -> String {
    let facts = match kind {
        VariantKind::General => return format!("{}, general", kernel.name),
        VariantKind::Provisional => return format!("{}, provisional", kernel.name),
        VariantKind::Specialised(facts) => facts,
    };
    let mut parts = vec![kernel.name.clone()];
    let mut distinct = 0;
    for (argument, fact) in kernel.args.iter().zip(&facts.arguments) {
        match *fact {
            ArgumentFact::Value(bytes) if argument.kind == ArgKind::Value && argument.size <= 8 => {
                parts.push(format!("{} = {}", argument.name, u128::from_le_bytes(bytes)));
            }
            ArgumentFact::Value(_) => parts.push(argument.name.clone()),
            ArgumentFact::Pointer { is_distinct, .. } => distinct += usize::from(is_distinct),
            ArgumentFact::Unknown => {}
        }
    }
    parts.extend(
        facts.range.map(|range| format!("groups of {:?}", &range.group[..range.dimensions as usize])),
    );
    parts.extend((distinct > 0).then(|| format!("distinct buffers: {distinct}")));
    parts.join(", ")
}
