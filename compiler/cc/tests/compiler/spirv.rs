//! What becomes of the API tests' SPIR-V modules on NVIDIA GPUs, where CI cannot run them.

use ochre_abi::Target;
use ochre_compiler::protocol::{Input, Job, Response};
use ochre_test_support::spirv_modules;

/// The PTX of a kernel that runs `body` on a parameter `%p` with `decoration`. `%q` is `%p + 1`.
fn ptx_of_body(decoration: &str, body: &str) -> String {
    let text = format!(
        r#"OpCapability Addresses OpCapability Kernel OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k" OpDecorate %p {decoration}
        %void = OpTypeVoid %int = OpTypeInt 32 0 %words = OpTypePointer CrossWorkgroup %int
        %signature = OpTypeFunction %void %words
        %one = OpConstant %int 1 %sub_group = OpConstant %int 3 %semantics = OpConstant %int 528
        %k = OpFunction %void None %signature %p = OpFunctionParameter %words %entry = OpLabel
        %q = OpInBoundsPtrAccessChain %words %p %one {body} OpReturn OpFunctionEnd"#
    );
    let [sources, out] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    std::fs::write(sources.path().join("common.inc"), "").unwrap();
    std::fs::write(sources.path().join("k.spvasm"), text).unwrap();
    let module = std::fs::read(&spirv_modules::make(sources.path(), out.path())[0]).unwrap();
    let job = Job::build(Input::file(&module, "").unwrap(), &Target::Nvidia { sm: 60 });
    String::from_utf8(ochre_cc::respond(&job, None).product.ok().unwrap().code.unwrap().image).unwrap()
}

#[test]
fn a_volatile_parameter_makes_the_pointers_derived_from_it_volatile() {
    let text = ptx_of_body("Volatile", "OpStore %q %one OpStore %q %sub_group");
    assert_eq!(text.matches("st.volatile.global").count(), 2, "{text}");
}

#[test]
fn a_restrict_parameter_keeps_its_stores_around_a_sub_group_barrier() {
    let body = "OpStore %q %one OpControlBarrier %sub_group %sub_group %semantics OpStore %q %sub_group";
    for decoration in ["Restrict", "FuncParamAttr NoAlias"] {
        let text = ptx_of_body(decoration, body);
        assert_eq!(text.matches("st.global").count(), 2, "{text}");
    }
}

#[test]
fn modules_become_ptx_that_stands_alone() {
    let out = tempfile::tempdir().unwrap();
    let paths = spirv_modules::make("../../conformance/api/tests/spirv/modules".as_ref(), out.path());
    for path in paths.iter().filter(|path| !path.ends_with("linking.spv")) {
        let input = Input::file(&std::fs::read(path).unwrap(), "").unwrap();
        let job = Job::build(input, &Target::Nvidia { sm: 90 });
        let Response { log, product, .. } = ochre_cc::respond(&job, None);
        let code = product.ok().and_then(|product| product.code).unwrap_or_else(|| panic!("{path:?}: {log}"));
        let text = String::from_utf8(code.image).unwrap();
        assert!(!text.contains(".extern .func") && !text.contains(".const"), "{path:?}");
        assert!(code.kernels.iter().all(|kernel| text.contains(&format!(".entry {}(", kernel.symbol))));
        assert_eq!(text.contains("dp4a"), path.ends_with("extensions.spv"), "{path:?}");
    }
}
