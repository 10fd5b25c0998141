//! The host's access to a program's variables in global memory.

use std::sync::Arc;

use super::Program;
use crate::context::Context;
use crate::error::{Result, reject};
use crate::memory::Buffer;

impl Program {
    /// A buffer over the variable with this name, on the program's device with this index. It keeps the code loaded.
    pub fn variable(&self, context: &Context, device_index: usize, name: &str) -> Result<Arc<Buffer>> {
        let Some(kernels) = self.build_for(device_index).executable else {
            reject!(NoExecutable, "the program is not built for the queue's device")
        };
        let module = kernels.first().and_then(|kernel| kernel.built_module());
        let found = module
            .and_then(|module| Some((module, module.variables.iter().find(|found| found.name == name)?)));
        let Some((module, variable)) = found else {
            reject!(InvalidArgumentValue, "the program has no kernel, or no variable \"{name}\" for the host")
        };
        let Some(owner) =
            context.device_set.open.iter().position(|device| Arc::ptr_eq(device, &module.device))
        else {
            reject!(WrongContext, "the program's device is not in the context")
        };
        let (address, len) = (module.loaded[0].variable(&variable.symbol)?, variable.size as usize);
        // SAFETY: the compiler has given the variable's size, and the module keeps its memory.
        Ok(unsafe { Buffer::borrowing(&context.device_set, owner, address, len, Box::new(module.clone())) })
    }
}
