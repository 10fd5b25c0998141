//! The timeline in Chrome's JSON trace event format, which Perfetto opens.
//!
//! That format has only processes and threads. So a program's queues, and each of its devices, are written as
//! a process, with a thread for each queue, ring or engine.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ochre_tool::{CALL, ENGINE, KERNEL, RING, TRANSFER};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::timeline::{Process, Span};

/// Linux has no process or thread ID this large, so IDs from here on are free for queues and devices.
const FIRST_FREE_ID: u32 = 1 << 23;

/// A process and a thread.
type Track = (u32, u32);

#[derive(Default, Serialize)]
struct Event<'a> {
    ph: &'a str,
    name: &'a str,
    cat: &'a str,
    pid: u32,
    tid: u32,
    /// Microseconds.
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bind_id: Option<u64>,
    #[serde(flatten)]
    more: Map<String, Value>,
}

struct TraceWriter<W> {
    out: W,
    events: usize,
    /// The time that is shown as 0.
    origin: u64,
    last_id: u32,
}

/// A group of named tracks. Slices that overlap go on further tracks of the same name.
#[derive(Default)]
struct TrackGroup {
    process: u32,
    /// Each track's thread, and the end of its last slice.
    tracks: BTreeMap<String, Vec<(u32, u64)>>,
}

/// Writes the trace of these processes.
pub fn write_json(processes: &[Process], out: impl Write) -> io::Result<()> {
    let origin = processes.iter().flat_map(|process| &process.spans).map(|span| span.begin.time).min();
    let mut output = TraceWriter { out, events: 0, origin: origin.unwrap_or(0), last_id: FIRST_FREE_ID };
    output.out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (index, process) in (0..).zip(processes) {
        output.process(process, index)?;
    }
    output.out.write_all(b"\n]}\n")?;
    output.out.flush()
}

impl<W: Write> TraceWriter<W> {
    fn process(&mut self, process: &Process, index: u64) -> io::Result<()> {
        self.name("process_name", (process.id, 0), "OpenCL calls")?;
        let (calls, mut commands): (Vec<_>, Vec<_>) =
            process.spans.iter().partition(|span| span.begin.topic == CALL);
        let mut causes: Vec<_> = commands.iter().map(|span| span.begin.cause).collect();
        causes.sort_unstable();
        // Perfetto draws a flow as arrows: from a call to its first command, and from each of its commands to the
        // next. The process's index keeps flow IDs apart.
        let flow_id = |call: u64| (call != 0).then_some(index << 40 | call);
        for span in calls {
            let has_commands = causes.binary_search(&span.begin.id).is_ok();
            self.slice(
                process,
                span,
                (process.id, span.begin.thread),
                flow_id(span.begin.id).filter(|_| has_commands),
            )?;
        }
        commands.sort_by_key(|span| span.end.started);
        let mut groups = BTreeMap::<&str, TrackGroup>::new();
        for span in commands {
            let device = process.text(span.begin.device);
            let queue = match span.begin.queue {
                0 => format!("Ochre's own ({device})"),
                number => format!("queue {number} ({device})"),
            };
            let track = self.track(groups.entry("").or_default(), "Queues", queue, span)?;
            self.slice(process, span, track, flow_id(span.begin.cause))?;
            let unit = match span.end.unit {
                (RING, number) => format!("ring {number}"),
                (ENGINE, number) => format!("copy engine {number}"),
                _ if span.end.bytes > 0 && span.succeeded() => "host".into(),
                _ => continue,
            };
            let track = self.track(groups.entry(device).or_default(), device, unit, span)?;
            self.slice(process, span, track, None)?;
        }
        Ok(())
    }

    /// The first track of this name on which the span overlaps no other. Spans must come in order of their start.
    fn track(&mut self, group: &mut TrackGroup, title: &str, name: String, span: &Span) -> io::Result<Track> {
        if group.process == 0 {
            group.process = self.next_id();
            self.name("process_name", (group.process, 0), title)?;
        }
        let rows = group.tracks.entry(name.clone()).or_default();
        let free = rows.iter().position(|&(_, end)| end <= span.end.started).unwrap_or(rows.len());
        if free == rows.len() {
            rows.push((self.next_id(), 0));
            self.name("thread_name", (group.process, rows[free].0), &name)?;
        }
        rows[free].1 = span.end.started + span.end.duration;
        Ok((group.process, rows[free].0))
    }

    fn slice(
        &mut self,
        process: &Process,
        span: &Span,
        (pid, tid): Track,
        flow_id: Option<u64>,
    ) -> io::Result<()> {
        let Span { begin, end, ended } = span;
        let cat = match begin.topic {
            CALL => "call",
            KERNEL => "kernel",
            TRANSFER => "transfer",
            _ => "other",
        };
        let (path, reason) = (process.text(end.path), process.text(end.reason));
        let details = [
            ("id", true, json!(begin.id)),
            ("bytes", end.bytes > 0, json!(end.bytes)),
            ("path", !path.is_empty(), json!(path)),
            ("reason", !reason.is_empty(), json!(reason)),
            ("status", end.status != 0, json!(end.status)),
            ("unfinished", !ended, json!(true)),
        ];
        let details = details
            .into_iter()
            .filter(|&(_, is_shown, _)| is_shown)
            .map(|(key, _, value)| (key.into(), value));
        let mut more = Map::from_iter([("args".into(), Value::Object(details.collect()))]);
        if flow_id.is_some() {
            more.extend([("flow_out".into(), json!(true)), ("flow_in".into(), json!(begin.topic != CALL))]);
        }
        let [ts, dur] = [end.started.saturating_sub(self.origin), end.duration].map(|time| time as f64 / 1e3);
        self.event(&Event {
            ph: "X",
            name: process.text(begin.name),
            cat,
            pid,
            tid,
            ts,
            dur: Some(dur),
            bind_id: flow_id,
            more,
        })
    }

    fn name(&mut self, what: &str, (pid, tid): Track, name: &str) -> io::Result<()> {
        let more = Map::from_iter([("args".into(), json!({ "name": name }))]);
        self.event(&Event { ph: "M", name: what, pid, tid, more, ..Event::default() })
    }

    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        self.out.write_all(if self.events == 0 { b"\n" } else { b",\n" })?;
        self.events += 1;
        Ok(serde_json::to_writer(&mut self.out, event)?)
    }

    fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }
}
