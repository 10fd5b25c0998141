//! Instructions on two halves or two floats at once, and on a mix of halves and floats. Each runs as a few
//! ordinary instructions that work in spare registers.

use super::Action;
use super::operand::{scalar_register, vector_register};
use super::text::Text;
use super::wave::SPARE;

/// The generation in whose terms the ordinary instructions are written.
const GFX10: u32 = 10;

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    let lines = match name {
        "v_fma_mix_f32" => mixed(text, "v_mov_b32", ""),
        "v_fma_mixlo_f16" => mixed(text, "v_cvt_f16_f32", ""),
        "v_fma_mixhi_f16" => mixed(text, "v_cvt_f16_f32", "op_sel:[0,1]"),
        "v_pk_mov_b32" => moved_words(text),
        "v_pk_add_f32" | "v_pk_mul_f32" | "v_pk_fma_f32" => words(name.strip_prefix("v_pk_")?, text),
        "v_pk_fmac_f16" => halves("fma_f16", text.accumulate()?),
        _ => halves(name.strip_prefix("v_pk_")?, text),
    }?;
    let steps: Vec<Action> = lines.iter().map(|line| super::bind(line, GFX10)).collect::<Option<_>>()?;
    Some(Box::new(move |wave, spaces| steps.iter().try_for_each(|step| step(wave, spaces))))
}

fn halves(operation: &str, text: &mut Text<'_>) -> Option<Vec<String>> {
    let name = match operation.split_once('_')? {
        (sum @ ("add" | "sub"), kind @ ("u16" | "i16")) => format!("v_{sum}_nc_{kind}"),
        _ => format!("v_{operation}"),
    };
    let (target, clamp) = (text.operand()?, if text.flag("clamp") { "clamp" } else { "" });
    let [low, high] = parts(text).map(|sources| {
        let operands: String = sources.iter().map(|source| source.negated(source.operand)).collect();
        let selection: String = sources.iter().map(|source| if source.high { "1," } else { "0," }).collect();
        format!("{name} v{SPARE}{operands} {clamp} op_sel:[{selection}")
    });
    Some(vec![low + "0]", high + "1]", format!("v_mov_b32 {target}, v{SPARE}")])
}

fn words(operation: &str, text: &mut Text<'_>) -> Option<Vec<String>> {
    let (target, clamp) = (text.vector_register()?, if text.flag("clamp") { "clamp" } else { "" });
    let operands = parts(text).map(|sources| {
        let operands: String = sources.iter().map(|source| source.negated(&source.word())).collect();
        format!("{operands} {clamp}")
    });
    Some(through_spares(operation, target, operands))
}

/// The low word comes from the first source and the high word from the second. `op_sel` chooses in both.
fn moved_words(text: &mut Text<'_>) -> Option<Vec<String>> {
    let target = text.vector_register()?;
    let [sources, _] = parts(text);
    Some(through_spares("mov_b32", target, [0, 1].map(|part| format!(", {}", sources[part].word()))))
}

/// Computes both words of a pair of registers before it writes either.
fn through_spares(operation: &str, target: usize, operands: [String; 2]) -> Vec<String> {
    let compute = (0..2).map(|part| format!("v_{operation} v{}{}", SPARE + part, operands[part]));
    compute.chain((0..2).map(|part| format!("v_mov_b32 v{}, v{}", target + part, SPARE + part))).collect()
}

/// What one part of the result takes from a source.
struct Part<'a> {
    operand: &'a str,
    high: bool,
    is_negated: bool,
}

impl Part<'_> {
    /// The register of a pair that has the chosen word. A constant's high word is 0.
    fn word(&self) -> String {
        let high = usize::from(self.high);
        match (vector_register(self.operand), scalar_register(self.operand)) {
            (Some(first), _) => format!("v{}", first + high),
            (_, Some(first)) => format!("s{}", first + high),
            _ if self.high => "0".into(),
            _ => self.operand.into(),
        }
    }

    /// A comma and an operand, with this part's sign.
    fn negated(&self, operand: &str) -> String {
        if self.is_negated { format!(", neg({operand})") } else { format!(", {operand}") }
    }
}

/// Takes all the sources, as the low part of the result reads them and as the high part does.
fn parts<'a>(text: &mut Text<'a>) -> [Vec<Part<'a>>; 2] {
    let operands: Vec<_> = text.operands.drain(..).collect();
    let low = (text.high_halves.clone(), text.bits("neg_lo"));
    let high = (text.bits("op_sel_hi").unwrap_or(vec![true; operands.len()]), text.bits("neg_hi"));
    [low, high].map(|(selected, negated)| {
        let part = |(index, &operand)| Part {
            operand,
            high: selected.get(index) == Some(&true),
            is_negated: negated.as_ref().is_some_and(|negated| negated[index]),
        };
        operands.iter().enumerate().map(part).collect()
    })
}

fn mixed(text: &mut Text<'_>, finish: &str, selection: &str) -> Option<Vec<String>> {
    let (target, clamp) = (text.operand()?, if text.flag("clamp") { "clamp" } else { "" });
    let narrow = text.bits("op_sel_hi").unwrap_or(vec![false; 3]);
    let (mut lines, mut operands) = (Vec::new(), String::new());
    for (index, narrow) in narrow.into_iter().enumerate() {
        let (source, spare) = (text.operand()?, SPARE + 1 + index);
        if narrow {
            let high = u8::from(text.high_halves.get(index) == Some(&true));
            lines.push(format!("v_cvt_f32_f16 v{spare}, {source} op_sel:[{high},0]"));
        }
        operands += &if narrow { format!(", v{spare}") } else { format!(", {source}") };
    }
    lines.push(format!("v_fma_f32 v{SPARE}{operands} {clamp}"));
    lines.push(format!("{finish} {target}, v{SPARE} {selection}"));
    Some(lines)
}
