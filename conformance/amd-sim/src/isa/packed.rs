//! Instructions on two halves at once, and on a mix of halves and floats. Each runs as a few
//! ordinary instructions that work in spare registers.

use super::Action;
use super::text::Text;
use super::wave::SPARE;

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    let lines = match name {
        "v_fma_mix_f32" => mixed(text, "v_mov_b32", ""),
        "v_fma_mixlo_f16" => mixed(text, "v_cvt_f16_f32", ""),
        "v_fma_mixhi_f16" => mixed(text, "v_cvt_f16_f32", "op_sel:[0,1]"),
        _ => halves(name.strip_prefix("v_pk_")?, text),
    }?;
    let steps: Vec<Action> = lines.iter().map(|line| super::bind(line)).collect::<Option<_>>()?;
    Some(Box::new(move |wave, spaces| steps.iter().try_for_each(|step| step(wave, spaces))))
}

fn halves(operation: &str, text: &mut Text<'_>) -> Option<Vec<String>> {
    let name = match operation.split_once('_')? {
        (sum @ ("add" | "sub"), kind @ ("u16" | "i16")) => format!("v_{sum}_nc_{kind}"),
        _ => format!("v_{operation}"),
    };
    let (target, clamp) = (text.operand()?, if text.flag("clamp") { "clamp" } else { "" });
    let sources: Vec<_> = text.operands.drain(..).collect();
    let low = (text.high_halves.clone(), text.bits("neg_lo"), 0);
    let high = (text.bits("op_sel_hi").unwrap_or(vec![true; sources.len()]), text.bits("neg_hi"), 1);
    let half = |(selected, negated, part): (Vec<bool>, Option<Vec<bool>>, u8)| {
        let (mut operands, mut selection) = (String::new(), String::new());
        for (index, source) in sources.iter().enumerate() {
            let negated = negated.as_ref().is_some_and(|negated| negated[index]);
            operands += &if negated { format!(", neg({source})") } else { format!(", {source}") };
            selection += if selected.get(index) == Some(&true) { "1," } else { "0," };
        }
        format!("{name} v{SPARE}{operands} op_sel:[{selection}{part}] {clamp}")
    };
    Some(vec![half(low), half(high), format!("v_mov_b32 {target}, v{SPARE}")])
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
