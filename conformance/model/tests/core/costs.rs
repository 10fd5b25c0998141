//! Jobs whose cost must grow in proportion to their size. At the square, these would count as hung.

use std::sync::Arc;

use ochre_model::Config;
use ochre_runtime::{Failure, QueueOptions};

use crate::rig::*;

const MANY: usize = 50_000;

fn on_one_gpu(test: impl FnOnce(&Rig) + Send + 'static) {
    watch(0, || Rig::new(Config::HOLDING, 0, ONE_GPU, &Default::default()).check(test));
}

#[test]
fn an_unordered_queue_forgets_the_commands_that_finish_saw_end() {
    on_one_gpu(|rig| {
        let (queue, gate) = (rig.queue_on(0, QueueOptions::DEFAULT), rig.gate());
        let marker = |_| Arc::downgrade(&queue.marker(after(&gate)).unwrap());
        let burst: Vec<_> = (0..100).map(marker).collect();
        gate.set(Ok(()));
        queue.finish().unwrap();
        assert!(burst.iter().all(|event| event.strong_count() == 0));
    });
}

#[test]
fn gates_fail_newest_first_also_while_more_is_enqueued() {
    for in_order in [true, false] {
        on_one_gpu(move |rig| {
            let queue = rig.queue_on(0, QueueOptions { in_order, ..QueueOptions::DEFAULT });
            let gates: Vec<_> = (0..MANY).map(|_| rig.gate()).collect();
            for gate in &gates {
                queue.barrier(after(gate)).unwrap();
            }
            for gate in gates.iter().rev() {
                let newest = queue.barrier(NOW).unwrap();
                gate.set(Err(-1));
                assert_eq!(newest.wait(), Err(Failure::Dependency));
            }
            queue.barrier(NOW).unwrap().wait().unwrap();
        });
    }
}
