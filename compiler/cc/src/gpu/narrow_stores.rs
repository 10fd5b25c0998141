//! Makes PTX truncate a register before it stores the register's low bits.
//!
//! A PTX store may name a register that is wider than its type, and LLVM uses that for `*p = (uchar)as_uint(x)`.
//! If the register holds the result of floating-point arithmetic, NVIDIA's assembler converts its value to an
//! integer instead of taking its bits. CUDA 12.4 and 13.0 do so. They get an explicit `cvt` right, and vector stores too.

/// The prefixes of LLVM's registers, with their widths.
const REGISTERS: [(&str, u32); 3] = [("%rs", 16), ("%rd", 64), ("%r", 32)];

/// Rewrites each scalar store of a wider register.
pub fn truncate_explicitly(ptx: &[u8]) -> Vec<u8> {
    let mut result = Vec::with_capacity(ptx.len());
    for line in ptx.split_inclusive(|&byte| byte == b'\n') {
        let rewritten = str::from_utf8(line).ok().and_then(rewrite);
        result.extend_from_slice(rewritten.as_ref().map_or(line, String::as_bytes));
    }
    result
}

fn rewrite(line: &str) -> Option<String> {
    let (store, register) = line.strip_prefix("\tst.")?.strip_suffix(";\n")?.rsplit_once("], ")?;
    let bits: u32 = store.split_whitespace().next()?.rsplit_once(".b")?.1.parse().ok()?;
    let (_, width) = REGISTERS.into_iter().find(|(prefix, _)| register.starts_with(prefix))?;
    (bits < width).then(|| {
        format!(
            "\t{{ .reg .b{} %low; cvt.u{bits}.u{width} %low, {register};\n\tst.{store}], %low; }}\n",
            bits.max(16)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_scalar_stores_of_wider_registers_change() {
        for (bits, register, truncation) in [
            (8, "%rs3", ".b16 %low; cvt.u8.u16"),
            (16, "%r2", ".b16 %low; cvt.u16.u32"),
            (32, "%rd5", ".b32 %low; cvt.u32.u64"),
        ] {
            let store = format!("\tst.volatile.shared.b{bits} \t[%rd2+4]");
            let expected = format!("\t{{ .reg {truncation} %low, {register};\n{store}, %low; }}\n");
            assert_eq!(rewrite(&format!("{store}, {register};\n")), Some(expected));
        }
        let kept = b"\tst.global.b32 \t[%rd2], %r2;\n\tst.global.b8 \t[%rd2], 7;\n\
            \tst.global.v2.b8 \t[%rd2], {%rs2, %rs1};\n// \xff";
        assert_eq!(truncate_explicitly(kept), kept);
    }
}
