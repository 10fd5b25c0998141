//! What becomes of the API tests' SPIR-V modules on NVIDIA GPUs, where CI cannot run them.

#[path = "../../../../conformance/api/modules.rs"]
mod modules;

use ochre_abi::Target;
use ochre_compiler::protocol::{Input, Job, Machine, Response};

#[test]
fn modules_become_ptx_that_stands_alone() {
    let out = tempfile::tempdir().unwrap();
    let paths = modules::make("../../conformance/api/tests/spirv/modules".as_ref(), out.path());
    for path in paths.iter().filter(|path| !path.ends_with("linking.spv")) {
        let input = Input::file(&std::fs::read(path).unwrap(), "").unwrap();
        let job = Job { input, machine: Some(Machine::new(&Target::Nvidia { sm: 90 })), listing: None };
        let Response { log, product, .. } = ochre_cc::respond(&job, None);
        let code = product.ok().and_then(|product| product.code).unwrap_or_else(|| panic!("{path:?}: {log}"));
        let text = String::from_utf8(code.image).unwrap();
        assert!(!text.contains(".extern .func") && !text.contains(".const"), "{path:?}");
        assert!(code.kernels.iter().all(|kernel| text.contains(&format!(".entry {}(", kernel.symbol))));
        assert_eq!(text.contains("dp4a"), path.ends_with("extensions.spv"), "{path:?}");
    }
}
