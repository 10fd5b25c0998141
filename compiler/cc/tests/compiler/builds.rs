//! Builds through the client crate and the real `ochre-cc` process.

use std::fs;
use std::sync::LazyLock;

use ochre_abi::{ArgKind, Target};
use ochre_compiler::protocol::Input;
use ochre_compiler::{Binary, BinaryKind, Compiler, Error, Form, Header, Output};

use crate::client::{STORE, compiler, stored};
use crate::launch::{Argument, Program, Range, buffer, value};

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| compiler(None));

fn build(source: &str, options: &str) -> ochre_compiler::Result<Output> {
    COMPILER.build(source.as_bytes(), options, &Target::Host)
}

#[test]
fn the_log_has_the_programs_own_line_numbers() {
    let Err(Error::Failed(log)) = build("\n\nkernel void k() { missing = 1; }", "") else { panic!() };
    assert!(log.contains("<source>:3:19: error: use of undeclared identifier 'missing'"), "{log}");
    let warned = "#warning careful\nkernel void k() {}";
    assert!(build(warned, "").unwrap().log.contains(":1:2: warning: careful"));
    assert_eq!(build(warned, "-w").unwrap().log, "");
    assert!(build(warned, "-Werror").is_err());
}

#[test]
fn what_cannot_run_is_refused_with_its_cause() {
    for (source, options, cause) in [
        ("int f(int); kernel void k(global int *p) { *p = f(1); }", "", "'f' is used but never defined"),
        (
            "int f(int n) { return n > 1 ? f(n - 1) / f(n - 2) : n; } kernel void k(global int *p) { *p = f(*p); }",
            "",
            "'f' is recursive",
        ),
        ("typedef struct { char c[270000]; } S; kernel void k(S s) {}", "", "take more than 262144 bytes"),
        ("kernel void k() { __asm__ volatile(\"exit;\"); }", "", "exit"),
    ] {
        let error = build(source, options).unwrap_err();
        assert!(matches!(&error, Error::Failed(log) if log.contains(cause)), "{source}: {error}");
    }
}

#[test]
fn a_program_needs_no_kernel() {
    for target in [Target::Host, Target::Nvidia { sm: 90 }, Target::Amd { processor: "gfx1030".into() }] {
        assert_eq!(COMPILER.build(b"", "", &target).unwrap().code.unwrap().kernels, []);
    }
}

#[test]
fn each_stage_of_a_build_can_be_listed() {
    for (target, triple, store) in [
        (Target::Host, "x86_64-", "$1234, ("),
        (Target::Nvidia { sm: 90 }, "nvptx64-nvidia", "st.global"),
        (Target::Amd { processor: "gfx1030".into() }, "amdgcn-", "global_store_dword"),
    ] {
        let source = format!("#warning careful\n{STORE}");
        let input = || Input::source(source.as_bytes(), &[], "-DVALUE=1234").unwrap();
        let [portable, ir, assembly] = [Form::PortableIr, Form::Ir, Form::Assembly]
            .map(|form| COMPILER.list(input(), &target, form).unwrap());
        assert!(portable.text.contains("alloca ptr"), "{}", portable.text);
        assert!(ir.text.contains(triple) && ir.text.contains("store i32 1234"), "{}", ir.text);
        assert!(assembly.text.contains(store), "{}", assembly.text);
        assert!(assembly.log.contains("warning: careful"));
    }
}

#[test]
fn loose_c_builds() {
    let source = "inline int twice(int x) { return 2 * x; }
        float floorf(float x) { return 100; }
        kernel void k(global int *out) {
            global float *same = out;
            *out = twice(floor(*same + 4.5f)) + (3 < 2 <= 1);
        }";
    assert_eq!(stored(COMPILER.build(source.as_bytes(), "", &Target::HostBaseline)), 9);
}

#[test]
fn macros_describe_the_language_and_no_vendor() {
    let checks =
        "#if defined(__NVPTX__) || __IMAGE_SUPPORT__ != 1 || defined(cl_khr_subgroups) || !cl_khr_fp64
        #error
        #endif
        #define VALUE 1000 * __OPENCL_VERSION__ + __OPENCL_C_VERSION__\n";
    assert_eq!(stored(build(&format!("{checks}{STORE}"), "")), 310_120);
    assert_eq!(stored(build(&format!("{checks}{STORE}"), "-cl-std=CL3.0")), 310_300);
}

#[test]
fn kernels_are_described() {
    let source = "__attribute__((reqd_work_group_size(2, 3, 4), vec_type_hint(uint4)))
        kernel void größe(const global float4 *restrict a, volatile local int *b, short c) {
            local char own[10];
            own[*b] = c, printf(\"%d\", own[1]);
        }";
    let code = build(source, "").unwrap().code.unwrap();
    let kernel = &code.kernels[0];
    assert_eq!((&*kernel.name, kernel.required_group_size), ("größe", Some([2, 3, 4])));
    assert_eq!(kernel.attributes, "reqd_work_group_size(2,3,4) vec_type_hint(uint4)");
    assert_eq!((kernel.static_local, kernel.prints, kernel.uniform_groups), (10, true, true));
    let args = kernel
        .args
        .iter()
        .map(|a| (a.kind, a.size, &*a.type_name, [a.is_const, a.is_restrict, a.is_volatile]));
    assert!(args.eq([
        (ArgKind::Global, 8, "float4*", [true, true, false]),
        (ArgKind::Local, 4, "int*", [false, false, true]),
        (ArgKind::Value, 2, "short", [false; 3]),
    ]));
}

#[test]
fn the_private_size_covers_the_stacks_of_called_functions() {
    let source =
        "__attribute__((noinline)) int deep(int i) { volatile int big[50000]; big[i] = 1; return big[0]; }
        kernel void k(global int *out) { *out = deep(*out); }";
    let size = build(source, "").unwrap().code.unwrap().kernels[0].private_size;
    assert!((200_000..210_000).contains(&size), "{size}");
}

#[test]
fn a_block_of_thousands_of_instructions_builds_for_every_target() {
    let steps = 1..600;
    let body: String = steps.clone().map(|n| format!("x = (x >> 3 ^ x) * {n}u + kept[{n} & 1];")).collect();
    let source = format!(
        "kernel void k(global uint *out) {{ volatile uint kept[] = {{1, 2}}; uint x = *out; {body} *out = x; }}"
    );
    let expected = steps.fold(0_u32, |x, n| (x >> 3 ^ x).wrapping_mul(n).wrapping_add(1 + (n & 1)));
    assert_eq!(stored(build(&source, "")), expected as i32);
    for target in [Target::Nvidia { sm: 90 }, Target::Amd { processor: "gfx1030".into() }] {
        let code = COMPILER.build(source.as_bytes(), "", &target).unwrap().code.unwrap();
        assert!((8..64).contains(&code.kernels[0].private_size), "{target:?}");
    }
}

#[test]
fn variables_can_be_aligned_beyond_a_page() {
    let source = "global int far __attribute__((aligned(1 << 20))), *volatile global address = &far;
        kernel void k(global int *out) { *out = 1 + (size_t)address % (1 << 20); }";
    assert_eq!(stored(build(source, "-cl-std=CL3.0")), 1);
}

#[test]
fn objects_and_libraries_link() {
    let headers =
        [("dir/a.h", "#pragma once\n#include \"b.h\"\nint f(void);"), ("dir/b.h", "enum { B = 40 };")];
    let headers = headers.map(|(name, text)| Header { name: name.into(), source: text.into() });
    let compile = |source: &str| {
        COMPILER.compile(source.as_bytes(), &headers, "-DVALUE=f()+B", &Target::Host).unwrap().binary
    };
    let main = compile(&format!("#include \"dir/a.h\"\n#include <dir/a.h>\n{STORE}"));
    let part = compile("int f(void) { return 2 + get_global_id(0); }");
    let library = COMPILER.link(&[&part], "-create-library", &Target::Host).unwrap().binary;
    assert_eq!(library.kind(), BinaryKind::Library);
    assert_eq!(stored(COMPILER.link(&[&main, &library], "", &Target::Host)), 42);
    let twice = COMPILER.link(&[&main, &part, &library], "", &Target::Host).unwrap_err();
    assert!(twice.log().contains("multiply defined"), "{twice}");
}

#[test]
fn the_cache_follows_included_files() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, header) = (folder.path().join("cache"), folder.path().join("value.h"));
    let (compiler, options) = (compiler(Some(&cache)), format!("-I {}", folder.path().display()));
    for number in [1, 2, 2] {
        fs::write(&header, format!("#define VALUE {number}")).unwrap();
        let source = format!("#include <value.h>\n{STORE}");
        assert_eq!(stored(compiler.build(source.as_bytes(), &options, &Target::Host)), number);
    }
    assert_eq!(fs::read_dir(cache).unwrap().count(), 1);
}

#[test]
fn a_build_that_reads_the_clock_is_not_cached() {
    let folder = tempfile::tempdir().unwrap();
    let compiler = compiler(Some(folder.path()));
    for (first, options) in [("#define VALUE sizeof __TIME__\n", ""), ("", "-DVALUE=sizeof(__TIME__)")] {
        let source = format!("{first}{STORE}");
        assert_eq!(stored(compiler.build(source.as_bytes(), options, &Target::Host)), 9);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}

#[test]
fn a_whole_binary_with_damaged_ir_is_refused() {
    let object = COMPILER.compile(STORE.as_bytes(), &[], "-DVALUE=1", &Target::Host).unwrap().binary;
    for ir in [&b""[..], b"text", &object.ir()[..object.ir().len() / 2]] {
        let outcome =
            COMPILER.build_binary(&Binary::new(BinaryKind::Object, ir, None, None), "", &Target::Host);
        assert!(
            matches!(&outcome, Err(Error::InvalidBinary(log)) if log.starts_with("error: ")),
            "{outcome:?}"
        );
    }
}

/// Builds a binary of an earlier release for each kind of target, and loads it for the CPU.
/// Applications keep binaries, so these files must never be made again. Their sources are beside them.
fn reopen(bytes: &[u8], kernel: &str) -> Program {
    let binary = Binary::from_bytes(bytes).unwrap();
    let build = |target| COMPILER.build_binary(&binary, "", &target).unwrap();
    for target in [Target::Nvidia { sm: 90 }, Target::Amd { processor: "gfx1030".into() }] {
        assert_eq!(build(target).code.unwrap().kernels[0].name, kernel);
    }
    Program::new(build(Target::Host).code.as_deref().unwrap().clone())
}

#[test]
fn a_binary_of_version_1_still_builds_and_runs() {
    let program = reopen(include_bytes!("kernels/version1.bin"), "reverse");
    let mut data = [1f32, 4.0, 9.0, 16.0];
    let text = program.run(
        "reverse",
        Range::line(1, 4),
        &mut [buffer(&mut data), Argument::Local(16), value(&2f64)],
    );
    assert_eq!((data, &*text), ([18.0, 26.0, 14.0, 22.0], "reversed 4\n"));
}

#[test]
fn a_binary_of_version_1_from_spirv_still_builds_and_runs() {
    let program = reopen(include_bytes!("kernels/version1_spirv.bin"), "tally");
    let mut data = [1, 4, 9, 16];
    program.run("tally", Range::line(1, 4), &mut [buffer(&mut data), Argument::Local(4)]);
    assert_eq!(data, [32, 33, 34, 35]);
}

#[test]
fn a_binary_of_version_1_with_inline_ptx_still_builds_for_nvidia_alone() {
    let binary = Binary::from_bytes(include_bytes!("kernels/version1_ptx.bin")).unwrap();
    let code = COMPILER.build_binary(&binary, "", &Target::Nvidia { sm: 61 }).unwrap().code.unwrap();
    assert!(str::from_utf8(&code.image).unwrap().contains("%laneid"));
    for target in [Target::Host, Target::Amd { processor: "gfx1030".into() }] {
        let error = COMPILER.build_binary(&binary, "", &target).unwrap_err();
        assert!(matches!(&error, Error::InvalidBinary(log) if log.contains("only NVIDIA GPUs")), "{error}");
    }
}

#[test]
fn amd_atomics_are_instructions_and_the_group_size_comes_with_the_arguments() {
    let source = "kernel void k(global int *p, global atomic_double *d) {
        p += get_global_id(0);
        atomic_sub(p, 2), atomic_or(p + 1, 2), atomic_max(p + 2, 2), atomic_dec(p + 3);
    #ifdef __gfx90a__
        atomic_fetch_add(d, 1.0);
    #endif
    }";
    for processor in ["gfx908", "gfx90a", "gfx1030", "gfx1100"] {
        let input = Input::source(source.as_bytes(), &[], "-cl-std=CL3.0").unwrap();
        let target = Target::Amd { processor: processor.into() };
        let text = COMPILER.list(input, &target, Form::Assembly).unwrap().text;
        assert!(!text.contains("cmpswap") && text.contains("user_sgpr_dispatch_ptr 0"), "{text}");
        assert_eq!(text.contains("global_atomic_add_f64"), processor == "gfx90a");
    }
}
