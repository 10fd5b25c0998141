//! A comparison's ratios as bars on a logarithmic scale, in SVG.

use crate::comparison::Comparison;
use crate::table::digits;

const WIDTH: f64 = 760.0;
const LINE: f64 = 16.0;
/// The x coordinate of a ratio of 1, and the width of a factor of 2.
const X_OF_ONE: f64 = 560.0;
const WIDTH_OF_DOUBLING: f64 = 70.0;
/// The scale's ends, as powers of 2. Longer bars are cut.
const POWERS: (i32, i32) = (-4, 2);
const WIN: &str = "#b9770e";
const LOSS: &str = "#34495e";

pub fn svg(comparison: &Comparison) -> String {
    let [platform, device] = &comparison.libraries[0];
    let mut body = text(8.0, LINE, "start", &format!("{platform}'s time over the best peer's, on {device}"));
    let mut y = 2.5 * LINE;
    for section in &comparison.sections {
        y += 1.5 * LINE;
        body += &text(8.0, y, "start", &section.name);
        for (name, ratio) in section.rows.iter().filter_map(|row| Some((&row.name, row.ratio()?))) {
            body += &bar(y, name, ratio);
            y += LINE;
        }
    }
    for ratio in (POWERS.0..=POWERS.1).map(|power| 2f64.powi(power)) {
        let (x, top, strength) = (x_of(ratio), 3.0 * LINE, if ratio == 1.0 { 1.0 } else { 0.15 });
        body += &text(x, top - 4.0, "middle", &ratio.to_string());
        body += &format!("<path d='M{x} {top}V{y}' stroke='black' opacity='{strength}'/>\n");
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{y}' font-family='sans-serif' font-size='11'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n"
    )
}

fn x_of(ratio: f64) -> f64 {
    (X_OF_ONE + WIDTH_OF_DOUBLING * ratio.log2().clamp(POWERS.0.into(), POWERS.1.into())).round()
}

fn bar(y: f64, name: &str, ratio: f64) -> String {
    let end = x_of(ratio);
    let (colour, figure_x, anchor) =
        if ratio > 1.0 { (LOSS, end + 4.0, "start") } else { (WIN, end - 4.0, "end") };
    let line = format!("<path d='M{X_OF_ONE} {}H{end}' stroke='{colour}' stroke-width='11'/>\n", y - 4.0);
    text(222.0, y, "end", name) + &line + &text(figure_x, y, anchor, &digits(ratio, 2))
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    let escaped = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x}' y='{y}' text-anchor='{anchor}'>{escaped}</text>\n")
}
