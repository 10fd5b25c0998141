//! Where the time went, in a few tables.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::Duration;

use ochre_tool::{CALL, KERNEL, OTHER, TRANSFER};

use crate::timeline::{Process, Span};

/// The rows of a table that are shown.
const ROWS: usize = 10;
/// The characters of a row's label that are shown.
const LABEL: usize = 72;

const BUILDS: [&str; 3] = ["clBuildProgram", "clCompileProgram", "clLinkProgram"];

#[derive(Clone, Copy, Default)]
struct Total {
    count: u64,
    nanoseconds: u64,
    bytes: u64,
}

/// Writes the summary of these processes.
pub fn write_summary(processes: &[Process], mut out: impl Write) -> io::Result<()> {
    let spans = || processes.iter().flat_map(|process| process.spans.iter().map(move |span| (process, span)));
    if spans().next().is_none() && !processes.iter().any(|process| process.truncated) {
        return writeln!(out, "The program made no OpenCL call that reached Ochre.");
    }
    let [mut kernels, mut builds, mut transfers, mut calls] = [(); 4].map(|()| BTreeMap::<_, Total>::new());
    let mut sizes = BTreeMap::new();
    for (process, span) in spans().filter(|(_, span)| span.succeeded()) {
        let [name, path, reason] =
            [span.begin.name, span.end.path, span.end.reason].map(|id| process.text(id));
        let (table, label) = match span.begin.topic {
            KERNEL => {
                let common = sizes.entry([name, path]).or_insert(reason);
                if *common != reason {
                    *common = "various sizes";
                }
                (&mut kernels, [name, path, ""])
            }
            OTHER if name == "compile" => (&mut builds, [name, "", reason]),
            CALL if BUILDS.contains(&name) => (&mut builds, [name, "", reason]),
            TRANSFER => (&mut transfers, [name, path, reason]),
            CALL => (&mut calls, [name, "", ""]),
            _ => continue,
        };
        let total = table.entry(label).or_default();
        total.count += 1;
        total.nanoseconds += span.end.duration;
        total.bytes += span.end.bytes;
    }

    let kernels = kernels
        .into_iter()
        .map(|([name, path, _], total)| ([name, path, sizes[&[name, path]]], total))
        .collect();
    let tables = [("Kernels", kernels), ("Builds", builds), ("Transfers", transfers), ("Other calls", calls)];
    for (title, totals) in tables.into_iter().filter(|(_, totals)| !totals.is_empty()) {
        write_table(&mut out, title, totals.into_iter().collect())?;
    }
    let commands = |wanted: fn(&Span) -> bool| {
        spans().filter(|(_, span)| span.begin.topic != CALL && wanted(span)).count()
    };
    let (failed, unfinished) = (commands(|span| span.end.status != 0), commands(|span| !span.ended));
    if failed + unfinished > 0 {
        writeln!(out, "Commands that failed: {failed}. Commands that never ended: {unfinished}.")?;
    }
    // A queue's later kernels were usually still waiting for its first.
    let mut queues = BTreeSet::new();
    let kernels = spans().filter(|(_, span)| span.begin.topic == KERNEL && !span.succeeded());
    for (process, span) in
        kernels.filter(|(process, span)| queues.insert((process.id, span.begin.queue))).take(ROWS)
    {
        let name = process.text(span.begin.name).replace(char::is_control, " ");
        let fate = if span.ended {
            "was the first to fail on its queue"
        } else {
            "was running at the end, or was next on its queue"
        };
        writeln!(out, "Kernel {name} {fate}.")?;
    }
    for (process, span) in spans().filter(|(_, span)| span.begin.topic == CALL && !span.ended).take(ROWS) {
        writeln!(out, "Thread {} was in {} at the end.", span.begin.thread, process.text(span.begin.name))?;
    }
    for process in processes.iter().filter(|process| process.truncated) {
        writeln!(
            out,
            "The trace of process {} is cut short: TMPDIR or `ulimit -f` left no room for it.",
            process.id
        )?;
    }
    Ok(())
}

fn write_table(out: &mut impl Write, title: &str, mut rows: Vec<([&str; 3], Total)>) -> io::Result<()> {
    rows.sort_by_key(|(_, total)| Reverse(total.nanoseconds));
    let moves_bytes = rows.iter().any(|(_, total)| total.bytes > 0);
    let rates = if moves_bytes { "        MB    GB/s" } else { "" };
    writeln!(out, "     Total   Count       Mean{rates}  {title}")?;
    for &([name, path, reason], Total { count, nanoseconds, bytes }) in rows.iter().take(ROWS) {
        let [total, mean] = [nanoseconds, nanoseconds / count].map(Duration::from_nanos);
        write!(out, "{total:>10.1?} {count:>7} {mean:>10.1?}")?;
        if moves_bytes {
            write!(out, " {:>9.2} {:>7.2}", bytes as f64 / 1e6, bytes as f64 / nanoseconds.max(1) as f64)?;
        }
        let part = |separator, text: &str| {
            if text.is_empty() { String::new() } else { format!("{separator}{text}") }
        };
        let label = [name, &part(", ", path), &part(": ", reason)].concat();
        writeln!(out, "  {}", label.chars().filter(|c| !c.is_control()).take(LABEL).collect::<String>())?;
    }
    match rows.len().saturating_sub(ROWS) {
        0 => writeln!(out),
        more => writeln!(out, "and {more} more\n"),
    }
}
