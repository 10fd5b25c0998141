//! Streams and events.

use std::collections::VecDeque;
use std::ffi::{c_int, c_uint};

use crate::call::{Code, Scope, WOULD_BLOCK, code};
use crate::state::{Handle, Object, State};
use crate::stream::Operation;

const STREAM_NON_BLOCKING: c_uint = 1;
const WAIT_VALUE_EQUAL: c_uint = 1;

/// When an event completed. If it has not, the error is `pending`.
fn event_time(gpu: &mut State, event: Handle, pending: Code) -> Result<u64, Code> {
    match gpu.get(event)? {
        Object::Event(time) => time.ok_or(pending),
        _ => Err(code::INVALID_VALUE),
    }
}

fn new_stream(gpu: &mut State, flags: c_uint) -> Result<Handle, Code> {
    if flags != STREAM_NON_BLOCKING {
        return Err(gpu.violate("a stream would synchronise with the application's default stream".into()));
    }
    Ok(gpu.add(Object::Stream(VecDeque::new())))
}

functions! {
    fn cuStreamCreate(stream: &mut Handle, flags: c_uint) in Scope::Current, with gpu => {
        *stream = new_stream(gpu, flags)?;
    }

    fn cuStreamCreateWithPriority(stream: &mut Handle, flags: c_uint, _priority: c_int) in Scope::Current, with gpu => {
        *stream = new_stream(gpu, flags)?;
    }

    fn cuStreamDestroy_v2(stream: Handle) in Scope::Current, with gpu => {
        if !gpu.stream(stream)?.is_empty() {
            gpu.violate("a stream is destroyed while it has work".into());
        }
        gpu.remove(stream)?;
    }

    fn cuStreamQuery(stream: Handle) in Scope::Current, with gpu => {
        gpu.flush(stream);
        if !gpu.stream(stream)?.is_empty() {
            return Err(code::NOT_READY);
        }
    }

    fn cuStreamSynchronize(stream: Handle) in Scope::Current, with gpu => {
        gpu.flush(stream);
        if !gpu.stream(stream)?.is_empty() {
            return Err(WOULD_BLOCK);
        }
        for (_, object) in gpu.objects.values_mut() {
            if let Object::Pool(pool) = object {
                pool.trim();
            }
        }
    }

    fn cuStreamWriteValue64_v2(stream: Handle, address: u64, value: u64, _flags: c_uint)
        in Scope::Current, with gpu =>
    {
        gpu.require_memory_operations()?;
        gpu.enqueue(stream, Operation::Write { address, value })?;
    }

    fn cuStreamWaitValue64_v2(stream: Handle, address: u64, value: u64, flags: c_uint)
        in Scope::Current, with gpu =>
    {
        assert_eq!(flags, WAIT_VALUE_EQUAL);
        gpu.require_memory_operations()?;
        gpu.enqueue(stream, Operation::WaitForEqual { address, value })?;
    }

    fn cuMemsetD32Async(address: u64, value: c_uint, words: usize, stream: Handle) in Scope::Current, with gpu => {
        assert_eq!((value, words), (0, 1), "the agent only lowers signals");
        gpu.enqueue(stream, Operation::Write { address, value: 0 })?;
    }

    fn cuMemcpyAsync(to: u64, from: u64, len: usize, stream: Handle) in Scope::Current, with gpu => {
        gpu.enqueue(stream, Operation::Copy { to, from, len })?;
    }

    fn cuEventCreate(event: &mut Handle, _flags: c_uint) in Scope::Current, with gpu => {
        *event = gpu.add(Object::Event(None));
    }

    fn cuEventDestroy_v2(event: Handle) in Scope::Current, with gpu => {
        gpu.remove(event)?;
    }

    fn cuEventRecord(event: Handle, stream: Handle) in Scope::Current, with gpu => {
        *gpu.get(event)? = Object::Event(None);
        gpu.enqueue(stream, Operation::Record(event))?;
    }

    fn cuEventSynchronize(event: Handle) in Scope::Current, with gpu => {
        gpu.kept_back.clear();
        gpu.run();
        event_time(gpu, event, WOULD_BLOCK)?;
    }

    fn cuEventElapsedTime(milliseconds: &mut f32, start: Handle, end: Handle) in Scope::Current, with gpu => {
        let start = event_time(gpu, start, code::NOT_READY)? as i64;
        let end = event_time(gpu, end, code::NOT_READY)? as i64;
        *milliseconds = (end - start) as f32 / 1e6;
    }
}
