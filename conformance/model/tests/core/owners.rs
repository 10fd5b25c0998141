//! Allocations and imports, whose owner decides the path (R8).

use ochre_agent::{Fences, Scope};
use ochre_model::{Config, Sent};
use ochre_runtime::{AllocationKind, QueueOptions};

use crate::rig::*;

const LARGE: usize = 2 << 20;
const IN_ORDER: QueueOptions = QueueOptions { in_order: true, ..QueueOptions::DEFAULT };

#[test]
fn r8_an_import_is_copied_by_the_rules_for_its_true_owner() {
    on(Config::PARKING, |rig| {
        let (queue, bytes) = (rig.queue(), noise(LARGE, 1));
        let local = rig.buffer(&[0; LARGE]);
        for (owner, by_engine) in [(0, false), (1, true)] {
            let imported = rig.import(owner, &bytes).unwrap();
            rig.sent();
            queue.duplicate(NOW, &imported, &local).wait().unwrap();
            assert_eq!(
                rig.sent().iter().any(|sent| matches!(sent, Sent::Engine(_))),
                by_engine,
                "owner {owner}"
            );
            assert_same(&queue.contents(&local), &bytes);
            assert_same(&queue.contents(&imported), &bytes);
        }
    });
}

#[test]
fn r8_a_peer_sees_what_a_kernel_wrote_to_its_memory() {
    on_devices(Config::PARKING, &[0, 1], |rig| {
        let (bytes, queues) = (noise(300, 1), [0, 1].map(|device| rig.queue_on(device, IN_ORDER)));
        let (imported, ones) = (rig.import(1, &bytes).unwrap(), rig.buffer(&[1; 300]));
        let mut expected = bytes;
        for queue in queues.iter().cycle().take(4) {
            queue.mix(NOW, &imported, &ones, 2).wait().unwrap();
            expected = mixed(&expected, &[1; 300], 2);
        }
        assert_same(&queues[0].contents(&imported), &expected);
    });
}

#[test]
fn r11_an_acquire_and_a_release_are_fences_of_system_scope() {
    on_both(|rig| {
        let queue = rig.queue();
        rig.sent();
        queue.acquire_shared_memory(NOW).unwrap().wait().unwrap();
        queue.release_shared_memory(NOW).unwrap().wait().unwrap();
        let fences: Vec<_> = rig.machine.take_records().iter().map(|record| record.fences).collect();
        assert!(fences.contains(&Fences { acquire: Scope::System, release: Scope::None }), "{fences:?}");
        assert!(fences.contains(&Fences { acquire: Scope::None, release: Scope::System }), "{fences:?}");
    });
}

#[test]
fn a_device_that_reaches_neither_side_has_the_owners_copy_and_fill() {
    on_devices(Config { link: None, ..Config::PARKING }, &[0, 1, 2], |rig| {
        let [first, second] =
            [0, 1].map(|owner| rig.allocation(AllocationKind::Device(owner), LARGE).unwrap());
        for device in 0..3 {
            let (queue, mut bytes) = (rig.queue_on(device, IN_ORDER), noise(LARGE, device as u64));
            queue.put(NOW, &first, &bytes);
            queue.fill(NOW, &first, 10..20, &[7]).unwrap();
            queue.duplicate(NOW, &first, &second);
            let found = queue.contents(&second);
            bytes[10..20].fill(7);
            assert_same(&found, &bytes);
        }
        assert!(rig.queue_on(2, IN_ORDER).try_mix(NOW, &first, &first, 0).is_err());
    });
}
