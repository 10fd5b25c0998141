//! Calls that the driver refuses, and errors that stop the GPU.

use std::collections::BTreeSet;
use std::slice;

use ochre_agent::{Direction, MemoryCopy, Packet, Pool, Result, SignalKind};
use ochre_cuda_sim::{ComputeMode, code};

use crate::rig::*;

#[test]
fn a_query_that_fails_without_a_sticky_error_loses_nothing() {
    for refusal in [code::STREAM_CAPTURE_UNSUPPORTED, code::OUT_OF_MEMORY, code::INVALID_VALUE] {
        let rig = Rig::default();
        let direct = rig.agent();
        rig.gpu.refuse("cuStreamQuery", 0, refusal);
        assert!(direct.agent.fault().is_none());
        rig.gpu.refuse("cuStreamQuery", 0, refusal);
        assert!(direct.ring.fault().is_none());
    }
}

#[test]
fn a_sticky_error_fails_the_work_in_flight_and_all_later_work() {
    let rig = Rig::default();
    let session = rig.session();
    let slow = session.launch(SLOW, 1);
    rig.gpu.fault(code::ILLEGAL_ADDRESS);
    assert!(slow.wait().is_err());
    assert!(session.queue.finish().unwrap_err().reason.contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
    assert!(session.queue.enqueue(NOW, &session.operation(PLAIN, 2, 1)).is_err());
}

/// Uses everything that the agent offers, up to the first error.
fn use_the_agent(rig: &Rig) -> Result<()> {
    let direct = Direct::new(&*rig.physical)?;
    let agent = &direct.agent;
    let (host, small) = (agent.allocate(Pool::Host, 64)?, agent.allocate(Pool::Device, 64)?);
    let _others = (agent.allocate(Pool::Device, 4 * MIB)?, agent.allocate_shadowed(64)?);
    let timed = agent.signal(SignalKind { timed: true, ..SignalKind::default() })?;
    let copied = agent.signal(SignalKind::default())?;
    direct.kernels[MANY_REGISTERS].prepare(1024)?;
    for value in 0..24 {
        direct.launch(PLAIN, value, None)?;
    }
    let (copy, block) = (
        MemoryCopy { to: small.address(), from: host.address(), len: 64, direction: Direction::ToDevice },
        arguments(24),
    );
    let recording = agent.record(&[Packet::Copy(&copy), Packet::Dispatch(direct.dispatch(PLAIN, &block))])?;
    direct.submit(Packet::Replay(&recording.unwrap()), Some(&timed))?;
    // SAFETY: the stand-in copies at once, since the signal that it waits for has been lowered.
    unsafe { agent.copy(0, &copy, slice::from_ref(&timed), &copied) }?;
    timed.span();
    assert_eq!((rig.ran(), copied.value()), (Vec::from_iter(0..25), 0));
    Ok(())
}

#[test]
fn any_refusal_gives_an_error_or_the_right_result_and_leaves_nothing_behind() {
    for mode in [ComputeMode::Default, ComputeMode::Exclusive] {
        let clean = Rig::new(mode);
        use_the_agent(&clean).unwrap();
        // The agent can do nothing about the refusal of a release.
        let is_release =
            |name: &str| ["Destroy", "Release", "Free", "Un"].iter().any(|word| name.contains(word));
        let functions: BTreeSet<_> =
            clean.gpu.calls().iter().map(|call| call.name).filter(|name| !is_release(name)).collect();
        assert!(functions.len() > 30);
        let mut rigs = Vec::new();
        for function in functions {
            for successes in 0..3 {
                let rig = Rig::new(mode);
                rig.gpu.refuse(function, successes, code::INVALID_VALUE);
                if let Err(error) = use_the_agent(&rig) {
                    assert!(error.reason.contains(function), "{function}: {error}");
                }
                rigs.push(rig);
            }
        }
        for rig in rigs {
            rig.wait_until_empty();
        }
    }
}
