//! Contexts with several devices.

use ochre_model::{Config, Sent};
use ochre_runtime::{QueueOptions, Status};

use crate::rig::*;

const ALL: &[usize] = &[0, 1, 2];

fn queues(rig: &Rig) -> [Commands; 3] {
    [0, 1, 2].map(|device| rig.queue_on(device, QueueOptions { in_order: true, ..QueueOptions::DEFAULT }))
}

#[test]
fn one_gate_and_one_chain_of_events_order_work_on_two_gpus_and_the_cpu() {
    for link in [Config::PARKING.link, None] {
        on_devices(Config { link, ..Config::PARKING }, ALL, |rig| {
            let (queues, gate) = (queues(rig), rig.gate());
            let (sum, input, mut expected) =
                (rig.buffer(&[0; 999]), rig.buffer(&noise(999, 1)), vec![0; 999]);
            let last = [0, 1, 2, 1, 0, 2, 0].into_iter().fold(gate.clone(), |last, device| {
                expected = mixed(&expected, &noise(999, 1), device);
                queues[device as usize].mix(after(&last), &sum, &input, device)
            });
            assert_eq!((last.poll(), rig.sent()), (Status::Queued, vec![]));
            gate.set(Ok(()));
            last.wait().unwrap();
            for queue in &queues {
                assert_same(&queue.contents(&sum), &expected);
            }
        });
    }
}

#[test]
fn devices_write_their_own_sub_buffers_and_only_those_bytes_move() {
    on_devices(Config::PARKING, ALL, |rig| {
        let (queues, whole) = (queues(rig), rig.buffer(&[0; 768]));
        let parts = [0, 256, 512].map(|at| whole.view(at..at + 256));
        (0..3).for_each(|at| _ = queues[at].fill(NOW, &parts[at], 0..256, &[at as u8 + 1]).unwrap());
        for queue in &queues {
            queue.finish().unwrap();
        }
        assert!(!rig.sent().contains(&Sent::Kernel("copy".into())), "what is overwritten is not fetched");
        assert_same(&queues[1].contents(&whole), &[[1; 256], [2; 256], [3; 256]].concat());
        let copies: Vec<_> =
            rig.machine.take_records().into_iter().filter(|record| record.sent != Sent::Barrier).collect();
        assert!(copies.iter().all(|record| record.gpu == 1), "the peer's part comes direct");
        assert_eq!(copies.len(), 3, "from the peer, from the host, and the read");
    });
}

#[test]
fn a_failed_command_moves_and_claims_nothing() {
    on_devices(Config::PARKING, ALL, |rig| {
        let (queues, gate, buffer) = (queues(rig), rig.gate(), rig.buffer(&[0; 64]));
        queues[0].fill(NOW, &buffer, 0..64, &[1]).unwrap().wait().unwrap();
        rig.sent();
        queues[1].mix(after(&gate), &buffer, &buffer, 0);
        queues[1].fill(NOW, &buffer, 0..64, &[2]).unwrap();
        gate.set(Err(-1));
        queues[1].finish().unwrap();
        assert_eq!(rig.sent(), []);
        assert_same(&queues[2].contents(&buffer), &[1; 64]);
    });
}
