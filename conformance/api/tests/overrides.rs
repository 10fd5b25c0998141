//! The settings for programs that cannot be edited, and the folding of the log.

use std::fs;

use crate::support::*;

#[test]
fn added_options_follow_the_programs_own_and_are_not_reported() {
    in_new_process(&[("OCHRE_BUILD_OPTIONS", "-DB=20 -cl-std=CL3.0")], || {
        let rig = Rig::new();
        let source = "kernel void k(global int *p) { *p = A + B + __OPENCL_C_VERSION__; }";
        let program = rig.build(rig.source(source), "-DA=1 -cl-std=CL1.1");
        assert_eq!(rig.result(&program), 321);
        assert_eq!(rig.build_info(&program, CL_PROGRAM_BUILD_OPTIONS).text(), "-DA=1 -cl-std=CL1.1");
        let object = compiled(&rig, "kernel void k(global int *p) { *p = B; }");
        assert_eq!(rig.result(&linked(&rig, &[*object], c"")), 20);
    });
}

#[test]
fn each_source_is_saved_with_its_options_and_headers() {
    const SOURCE: &str = "#include \"../up/a.h\"\nan error";
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("new folder");
    in_new_process(&[("OCHRE_SAVE_SOURCES", saved.to_str().unwrap())], || {
        let rig = Rig::new();
        let (program, header, name) = (rig.source(SOURCE), rig.source("int a;"), c"../up/a.h".as_ptr());
        gives!(
            CL_COMPILE_PROGRAM_FAILURE,
            clCompileProgram(*program, 0, null(), c"-DN=1".as_ptr(), 1, &*header, &name, None, null_mut())
        );
    });
    let stem = fs::read_dir(&saved).unwrap().next().unwrap().unwrap().path();
    let paths = [
        stem.with_extension("cl"),
        stem.with_extension("options"),
        stem.with_extension("headers").join("up/a.h"),
    ];
    assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap()), [SOURCE, "-DN=1\n", "int a;"]);
}

#[test]
fn the_cpu_can_be_listed_as_a_gpu() {
    in_new_process(&[ON_THE_CPU, &[("OCHRE_CPU_AS_GPU", "1")]].concat(), || {
        let mut found = null_mut();
        ok!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_GPU, 1, &mut found, null_mut()));
        assert_eq!((found, device_info(CL_DEVICE_TYPE).get()), (device(), CL_DEVICE_TYPE_GPU));
        assert_eq!(Rig::new().evaluate("kernel void k(global int *p) { *p = 7; }", ""), 7);
    });
}

#[test]
fn repeats_of_a_line_in_the_log_are_folded() {
    let printed = in_new_process(&[("OCHRE_LOG", "error")], || {
        for _ in 0..150 {
            unanswered!(CL_INVALID_VALUE, clGetPlatformInfo(platform(), 0x7000));
        }
    });
    let ends =
        printed.err.lines().filter_map(|line| Some(line.split_once("0x7000 is not a query of this call")?.1));
    assert_eq!(Vec::from_iter(ends), ["", " (10 times so far)", " (100 times so far)"]);
}
