//! The platform and its devices.

use crate::support::*;

#[test]
fn the_platform_is_ochre_3_1() {
    let text = |name| ask!(clGetPlatformInfo(platform(), name)).text();
    assert_eq!([text(CL_PLATFORM_NAME), text(CL_PLATFORM_PROFILE)], ["Ochre", "FULL_PROFILE"]);
    assert!(text(CL_PLATFORM_VERSION).starts_with("OpenCL 3.1 "));
    assert_eq!(
        ask!(clGetPlatformInfo(platform(), CL_PLATFORM_NUMERIC_VERSION)).get::<u32>(),
        3 << 22 | 1 << 12
    );
    let extensions =
        versioned_names(&ask!(clGetPlatformInfo(platform(), CL_PLATFORM_EXTENSIONS_WITH_VERSION)).0);
    assert_eq!(extensions.join(" "), text(CL_PLATFORM_EXTENSIONS));
    assert!(extensions.contains(&"cl_khr_icd".into()));
    unanswered!(CL_INVALID_VALUE, clGetPlatformInfo(platform(), CL_DEVICE_NAME));
}

#[test]
fn an_answer_that_does_not_fit_is_not_written() {
    let mut name = [7_u8; 5];
    gives!(
        CL_INVALID_VALUE,
        clGetPlatformInfo(platform(), CL_PLATFORM_NAME, 5, output(&mut name), null_mut())
    );
    assert_eq!(name, [7; 5]);
}

#[test]
fn a_list_of_extensions_that_does_not_fit_is_cut_after_a_whole_name() {
    let all = device_info(CL_DEVICE_EXTENSIONS).text();
    let mut start = [7_u8; 200];
    gives!(
        CL_INVALID_VALUE,
        clGetDeviceInfo(device(), CL_DEVICE_EXTENSIONS, 200, output(&mut start), null_mut())
    );
    let start = std::ffi::CStr::from_bytes_until_nul(&start).unwrap().to_str().unwrap();
    assert!(start.len() > 150 && all.starts_with(&format!("{start} ")), "{start}");
}

#[test]
fn devices_are_listed_by_type_with_gpus_first() {
    let of_type = |types| {
        let (mut found, mut count) = (vec![null_mut(); 64], 99);
        let code = call!(clGetDeviceIDs(platform(), types, 64, found.as_mut_ptr(), &mut count));
        assert_eq!(code, if count == 0 { CL_DEVICE_NOT_FOUND } else { CL_SUCCESS });
        found[..count as usize].to_vec()
    };
    assert_eq!([of_type(CL_DEVICE_TYPE_GPU), of_type(CL_DEVICE_TYPE_CPU)].concat(), devices());
    assert_eq!(of_type(cl_device_type::MAX), devices());
    assert_eq!(of_type(CL_DEVICE_TYPE_DEFAULT), devices()[..1]);
    assert_eq!(of_type(CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM), []);
    gives!(CL_INVALID_DEVICE_TYPE, clGetDeviceIDs(platform(), 0, 0, null_mut(), &mut 0));
    gives!(CL_INVALID_DEVICE_TYPE, clGetDeviceIDs(platform(), 1 << 20, 0, null_mut(), &mut 0));
    gives!(CL_INVALID_VALUE, clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 0, &mut null_mut(), null_mut()));
    gives!(CL_INVALID_VALUE, clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 1, null_mut(), null_mut()));
}

#[test]
fn every_device_query_of_3_1_has_an_answer() {
    for name in (0x1000..=0x105e).chain(0x1060..=0x1075).chain(0x12b9..=0x12bb) {
        ok!(clGetDeviceInfo(device(), name, 0, null_mut(), &mut 0));
    }
    unanswered!(CL_INVALID_VALUE, clGetDeviceInfo(device(), 0x7000));
    unanswered!(CL_INVALID_DEVICE, clGetDeviceInfo(platform(), CL_DEVICE_NAME));
}

#[test]
fn limits_meet_the_full_profile() {
    let wide = |name| device_info(name).get::<u64>();
    assert!(wide(CL_DEVICE_MAX_WORK_GROUP_SIZE).is_power_of_two());
    assert!(wide(CL_DEVICE_LOCAL_MEM_SIZE) >= 32 << 10);
    assert!(wide(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE) >= 64 << 10);
    assert!(wide(CL_DEVICE_MAX_PARAMETER_SIZE) >= 1024);
    assert!(wide(CL_DEVICE_PRINTF_BUFFER_SIZE) >= 1 << 20);
    let memory = wide(CL_DEVICE_GLOBAL_MEM_SIZE);
    assert!((memory / 4..=memory).contains(&wide(CL_DEVICE_MAX_MEM_ALLOC_SIZE)));
    assert!(device_info(CL_DEVICE_MEM_BASE_ADDR_ALIGN).get::<u32>() >= 1024);
    assert!(device_info(CL_DEVICE_MAX_COMPUTE_UNITS).get::<u32>() >= 1);
    assert_eq!(device_info(CL_DEVICE_COMPILER_AVAILABLE).get::<cl_bool>(), CL_TRUE);
    assert_eq!(device_info(CL_DEVICE_PLATFORM).handle(), platform());
}

/// How the names start of the extensions that add nothing to the language.
const API_ONLY: &[&str] = &[
    "cl_amd_copy_buffer_p2p",
    "cl_ext_cxx_for_opencl",
    "cl_khr_command_buffer",
    "cl_khr_create_command_queue",
    "cl_khr_device_uuid",
    "cl_khr_expect_assume",
    "cl_ext_buffer_device_address",
    "cl_intel_global_variable_access",
    "cl_intel_unified_shared_memory",
    "cl_khr_external_",
    "cl_khr_gl_",
    "cl_khr_icd",
    "cl_khr_il_program",
    "cl_khr_image2d_from_buffer",
    "cl_khr_pci_bus_info",
    "cl_khr_priority_hints",
    "cl_khr_semaphore",
    "cl_khr_spirv_",
    "cl_khr_suggested_local_work_size",
    "cl_ochre_",
];

#[test]
fn kernels_see_each_reported_extension_and_feature() {
    let mut names = versioned_names(&device_info(CL_DEVICE_EXTENSIONS_WITH_VERSION).0);
    assert_eq!(names.join(" "), device_info(CL_DEVICE_EXTENSIONS).text());
    names.retain(|name| !API_ONLY.iter().any(|start| name.starts_with(start)));
    names.extend(versioned_names(&device_info(CL_DEVICE_OPENCL_C_FEATURES).0));
    let rig = Rig::new();
    let source = format!("kernel void k(global int *p) {{ *p = {}; }}", names.join(" + "));
    assert_eq!(rig.result(&rig.build(rig.source(&source), "-cl-std=CL3.0")), names.len() as i32);
}

#[test]
fn devices_have_their_own_uuids_and_share_the_drivers() {
    let uuids = |name| {
        let each = devices().into_iter().map(|device| ask!(clGetDeviceInfo(device, name)).get::<u128>());
        each.filter(|&uuid| uuid != 0).collect::<std::collections::HashSet<_>>().len()
    };
    assert_eq!([uuids(CL_DEVICE_UUID), uuids(CL_DRIVER_UUID)], [devices().len(), 1]);
    assert_eq!(device_info(CL_DEVICE_LUID_VALID).get::<cl_bool>(), CL_FALSE);
}

#[test]
fn a_root_device_is_not_counted() {
    ok!(clReleaseDevice(device()));
    ok!(clRetainDevice(device()));
    ok!(clRetainDevice(device()));
    assert_eq!(device_info(CL_DEVICE_REFERENCE_COUNT).get::<u32>(), 1);
    assert!(device_info(CL_DEVICE_PARENT_DEVICE).handle().is_null());
    gives!(CL_INVALID_DEVICE, clRetainDevice(platform()));
}

#[test]
fn the_timers_need_somewhere_to_write() {
    let (mut on_device, mut before, mut after) = (0, 0, 0);
    ok!(clGetDeviceAndHostTimer(device(), &mut on_device, &mut before));
    ok!(clGetHostTimer(device(), &mut after));
    assert!(on_device > 0 && before <= after);
    gives!(CL_INVALID_VALUE, clGetHostTimer(device(), null_mut()));
    gives!(CL_INVALID_VALUE, clGetDeviceAndHostTimer(device(), null_mut(), &mut before));
}
