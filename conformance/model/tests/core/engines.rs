//! Copy engines: what they wait for, and who gets which.

use ochre_agent::{Costs, Link};
use ochre_model::{Config, Sent};
use ochre_runtime::{QueueOptions, When};

use crate::rig::*;

const LARGE: usize = 40 * KIB;

fn engines(rig: &Rig) -> Vec<u32> {
    rig.sent()
        .into_iter()
        .filter_map(|sent| if let Sent::Engine(engine) = sent { Some(engine) } else { None })
        .collect()
}

#[test]
fn r14_a_large_read_after_slow_kernels_sees_their_output() {
    on_both(|rig| {
        for blocking in [false, true] {
            let (queue, sum, input) = (rig.queue(), rig.buffer(&[0; LARGE]), rig.buffer(&noise(LARGE, 1)));
            let mut host = Host::zeros(LARGE);
            let expected = (0..20).fold(vec![0; LARGE], |expected, add| {
                queue.mix(When::default(), &sum, &input, add);
                mixed(&expected, &noise(LARGE, 1), add)
            });
            queue.get(When { blocking, ..NOW }, &sum, &mut host).wait().unwrap();
            assert_same(&host, &expected);
        }
    });
}

#[test]
fn r14_a_copy_with_more_dependencies_than_an_engine_takes_waits_for_them_all() {
    on(Config::PARKING, |rig| {
        let (queue, buffer) = (rig.queue_on(0, QueueOptions::DEFAULT), rig.buffer(&[0; 9 * LARGE]));
        let (source, mut host) = (Host::of(&noise(9 * LARGE, 1)), Host::zeros(9 * LARGE));
        rig.machine.pause();
        let write = |at| queue.put(NOW, &buffer.view(at..at + LARGE), &source[at..][..LARGE]);
        let writes: Vec<_> = (0..9 * LARGE).step_by(LARGE).map(write).collect();
        let read = queue.get(When { after: &writes, ..NOW }, &buffer, &mut host);
        rig.machine.resume();
        read.wait().unwrap();
        assert_same(&host, &source);
    });
}

#[test]
fn r15_a_queue_keeps_its_engine_until_it_finishes() {
    on(Config::PARKING, |rig| {
        let (queues, buffer) = ([(); 4].map(|()| rig.queue()), rig.buffer(&[0; LARGE]));
        rig.sent();
        for &queue in [0, 0, 1, 0, 1, 2].iter() {
            _ = queues[queue].contents(&buffer);
        }
        assert_eq!(engines(rig), [0, 0, 1, 0, 1, 0], "two differ, and the third shares");
        for &queue in [0, 2].iter() {
            queues[queue].finish().unwrap();
        }
        for &queue in [3, 0].iter() {
            _ = queues[queue].contents(&buffer);
        }
        assert_eq!(engines(rig)[0], 0, "finishing has freed one");
    });
}

#[test]
fn r15_a_queue_changes_engine_when_its_own_refuses_the_direction() {
    on(Config { engines: [0b11, 0b10], ..Config::PARKING }, |rig| {
        let (queue, buffer, source) = (rig.queue(), rig.buffer(&[0; LARGE]), Host::zeros(LARGE));
        rig.sent();
        queue.put(NOW, &buffer, &source);
        queue.contents(&buffer);
        queue.put(NOW, &buffer, &source).wait().unwrap();
        assert_eq!(engines(rig), [0, 1, 1]);
    });
}

#[test]
fn r16_a_peer_copy_takes_a_preferred_engine_even_if_it_is_owned() {
    let config = Config {
        engines: [0b110, 0b111],
        link: Some(Link { preferred_engines: 0b110, kernels: true }),
        costs: Costs { peer_blit_up_to: 0, ..Costs::HIP },
        ..Config::PARKING
    };
    on_devices(config, &[0, 1], |rig| {
        let (queues, source) =
            ([0, 1, 1].map(|device| rig.queue_on(device, QueueOptions::DEFAULT)), Host::zeros(LARGE));
        let (buffer, other) = (rig.buffer(&source), rig.buffer(&source));
        queues[1..].iter().for_each(|owner| owner.put(NOW, &other, &source).wait().unwrap());
        assert_eq!(engines(rig), [1, 2]);
        queues[0].fill(NOW, &buffer, 0..LARGE, &[5]).unwrap().wait().unwrap();
        queues[1].migrate(NOW, std::slice::from_ref(&buffer), false, true).unwrap().wait().unwrap();
        assert_eq!(engines(rig), [1]);
        assert_same(&queues[1].contents(&buffer), &[5; LARGE]);
    });
}
