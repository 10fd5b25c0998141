//! Names the feature of OpenCL C 2.0 that a program needs and that no device of Ochre has.

/// Each feature, with substrings of the names that only it declares or calls.
const MISSING: [(&str, &[&str]); 2] = [
    ("pipes (__opencl_c_pipes)", &["'pipe'", "pipe ", "_pipe", "reserve_id"]),
    (
        "device-side enqueue (__opencl_c_device_enqueue)",
        &[
            "enqueue_kernel",
            "enqueue_marker",
            "get_default_queue",
            "get_kernel_",
            "ndrange_",
            "queue_t",
            "clk_event_t",
            "_user_event",
            "retain_event",
            "release_event",
            "is_valid_event",
            "capture_event_profiling_info",
            "blocks support disabled",
        ],
    ),
];

/// A line for the build log, if these errors mention such a feature.
pub fn note(errors: &str) -> Option<String> {
    let is_mentioned =
        |name: &&str| errors.lines().any(|line| line.contains("error: ") && line.contains(name));
    let (feature, _) = MISSING.iter().find(|(_, names)| names.iter().any(is_mentioned))?;
    Some(format!("note: the device does not support {feature}\n"))
}
