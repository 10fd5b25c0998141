//! Shared virtual memory on the host, which any kernel may reach through a stored pointer.

use std::sync::Arc;

use ochre_agent::{Fences, Scope};
use ochre_model::Sent;
use ochre_runtime::{CommandBuffer, Replay};

use crate::rig::*;

/// The acquire of the first kernel and the release of the last, among those sent since the last call.
fn outer_fences(rig: &Rig) -> Fences {
    let mut records = rig.machine.take_records();
    records.retain(|record| matches!(record.sent, Sent::Kernel(_)));
    Fences { acquire: records[0].fences.acquire, release: records.last().unwrap().fences.release }
}

fn allocate(rig: &Rig) {
    rig.machine.keep_addresses();
    rig.context.allocate_svm(64, 64, false).unwrap();
}

const SYSTEM: Fences = Fences { acquire: Scope::System, release: Scope::System };

#[test]
fn a_command_buffer_from_before_the_first_allocation_gets_system_fences() {
    on_both(|rig| {
        let (queue, buffer) = (rig.queue(), rig.buffer(&[0; 64]));
        let mut graph = CommandBuffer::new(vec![Arc::clone(queue.runtime())], Replay::Captured);
        for _ in 0..3 {
            graph.add(0, &[], queue.mixing(&buffer, &buffer, 1));
        }
        graph.finalize();
        let mut replay = || {
            rig.machine.take_records();
            graph.enqueue(&[&queue], NOW).unwrap().wait().unwrap();
            outer_fences(rig)
        };
        replay();
        assert_eq!(replay(), Fences { acquire: Scope::Agent, release: Scope::Agent });
        allocate(rig);
        assert_eq!(replay(), SYSTEM);
    });
}

#[test]
fn a_launch_whose_gate_opens_after_the_first_allocation_gets_system_fences() {
    on_both(|rig| {
        let (queue, buffer, gate) = (rig.queue(), rig.buffer(&[0; 64]), rig.gate());
        rig.machine.take_records();
        let launch = queue.mix(after(&gate), &buffer, &buffer, 1);
        allocate(rig);
        gate.set(Ok(()));
        launch.wait().unwrap();
        assert_eq!(outer_fences(rig), SYSTEM);
    });
}
