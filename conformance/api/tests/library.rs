//! What `libochre.so` brings into an application.

use object::elf::{DT_NEEDED, FileHeader64};
use object::read::elf::{Dyn, ElfFile};
use object::{Endianness, Object, ObjectSymbol};

use crate::support::*;

fn with_library<T>(look: impl FnOnce(ElfFile<'_, FileHeader64<Endianness>>) -> T) -> T {
    look(ElfFile::parse(&std::fs::read(&*LIBRARY).unwrap()[..]).unwrap())
}

#[test]
fn it_exports_three_functions_and_what_gdb_looks_for() {
    let mut names: Vec<String> = with_library(|file| {
        let defined = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        defined.map(|symbol| symbol.name().unwrap().into()).collect()
    });
    names.sort();
    assert_eq!(names[..2], ["__jit_debug_descriptor", "__jit_debug_register_code"]);
    assert_eq!(names[2..], ["clGetExtensionFunctionAddress", "clGetPlatformInfo", "clIcdGetPlatformIDsKHR"]);
}

#[test]
fn it_needs_only_the_c_library() {
    let needed: Vec<String> = with_library(|file| {
        let (sections, endian, data) = (file.elf_section_table(), file.endian(), file.data());
        let (entries, strings) = sections.dynamic(endian, data).unwrap().unwrap();
        let strings = sections.strings(endian, data, strings).unwrap();
        let needed = entries.iter().filter(|entry| entry.tag32(endian) == Some(DT_NEEDED));
        needed.map(|entry| String::from_utf8_lossy(entry.string(endian, strings).unwrap()).into()).collect()
    });
    assert!(needed.contains(&"libc.so.6".into()));
    // Before version 2.34, which a portable build is for, glibc has the last two as libraries of their own.
    let parts = ["libc.", "libm.", "libgcc_s.", "ld-linux", "libdl.", "libpthread."];
    for name in needed {
        assert!(parts.iter().any(|known| name.starts_with(known)), "{name}");
    }
}

#[test]
fn building_a_kernel_loads_no_compiler_into_the_process() {
    in_new_process(&[ON_THE_CPU, &[("OCHRE_CACHE", "0")]].concat(), || {
        let rig = Rig::new();
        assert_eq!(rig.run(rig.kernel(ADD).set(1, 2), &[1], &[1], &[]), [3]);
        let mapped = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(
            mapped.contains("libochre.so") && !mapped.contains("libLLVM") && !mapped.contains("libclang")
        );
    });
}

#[test]
fn the_loaders_functions_are_found_by_name() {
    let find =
        |name: &std::ffi::CStr| call!(clGetExtensionFunctionAddressForPlatform(platform(), name.as_ptr()));
    assert!(!find(c"clGetPlatformInfo").is_null());
    assert!(find(c"clNoSuchFunctionEXT").is_null());
}

#[test]
fn without_its_compiler_it_moves_bytes_and_says_why_it_cannot_build() {
    let folder = tempfile::tempdir().unwrap();
    let alone = folder.path().join("libochre.so");
    std::fs::copy(&*LIBRARY, &alone).unwrap();
    in_new_process(&[("OCHRE_TEST_LIBRARY", alone.to_str().unwrap())], || {
        let rig = Rig::new();
        assert_eq!(device_info(CL_DEVICE_COMPILER_AVAILABLE).get::<cl_bool>(), CL_FALSE);
        assert_eq!(rig.read::<u32>(&rig.buffer(&[4, 5])), [4, 5]);
        let program = rig.source(ADD);
        gives!(CL_COMPILER_NOT_AVAILABLE, clBuildProgram(*program, 0, null(), null(), None, null_mut()));
        assert!(rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text().contains("ochre-cc"));
    });
}
