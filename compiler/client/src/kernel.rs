//! Making the code of one kernel of an executable, and finding it again in a later process.
//!
//! The disk cache has an entry for each variant's code. Another entry lists the facts of the kernel's newest
//! specialised variants, so that a process can load those before it has seen a launch.

use ochre_abi::{DeviceCode, Facts, Target};
use xxhash_rust::xxh3::xxh3_128;

use crate::compiler::stamp;
use crate::protocol::{Input, Job, Machine, Response};
use crate::{Binary, Compiler, Error, Result};

/// The most specialised variants of one kernel that a later process starts with.
pub const REMEMBERED_VARIANTS: usize = 4;

/// The compiler for one kernel and one target.
pub struct KernelCompiler<'a> {
    compiler: &'a Compiler,
    executable: &'a Binary,
    name: &'a str,
    target: &'a Target,
    identity: u128,
    /// The key of the list of facts. Each variant's key is derived from it.
    key: u128,
}

impl Compiler {
    /// The compiler for the kernel with this `name`.
    pub fn for_kernel<'a>(
        &'a self,
        executable: &'a Binary,
        name: &'a str,
        target: &'a Target,
    ) -> Result<KernelCompiler<'a>> {
        let identity = self.identity()?;
        let key = stamp(identity, &(xxh3_128(executable.ir()), name, Machine::new(target)));
        Ok(KernelCompiler { compiler: self, executable, name, target, identity, key })
    }
}

impl KernelCompiler<'_> {
    /// The code of the variant that assumes `facts`, or with none, of the general variant.
    pub fn compile(&self, facts: Option<&Facts>) -> Result<DeviceCode> {
        let (cache, key) = (self.compiler.cache(), stamp(self.key, &facts));
        let code = match cache.as_ref().and_then(|cache| cache.load(key)) {
            Some(code) => code,
            None => {
                let code = self.ask(facts)?;
                if let Some(cache) = &cache {
                    cache.store(key, &code);
                }
                code
            }
        };
        if let (Some(cache), Some(facts)) = (cache, facts) {
            let mut list: Vec<Facts> = cache.load(self.key).unwrap_or_default();
            list.retain(|other| other != facts);
            list.insert(0, facts.clone());
            list.truncate(REMEMBERED_VARIANTS);
            cache.store(self.key, &list);
        }
        Ok(code)
    }

    /// The newest specialised variants that the disk cache has.
    pub fn remembered(&self) -> Vec<(Facts, DeviceCode)> {
        let Some(cache) = self.compiler.cache() else { return Vec::new() };
        let with_code = |facts: Facts| cache.load(stamp(self.key, &Some(&facts))).map(|code| (facts, code));
        let list: Vec<Facts> = cache.load(self.key).unwrap_or_default();
        list.into_iter().take(REMEMBERED_VARIANTS).filter_map(with_code).collect()
    }

    fn ask(&self, facts: Option<&Facts>) -> Result<DeviceCode> {
        let (ir, name) = (self.executable.ir().to_vec(), self.name.to_owned());
        let job = Job::build(Input::Kernel { ir, name, facts: facts.cloned().map(Box::new) }, self.target);
        let Response { log, product, .. } = self.compiler.ask(self.identity, job)?;
        product.ok().and_then(|product| product.code).ok_or(Error::Failed(log))
    }
}
