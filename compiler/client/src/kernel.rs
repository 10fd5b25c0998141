//! Making the code of one kernel of an executable, and finding it again in a later process.
//!
//! The disk cache has an entry for each variant's code. Another entry lists the facts of the kernel's newest
//! specialised variants, so that a process can load those before it has seen a launch. A third kind of entry says
//! that the compilation of such a variant has been begun.

use ochre_abi::{DeviceCode, Facts, Target, VariantKind};
use xxhash_rust::xxh3::xxh3_128;

use crate::compiler::stamp;
use crate::protocol::{Goal, Input, Response};
use crate::{Binary, Compiler, Error, Identity, Result};

/// The most specialised variants of one kernel that a later process starts with.
pub const REMEMBERED_VARIANTS: usize = 4;

/// The compiler for one kernel and one target.
pub struct KernelCompiler<'a> {
    compiler: &'a Compiler,
    executable: &'a Binary,
    name: &'a str,
    target: &'a Target,
    identity: Identity,
    /// The key of the list of facts. Each variant's key is derived from it.
    key: u128,
}

impl Compiler {
    /// The compiler for the kernel with this `name`. If the file of `ochre-cc` cannot be read any more, a process of
    /// the one that `built` the executable may still be running, and serves instead.
    pub fn for_kernel<'a>(
        &'a self,
        executable: &'a Binary,
        built: Identity,
        name: &'a str,
        target: &'a Target,
    ) -> KernelCompiler<'a> {
        let identity = self.identity().unwrap_or(built);
        let key = stamp(identity, &(xxh3_128(executable.ir()), name, self.machine(target)));
        KernelCompiler { compiler: self, executable, name, target, identity, key }
    }
}

impl KernelCompiler<'_> {
    /// The code of a variant, from the disk cache if that has it.
    pub fn compile(&self, variant: &VariantKind) -> Result<DeviceCode> {
        if let Some(code) = self.cached(variant) {
            return Ok(code);
        }
        let code = self.ask(variant)?;
        if let Some(cache) = self.compiler.cache() {
            cache.store(stamp(self.key, variant), &code);
        }
        Ok(code)
    }

    /// Puts a specialised variant at the front of the list that later processes start with, or takes it off.
    pub fn set_remembered(&self, facts: &Facts, is_remembered: bool) {
        let Some(cache) = self.compiler.cache() else { return };
        let others = cache.load::<Vec<Facts>>(self.key).into_iter().flatten().filter(|other| other != facts);
        let list = is_remembered.then(|| facts.clone()).into_iter().chain(others);
        cache.store(self.key, &Vec::from_iter(list.take(REMEMBERED_VARIANTS)));
    }

    /// Notes that the variant which assumes `facts` is being compiled.
    pub fn set_begun(&self, facts: &Facts) {
        if let Some(cache) = self.compiler.cache() {
            cache.store(self.begun_key(facts), &true);
        }
    }

    /// Whether any process has [begun](Self::set_begun) that variant.
    pub fn was_begun(&self, facts: &Facts) -> bool {
        self.compiler.cache().and_then(|cache| cache.load(self.begun_key(facts))) == Some(true)
    }

    fn begun_key(&self, facts: &Facts) -> u128 {
        stamp(self.key, &("begun", facts))
    }

    /// The code of a variant, if the disk cache has it.
    pub fn cached(&self, variant: &VariantKind) -> Option<DeviceCode> {
        self.compiler.cache()?.load(stamp(self.key, variant))
    }

    /// The newest specialised variants that the disk cache lists, with their code if it has that too.
    pub fn remembered(&self) -> Vec<(Facts, Option<DeviceCode>)> {
        let Some(cache) = self.compiler.cache() else { return Vec::new() };
        let with_code = |facts: Facts| {
            let code = self.cached(&VariantKind::Specialised(facts.clone().into()));
            (facts, code)
        };
        let list: Vec<Facts> = cache.load(self.key).unwrap_or_default();
        list.into_iter().take(REMEMBERED_VARIANTS).map(with_code).collect()
    }

    fn ask(&self, variant: &VariantKind) -> Result<DeviceCode> {
        let (ir, name) = (self.executable.ir().to_vec(), self.name.to_owned());
        let job = self.compiler.job(
            Input::Kernel { ir, name, variant: variant.clone() },
            self.target,
            Goal::AllCode,
        );
        let Response { log, product, .. } = self.compiler.ask(self.identity, job)?;
        product.ok().and_then(|product| product.code).ok_or(Error::Failed(log))
    }
}
