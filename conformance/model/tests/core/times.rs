//! Profiling queues.

use ochre_model::Config;
use ochre_runtime::{QueueOptions, When};

use crate::rig::*;

#[test]
fn only_commands_whose_times_can_be_read_cost_a_signal() {
    on(Config::HOLDING, |rig| {
        let queue =
            rig.queue_on(0, QueueOptions { in_order: true, profiling: true, ..QueueOptions::DEFAULT });
        let (to, from) = (rig.buffer(&[0; 64]), rig.buffer(&[1; 64]));
        rig.machine.pause();
        let first = queue.mix(NOW, &to, &from, 1);
        let before = rig.machine.tally().signals;
        let unseen = [(); 4].map(|()| queue.mix(When::default(), &to, &from, 1));
        assert!(rig.machine.tally().signals <= before);
        let last = queue.mix(NOW, &to, &from, 1);
        rig.machine.resume();
        queue.finish().unwrap();
        assert!(unseen.iter().all(|event| event.times().is_none()));
        assert!(first.times().unwrap().ended <= last.times().unwrap().started);
    });
}
