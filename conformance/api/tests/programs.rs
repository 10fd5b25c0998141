//! Building, compiling and linking, and program binaries.

use std::ffi::CStr;

use crate::support::*;

const ANSWER: &str = "kernel void k(global int *p) { *p = ANSWER; }";

fn state(rig: &Rig, program: &Owned) -> (cl_build_status, cl_program_binary_type) {
    (
        rig.build_info(program, CL_PROGRAM_BUILD_STATUS).get(),
        rig.build_info(program, CL_PROGRAM_BINARY_TYPE).get(),
    )
}

#[test]
fn source_is_joined_from_parts_of_any_length() {
    let rig = Rig::new();
    let parts = [c"kernel void k(global int *p)", c"{ *p = 1 is cut here", c"2; }"].map(CStr::as_ptr);
    let program = new!(
        clCreateProgramWithSource(*rig.context, 3, parts.as_ptr(), [0, 8, 5].as_ptr()),
        clReleaseProgram
    );
    assert_eq!(
        ask!(clGetProgramInfo(*program, CL_PROGRAM_SOURCE)).text(),
        "kernel void k(global int *p){ *p = 12; }"
    );
    assert_eq!(rig.result(&rig.build(program, "")), 12);
    creates!(CL_INVALID_VALUE, clCreateProgramWithSource(*rig.context, 0, parts.as_ptr(), null()));
    creates!(CL_INVALID_VALUE, clCreateProgramWithSource(*rig.context, 1, &null(), null()));
}

#[test]
fn untidy_source_builds_like_clean_source() {
    let rig = Rig::new();
    let text = "\u{feff}// größe ≤ 2π\r\n#define SUM(a, b) \\\r\n (a + b)\r\nkernel void k(global int *p) { *p = SUM(100, __LINE__); }";
    assert_eq!(rig.result(&rig.build(rig.source(text), "  ")), 104);
}

#[test]
fn utf16_source_builds_however_it_is_split_and_terminated() {
    let rig = Rig::new();
    let (head, tail) = ("\u{feff}// größe\n#define ANSWER 42\n", ANSWER);
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let encode = |text: &str| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
        let whole = encode(&format!("{head}{tail}"));
        let (most, last) = whole.split_at(whole.len() - 2);
        let with_zeros = |text: &str, count| [encode(text), vec![0; count]].concat();
        for parts in [
            vec![encode(head), encode(tail)],
            vec![encode(head), encode(&format!("\u{feff}{tail}"))],
            vec![with_zeros(head, 1), with_zeros(tail, 1)],
            vec![with_zeros(head, 2), with_zeros(tail, 2)],
            vec![most.to_vec(), last.to_vec()],
            vec![whole.strip_suffix(&[0]).unwrap_or(&whole).to_vec()],
        ] {
            let strings: Vec<_> = parts.iter().map(|part| part.as_ptr().cast()).collect();
            let lengths: Vec<_> = parts.iter().map(Vec::len).collect();
            let program = new!(
                clCreateProgramWithSource(
                    *rig.context,
                    parts.len() as u32,
                    strings.as_ptr(),
                    lengths.as_ptr()
                ),
                clReleaseProgram
            );
            assert_eq!(rig.result(&rig.build(program, "-Werror")), 42);
        }
    }
}

#[test]
fn a_build_reports_its_state_and_can_be_repeated() {
    let (rig, calls) = (Rig::new(), Calls::new());
    let program = rig.source(ANSWER);
    assert_eq!(state(&rig, &program), (CL_BUILD_NONE as _, CL_PROGRAM_BINARY_TYPE_NONE as _));
    assert_eq!(binary_of(&program), []);
    unanswered!(CL_INVALID_PROGRAM_EXECUTABLE, clGetProgramInfo(*program, CL_PROGRAM_NUM_KERNELS));
    creates!(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel(*program, c"k".as_ptr()));
    ok!(clBuildProgram(*program, 1, &rig.device, c"-D ANSWER=1".as_ptr(), Some(record_handle), calls.data()));
    assert_eq!(calls.awaited(1), [program.addr() as i64]);
    assert_eq!(state(&rig, &program), (CL_BUILD_SUCCESS as _, CL_PROGRAM_BINARY_TYPE_EXECUTABLE as _));
    assert_eq!(rig.build_info(&program, CL_PROGRAM_BUILD_OPTIONS).text(), "-D ANSWER=1");
    let kernel = kernel_of(&program);
    gives!(CL_INVALID_OPERATION, clBuildProgram(*program, 0, null(), null(), None, null_mut()));
    drop(kernel);
    assert_eq!(rig.result(&program), 1);
    assert_eq!(rig.result(&rig.build(program, "-DANSWER=2")), 2);
}

#[test]
fn a_failed_build_has_a_log_with_line_numbers_and_no_executable() {
    let rig = Rig::new();
    let program = rig.build(rig.source(&format!("\n\n{ANSWER}")), "-DANSWER=1");
    gives!(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(*program, 0, null(), null(), None, null_mut()));
    let log = rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text();
    assert!(log.contains(":3:") && log.contains("ANSWER"), "{log}");
    assert_eq!(state(&rig, &program), (CL_BUILD_ERROR as _, CL_PROGRAM_BINARY_TYPE_NONE as _));
    creates!(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel(*program, c"k".as_ptr()));
    gives!(
        CL_COMPILE_PROGRAM_FAILURE,
        clCompileProgram(*program, 0, null(), null(), 0, null(), null(), None, null_mut())
    );
}

#[test]
fn a_compiler_crash_is_a_failed_build() {
    let rig = Rig::new();
    let program = rig.source("#pragma clang __debug crash\n");
    gives!(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(*program, 0, null(), null(), None, null_mut()));
    let log = rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text();
    assert!(log.contains("ochre-cc ended during the build"), "{log}");
    assert_eq!(rig.result(&rig.build(rig.source(ANSWER), "-DANSWER=77")), 77);
}

#[test]
fn bad_builds_are_refused() {
    let (rig, unknown) = (Rig::new(), c"-no-such-option".as_ptr());
    let (context, program, object) = (*rig.context, rig.source(ADD), compiled(&rig, ADD));
    gives!(CL_INVALID_VALUE, clBuildProgram(*program, 1, null(), null(), None, null_mut()));
    gives!(CL_INVALID_VALUE, clBuildProgram(*program, 0, null(), null(), None, input(&1)));
    gives!(CL_INVALID_DEVICE, clBuildProgram(*program, 1, &context, null(), None, null_mut()));
    gives!(CL_INVALID_BUILD_OPTIONS, clBuildProgram(*program, 0, null(), unknown, None, null_mut()));
    gives!(
        CL_INVALID_COMPILER_OPTIONS,
        clCompileProgram(*program, 0, null(), unknown, 0, null(), null(), None, null_mut())
    );
    gives!(
        CL_INVALID_VALUE,
        clCompileProgram(*program, 0, null(), null(), 1, &*object, null(), None, null_mut())
    );
    let link = |code, options, inputs: &[cl_program]| {
        creates!(
            code,
            clLinkProgram(context, 0, null(), options, inputs.len() as _, inputs.as_ptr(), None, null_mut())
        )
    };
    link(CL_INVALID_LINKER_OPTIONS, unknown, &[*object]);
    link(CL_INVALID_VALUE, null(), &[]);
    link(CL_INVALID_PROGRAM, null(), &[context]);
    link(CL_INVALID_OPERATION, null(), &[*object, *program]);
}

#[test]
fn objects_libraries_and_embedded_headers_link() {
    let rig = Rig::new();
    let header = rig.source("int twice(int); int three(void);");
    let main = rig.source("#include \"my/lib.h\"\nkernel void k(global int *p) { *p = twice(three()); }");
    ok!(clCompileProgram(*main, 0, null(), null(), 1, &*header, &c"my/lib.h".as_ptr(), None, null_mut()));
    let parts = ["int twice(int n) { return 2 * n; }", "int three(void) { return 3; }"]
        .map(|text| compiled(&rig, text));
    let library = linked(&rig, &[*parts[0], *parts[1]], c"-create-library");
    let stored = [&main, &library].map(|program| from_binary(&rig, &binary_of(program)));
    assert_eq!(state(&rig, &stored[0]).1, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT as _);
    assert_eq!(state(&rig, &stored[1]).1, CL_PROGRAM_BINARY_TYPE_LIBRARY as _);
    assert_eq!(rig.result(&linked(&rig, &[*main, *library], c"")), 6);
    assert_eq!(rig.result(&linked(&rig, &[*stored[0], *stored[1]], c"-cl-fast-relaxed-math")), 6);
}

#[test]
fn a_failed_link_returns_a_program_with_the_log() {
    let (rig, mut code) = (Rig::new(), 0);
    let object = compiled(&rig, "int elsewhere(void); kernel void k(global int *p) { *p = elsewhere(); }");
    let program =
        call!(clLinkProgram(*rig.context, 0, null(), null(), 1, &*object, None, null_mut(), &mut code));
    assert_eq!(code, CL_LINK_PROGRAM_FAILURE);
    assert!(
        rig.build_info(&Owned::new(program, clReleaseProgram), CL_PROGRAM_BUILD_LOG)
            .text()
            .contains("elsewhere")
    );
}

#[test]
fn a_binary_runs_in_another_context() {
    let (rig, other) = (Rig::new(), Rig::new());
    let program = from_binary(&other, &binary_of(&rig.build(rig.source(ANSWER), "-DANSWER=8")));
    assert_eq!(state(&other, &program), (CL_BUILD_NONE as _, CL_PROGRAM_BINARY_TYPE_EXECUTABLE as _));
    assert_eq!(ask!(clGetProgramInfo(*program, CL_PROGRAM_SOURCE)).text(), "");
    gives!(
        CL_INVALID_OPERATION,
        clCompileProgram(*program, 0, null(), null(), 0, null(), null(), None, null_mut())
    );
    assert_eq!(other.result(&other.build(program, "")), 8);
}

#[test]
fn a_damaged_binary_is_refused() {
    let rig = Rig::new();
    let good = binary_of(&rig.build(rig.source(ADD), ""));
    let mut changed = good.clone();
    changed[good.len() / 2] ^= 1;
    let cases = [&changed, &good[..good.len() - 1], &good[..1], ADD.as_bytes()]
        .map(|bytes| (CL_INVALID_BINARY, bytes));
    for (code, bytes) in cases.into_iter().chain([(CL_INVALID_VALUE, &[][..])]) {
        let mut status = 1;
        creates!(
            code,
            clCreateProgramWithBinary(
                *rig.context,
                1,
                &rig.device,
                &bytes.len(),
                &bytes.as_ptr(),
                &mut status
            )
        );
        assert_eq!(status, code);
    }
}

#[test]
fn a_changed_include_file_is_read_again() {
    let (rig, folder) = (Rig::new(), tempfile::Builder::new().prefix("with spaces").tempdir().unwrap());
    let options = format!("-I \"{}\"", folder.path().display());
    for answer in [1, 2] {
        std::fs::write(folder.path().join("answer.h"), format!("#define ANSWER {answer}")).unwrap();
        assert_eq!(
            rig.result(&rig.build(rig.source(&format!("#include \"answer.h\"\n{ANSWER}")), &options)),
            answer
        );
    }
}
