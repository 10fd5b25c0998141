//! A comparison as Markdown.

use crate::comparison::{Comparison, Section};
use crate::median;

pub fn markdown(comparison: &Comparison) -> String {
    let mut text = format!(
        "Medians of {} rounds, in microseconds, with half their range. A ratio is the first column over the best\n\
         of the others, and a loss is in bold.\n\n",
        comparison.rounds
    );
    for [platform, device] in &comparison.libraries {
        text += &format!("- {platform}: {device}\n");
    }
    for section in &comparison.sections {
        text += &format!("\n{}", table(comparison, section));
    }
    text
}

fn table(comparison: &Comparison, section: &Section) -> String {
    let platforms = comparison.libraries.iter().map(|[platform, _]| platform.clone());
    let line = |name: &str, cells: Vec<String>, last| [vec![name.to_owned()], cells, vec![last]].concat();
    let mut lines = vec![line(&section.name, platforms.collect(), "Ratio".into())];
    for row in &section.rows {
        lines.push(line(&row.name, row.figures.iter().map(|all| figure(all)).collect(), ratio(row.ratio())));
    }
    if let mean @ Some(_) = section.mean() {
        lines.push(line("geometric mean", vec![String::new(); comparison.libraries.len()], ratio(mean)));
    }
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).fold(3, usize::max);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let rule =
        widths.iter().enumerate().map(|(at, width)| "-".repeat(width - 1) + if at == 0 { "-" } else { ":" });
    lines.insert(1, rule.collect());
    let cell = |(at, (text, &width)): (usize, (&String, &usize))| {
        if at == 0 { format!("| {text:<width$} |") } else { format!(" {text:>width$} |") }
    };
    lines
        .iter()
        .map(|line| line.iter().zip(&widths).enumerate().map(cell).collect::<String>() + "\n")
        .collect()
}

fn figure(rounds: &[f64]) -> String {
    let (Some(low), Some(high)) =
        (rounds.iter().copied().reduce(f64::min), rounds.iter().copied().reduce(f64::max))
    else {
        return "skipped".into();
    };
    format!("{} ±{:2.0}%", digits(median(rounds), 3), 50.0 * (high - low) / median(rounds))
}

fn ratio(ratio: Option<f64>) -> String {
    ratio.map_or_else(String::new, |ratio| {
        let text = digits(ratio, if ratio < 1.0 { 2 } else { 3 });
        if ratio < 1.005 { text } else { format!("**{text}**") }
    })
}

/// A number with at least this many significant digits.
pub fn digits(number: f64, count: i32) -> String {
    let decimals = (count - 1 - number.log10().floor().max(-9.0) as i32).max(0) as usize;
    format!("{number:.decimals$}")
}
