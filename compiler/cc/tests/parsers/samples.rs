//! What each parser really gets, from the real compiler, in the form that its check takes.

use std::sync::LazyLock;

use ochre_abi::{
    ArgumentFact, DeviceCode, Facts, HostGroups, Implicit, RangeFacts, RequestHeader, Target, VariantKind,
};
use ochre_compiler::cache::entry;
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{GREETING, Goal, Input, Job, Product, Request, Response, send};
use ochre_compiler::{Binary, BinaryKind, Form, Header};
use ochre_fuzz::KEY;
use ochre_loader::Image;

/// It has variables, stored addresses and imports, so that its object has every kind of relocation.
const PROGRAM: &str = r#"#include "sample.h"
    constant int table[] = {3, 1, 4};
    global int count, *global counter = &count;
    __attribute__((reqd_work_group_size(1, 1, 1)))
    kernel void k(global float *p, local int *l, constant int *c, int n) {
        *p = floor(*p) + table[n] + c[n] + (*l = ++*counter);
    }"#;

const PRINTER: &str = r#"kernel void k() {
        printf("%-+12.4e", 0.1);
        printf("%#08x", 255);
        printf("%.3a", 1e-310);
        printf("%g", 123456.5);
        printf("%5.2s|%c|%p|%%|%*.*d\n", "text", 'c', (global int *)16, 6, 3, -7);
        printf("%v4hhu %.1v2hlf %v3ld\n", (uchar4)(1, 2, 3, 4), (float2)(0.5f, -INFINITY), (long3)9);
        printf("%lu", ULONG_MAX / 3);
    }"#;

static BUILDS: LazyLock<[(Request, Response); 5]> = LazyLock::new(|| {
    [
        build(PRINTER, Some(Target::HostBaseline), None),
        build(PROGRAM, Some(Target::HostBaseline), None),
        build(PROGRAM, Some(Target::Nvidia { sm: 90 }), None),
        build("#warning empty\n#if __has_include(\"Cargo.toml\")\n#endif", None, Some(Form::PortableIr)),
        build("kernel void k() { error }", Some(Target::Amd { processor: "gfx1030".into() }), None),
    ]
});

fn build(source: &str, target: Option<Target>, listing: Option<Form>) -> (Request, Response) {
    let input = Input::Source {
        text: source.into(),
        headers: vec![Header { name: "sample.h".into(), source: "// nothing".into() }],
        options: CompileOptions::parse("-cl-std=CL3.0 -DN=1 -I src -I missing").unwrap(),
    };
    let goal = if target.is_some() { Goal::AllCode } else { Goal::PortableIr };
    let job = Job { goal, listing, ..Job::build(input, &target.unwrap_or(Target::Host)) };
    let response = ochre_cc::respond(&job, Some(b"."));
    (Request { directory: Some(b".".to_vec()), memory_limit: 1 << 33, job }, response)
}

fn product(build: usize) -> &'static Product {
    let response = &BUILDS[build].1;
    response.product.as_ref().expect(&response.log)
}

fn code(build: usize) -> &'static DeviceCode {
    product(build).code.as_ref().unwrap()
}

fn facts() -> Facts {
    let arguments =
        [ArgumentFact::value(&[7]), ArgumentFact::Pointer { is_distinct: true, is_aligned: false }];
    let range = RangeFacts { dimensions: 2, group: [8, 4, 1], size: [Some(64), None, Some(1)] };
    Facts { arguments: arguments.into_iter().collect(), range: Some(range) }
}

fn without_checksum(bytes: &[u8]) -> Vec<u8> {
    bytes[..bytes.len() - size_of::<u64>()].to_vec()
}

pub fn binary() -> Vec<Vec<u8>> {
    let made = [
        Binary::new(BinaryKind::Executable, &product(0).ir, None, Some((KEY, code(0)))),
        Binary::new(BinaryKind::Executable, b"", None, Some((KEY, code(2)))),
        Binary::new(BinaryKind::Object, &product(3).ir, None, None),
        Binary::from_bytes(include_bytes!("../compiler/kernels/version1.bin")).unwrap(),
    ];
    made.iter().map(|binary| without_checksum(binary.to_bytes())).collect()
}

pub fn cache() -> Vec<Vec<u8>> {
    let builds = BUILDS.iter().map(|(_, response)| entry::encode(KEY, response));
    let variants = [entry::encode(KEY, code(2)), entry::encode(KEY, &vec![facts()])];
    builds.chain(variants).map(|bytes| without_checksum(&bytes)).collect()
}

pub fn il() -> Vec<Vec<u8>> {
    static MODULES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let (sources, out) = ("../../conformance/api/tests/spirv/modules", tempfile::tempdir().unwrap());
        let paths = ochre_test_support::spirv_modules::make(sources.as_ref(), out.path());
        paths.iter().map(|path| std::fs::read(path).unwrap()).collect()
    });
    MODULES.clone()
}

pub fn loader() -> Vec<Vec<u8>> {
    vec![code(0).image.clone(), code(1).image.clone()]
}

pub fn options() -> Vec<Vec<u8>> {
    [
        "-cl-std=CL1.2 -cl-mad-enable -cl-no-signed-zeroes -Werror -w -O0 -g",
        r#"-I "/my files/include" -I'/o neil' -I /a\ b -UX -D NAME=\"größe\" -DC=' '"#,
        r#"-D XM2S(x)=#x -D M2S(x)=XM2S(x) -DSUM="1 + 2" -DF(a,b)=f('a',$b);* -Wno-unused"#,
        "-create-library -enable-link-options\n-cl-fast-relaxed-math",
    ]
    .map(Vec::from)
    .to_vec()
}

pub fn printf() -> Vec<Vec<u8>> {
    let (code, mut buffer) = (code(0), [0_u32; 256]);
    buffer[1] = 4 * 254;
    let implicit = Implicit { printf_buffer: buffer.as_mut_ptr() as u64, ..Implicit::default() };
    let (image, none) = (Image::load(&code.image).unwrap(), std::ptr::null_mut());
    let groups = HostGroups {
        use_scalar_clone: false,
        first: [0; 3],
        count: 1,
        local_size: [1; 3],
        local_memory: none,
        barrier_state: none,
    };
    // SAFETY: the kernel has no arguments, local memory or barriers.
    unsafe { image.entry(&code.kernels[0].symbol).unwrap()((&raw const implicit).cast(), &groups) };
    let records = &bytemuck::cast_slice(&buffer[2..])[..buffer[0] as usize];
    let strings = code.strings.join(&0);
    vec![[&(strings.len() as u16).to_le_bytes(), &*strings, records].concat()]
}

pub fn protocol() -> Vec<Vec<u8>> {
    macro_rules! body {
        ($message:expr) => {{
            let mut frame = Vec::new();
            send(&mut frame, $message).unwrap();
            frame.split_off(size_of::<u32>())
        }};
    }
    let (ir, variant) = (product(3).ir.clone(), VariantKind::Specialised(facts().into()));
    let [link, kernel] = [Input::Modules(vec![ir.clone()]), Input::Kernel { ir, name: "k".into(), variant }]
        .map(|input| Request { directory: None, memory_limit: 0, job: Job::compile(input, &Target::Host) });
    let others = [body!(&GREETING), body!(&link), body!(&kernel)];
    BUILDS.iter().flat_map(|(request, response)| [body!(request), body!(response)]).chain(others).collect()
}

/// A queue on the device with a launch and a marker.
pub fn requests() -> Vec<Vec<u8>> {
    let launch = RequestHeader { size: 144, waits: 1, locals: 2, dimensions: 1, ..RequestHeader::default() };
    let marker =
        RequestHeader { size: 112, block: RequestHeader::MARKER, waits: 2, ..RequestHeader::default() };
    vec![[bytemuck::bytes_of(&launch), &[1; 40], bytemuck::bytes_of(&marker), &[2; 8]].concat()]
}
