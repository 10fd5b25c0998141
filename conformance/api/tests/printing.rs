//! Kernels that print to a pipe which nobody is reading.

use std::io::{self, Read};
use std::os::fd::AsRawFd;

use crate::support::*;

#[test]
fn a_full_pipe_holds_up_only_the_commands_behind_the_kernel_that_prints() {
    // This is more than a pipe holds.
    const LINES: usize = 2_000;
    in_new_process(&[], || {
        let rig = Rig::new();
        let printing = rig.kernel("kernel void k(void) { printf(\"%99d\\n\", 7); }");
        let (adding, stuck) = (rig.kernel(ADD), rig.queue_with(0));
        let (mut reader, writer) = io::pipe().unwrap();
        // SAFETY: both descriptors are open, and the test prints nothing itself.
        assert_eq!(unsafe { libc::dup2(writer.as_raw_fd(), libc::STDOUT_FILENO) }, libc::STDOUT_FILENO);

        let printed = launch_after(&stuck, &printing, LINES, &[]);
        ok!(clFlush(*stuck));
        let mut text = vec![0; 100 * LINES];
        reader.read_exact(&mut text[..1]).unwrap();
        let behind = enqueue!(clEnqueueMarkerWithWaitList(*stuck));
        for _ in 0..100 {
            assert_eq!(rig.run(adding.set(1, 2), &[1], &[1], &[]), [3]);
        }
        assert!(printed.status() > CL_COMPLETE && behind.status() > CL_COMPLETE);

        reader.read_exact(&mut text[1..]).unwrap();
        ok!(clFinish(*stuck));
        same(&text, format!("{:99}\n", 7).repeat(LINES).as_bytes());
    });
}
