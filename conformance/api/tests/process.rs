//! Living in another program's process: settings, the log, and the state that is not Ochre's to change.

mod exhaustion;
mod faults;
mod footprint;
mod lifetime;
mod soak;
mod system;
mod witness;

use std::fs;

use crate::support::*;

fn compute(rig: &Rig) {
    assert_eq!(rig.run(rig.kernel(ADD).set(1, 2), &[1; 300], &[300], &[]), [3; 300]);
}

#[test]
fn only_ochre_log_makes_it_speak() {
    let run = |variables| {
        in_new_process(variables, || {
            let rig = Rig::new();
            refused!(
                CL_INVALID_VALUE,
                clEnqueueFillBuffer(*rig.queue, *rig.buffer(&[0]), input(&0), 4, 8, 4)
            );
            gives!(
                CL_BUILD_PROGRAM_FAILURE,
                clBuildProgram(*rig.source("?"), 0, null(), null(), None, null_mut())
            );
        })
    };
    let (quiet, logged) = (run(&[]), run(&[("OCHRE_LOG", "error")]));
    assert_eq!([quiet.out, quiet.err, logged.out], ["", "", ""]);
    let reason = "clEnqueueFillBuffer returns -30: 4 bytes at offset 8 go beyond the buffer's 4";
    assert!(logged.err.contains(reason), "{}", logged.err);
}

#[test]
fn ochre_devices_chooses_the_devices() {
    let count = |list| {
        let printed = in_new_process(&[("OCHRE_DEVICES", list)], || {
            for types in [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU] {
                let mut count = 9;
                call!(clGetDeviceIDs(platform(), types, 0, null_mut(), &mut count));
                println!("{count}");
            }
        });
        printed.out
    };
    assert_eq!([count("cpu"), count("none")], ["0\n1\n", "0\n0\n"]);
}

#[test]
fn builds_are_cached_where_the_settings_say() {
    let has_entries = |switch| {
        let folder = tempfile::tempdir().unwrap();
        let variables = [("OCHRE_CACHE_DIR", folder.path().to_str().unwrap()), ("OCHRE_CACHE", switch)];
        in_new_process(&variables, || compute(&Rig::new()));
        fs::read_dir(folder.path()).unwrap().next().is_some()
    };
    assert_eq!([has_entries("0"), has_entries("1")], [false, true]);
}

#[test]
fn no_signal_handler_is_installed() {
    fn caught() -> u32 {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        // The C library keeps the signals from 32 up for its threads.
        u64::from_str_radix(mask.trim(), 16).unwrap() as u32 & (u32::MAX >> 1)
    }
    in_new_process(&[], || {
        let before = caught();
        compute(&Rig::new());
        assert_eq!(caught(), before);
    });
}

#[cfg(target_arch = "x86_64")]
#[test]
fn kernels_neither_follow_nor_change_the_callers_floating_point_mode() {
    /// Sets the SSE control register, and returns its earlier modes.
    fn swap_mode(mode: u32) -> u32 {
        let mut earlier = 0_u32;
        // SAFETY: both operands are live words, and no Rust arithmetic depends on the mode meanwhile.
        unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut earlier, in(reg) &mode) };
        earlier & !0x3f
    }
    const FLUSH_AND_ROUND_UP: u32 = 0xdfc0;
    let rig = Rig::new();
    let kernel = rig.kernel("kernel void k(global float *p) { p[0] += p[1]; p[1] += p[2]; }");
    let usual = swap_mode(FLUSH_AND_ROUND_UP);
    let bits = rig.run(&kernel, &[0x3f80_0000_u32, 1, 2], &[1], &[]);
    assert_eq!((swap_mode(usual), bits), (FLUSH_AND_ROUND_UP, vec![0x3f80_0000, 3, 2]));
}
