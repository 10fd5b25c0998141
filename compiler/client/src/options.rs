//! The options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.
//!
//! No shell is involved. Spaces separate words, double quotes group them and are dropped, and a
//! backslash escapes a double quote or a space. Single quotes group too, but stay in a macro's
//! value, where they make a character constant. Every other character stands for itself, and
//! [`quote`] turns any text into one word.

use serde::{Deserialize, Serialize};

use crate::limits::{OPTIONS_SIZE, check_size};
use crate::{Error, Result};

/// Options that clang takes under the same name.
const CLANG_FLAGS: &[&str] = &[
    "-cl-finite-math-only",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-single-precision-constant",
    "-cl-uniform-work-group-size",
    "-w",
];

/// Options with no effect: they ask for what Ochre always does, or allow what it never does.
const WITHOUT_EFFECT: &[&str] = &[
    "-cl-denorms-are-zero",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-no-subgroup-ifp",
    "-cl-strict-aliasing",
    "-O1",
    "-O2",
    "-O3",
    "-O4",
    "-O5",
];

/// The starts of AMD's options for what its binaries and its folder of temporary files hold. They have no effect.
const AMD_OUTPUT_OPTIONS: &[&str] = &["-fbin-", "-fno-bin-", "-save-temps"];

/// The maths options of a link. They have no effect, since the objects are already compiled.
const LINK_PERMISSIONS: &[&str] = &[
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeroes",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-unsafe-math-optimizations",
    "-g",
];

/// A language that `-cl-std` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standard {
    /// OpenCL C, with its major and minor version.
    C(u32, u32),
    /// C++ for OpenCL 1.0, which builds on OpenCL C 2.0.
    Cxx1,
    /// C++ for OpenCL 2021, which builds on OpenCL C 3.0.
    Cxx2021,
}

/// Checked options for compiling source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompileOptions {
    /// What `-cl-std` names.
    pub standard: Option<Standard>,
    /// Whether `-cl-opt-disable` was given.
    pub unoptimized: bool,
    /// Whether `-g` was given.
    pub debugged: bool,
    /// Whether `-cl-ochre-explain` was given.
    pub explained: bool,
    /// Whether `-cl-ochre-hardware-filtering` was given, or an option for relaxed maths, which implies it.
    pub hardware_filtering: bool,
    /// Whether `-cl-nv-verbose` was given.
    pub verbose: bool,
    /// The number that `-cl-nv-maxrregcount` gives.
    pub max_registers: Option<u32>,
    /// Macros, include folders, warnings and maths rules, as arguments for clang.
    pub arguments: Vec<String>,
}

impl CompileOptions {
    /// Parses the options of a build or a compilation.
    pub fn parse(text: &str) -> Result<Self> {
        let mut options = Self::default();
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            if let Some(flag) = ["-D", "-U", "-I"].into_iter().find(|flag| word.starts_with(flag)) {
                let value = match &word[2..] {
                    "" => words.next().ok_or_else(|| invalid(format!("{flag} needs a value")))?,
                    joined => joined.to_owned(),
                };
                let value = without_single_quotes(&value);
                if !value.is_empty() {
                    options.arguments.extend([flag.to_owned(), value.to_owned()]);
                }
            } else if let Some(name) = word.strip_prefix("-cl-std=") {
                options.standard = Some(standard(name)?);
            } else if word == "-cl-opt-disable" || word == "-O0" {
                options.unoptimized = true;
            } else if word == "-g" {
                options.debugged = true;
            } else if word == "-cl-ochre-explain" {
                options.explained = true;
            } else if word == "-cl-ochre-hardware-filtering" {
                options.hardware_filtering = true;
            } else if word == "-cl-fast-relaxed-math" || word == "-cl-unsafe-math-optimizations" {
                options.hardware_filtering = true;
                options.arguments.push(word);
            } else if let Some(option) = word.strip_prefix("-cl-nv-") {
                options.add_nvidia_option(option, &mut words)?;
            } else if word == "-cl-no-signed-zeroes" {
                options.arguments.push("-cl-no-signed-zeros".to_owned());
            } else if CLANG_FLAGS.contains(&&*word) || is_warning(&word) {
                options.arguments.push(word);
            } else if !WITHOUT_EFFECT.contains(&&*word) && !is_amd_output_option(&word) {
                return Err(invalid(format!("unknown build option '{word}'")));
            }
        }
        Ok(options)
    }

    /// Takes what follows `-cl-nv-`. A value comes after `=`, or is the next word. Every device takes these
    /// options, because one build may be for several.
    fn add_nvidia_option(&mut self, option: &str, words: &mut impl Iterator<Item = String>) -> Result<()> {
        let (name, joined) =
            option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let mut value = || {
            let value = joined.map(str::to_owned).or_else(|| words.next());
            value.ok_or_else(|| invalid(format!("-cl-nv-{name} needs a value")))
        };
        let number = |text: String| {
            text.parse::<u32>().map_err(|_| invalid(format!("-cl-nv-{name} needs a number, not '{text}'")))
        };
        match name {
            "verbose" => self.verbose = true,
            "maxrregcount" => self.max_registers = Some(number(value()?)?).filter(|&count| count > 0),
            "opt-level" => self.unoptimized |= number(value()?)? == 0,
            "cstd" => self.standard = Some(standard(&value()?)?),
            // Code is always made for the device itself.
            "arch" => drop(value()?),
            _ => return Err(invalid(format!("unknown build option '-cl-nv-{option}'"))),
        }
        Ok(())
    }
}

/// Checked options for linking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkOptions {
    /// Whether the result is a library and not an executable.
    pub create_library: bool,
}

impl LinkOptions {
    /// Parses the options of a link.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut create_library, mut enable_link_options) = (false, false);
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            if let Some(option) = word.strip_prefix("-cl-nv-") {
                CompileOptions::default().add_nvidia_option(option, &mut words)?;
                continue;
            }
            match &*word {
                "-create-library" => create_library = true,
                "-enable-link-options" => enable_link_options = true,
                word if LINK_PERMISSIONS.contains(&word) || is_amd_output_option(word) => {}
                word => return Err(invalid(format!("unknown link option '{word}'"))),
            }
        }
        if enable_link_options && !create_library {
            return Err(invalid("-enable-link-options needs -create-library".to_owned()));
        }
        Ok(Self { create_library })
    }
}

/// Spells `word` so that it is read back as one word, unchanged.
pub fn quote(word: &str) -> String {
    // A last backslash would escape the closing quote or a space, but not a tab.
    let (body, backslashes) = word.split_at(word.trim_end_matches('\\').len());
    let end = if backslashes.is_empty() { "" } else { "\t" };
    format!("\"{}\"{backslashes}{end}", body.replace('"', "\\\"").replace("\\ ", "\\\\ "))
}

fn invalid(reason: String) -> Error {
    Error::InvalidOptions(format!("error: {reason}\n"))
}

fn standard(name: &str) -> Result<Standard> {
    match &*name.to_ascii_uppercase() {
        "CL1.0" => Ok(Standard::C(1, 0)),
        "CL1.1" => Ok(Standard::C(1, 1)),
        "CL1.2" => Ok(Standard::C(1, 2)),
        "CL2.0" => Ok(Standard::C(2, 0)),
        "CL3.0" => Ok(Standard::C(3, 0)),
        "CL3.1" => Ok(Standard::C(3, 1)),
        "CLC++" | "CLC++1.0" => Ok(Standard::Cxx1),
        "CLC++2021" => Ok(Standard::Cxx2021),
        _ => Err(invalid(format!("unknown language version in '-cl-std={name}'"))),
    }
}

fn is_amd_output_option(word: &str) -> bool {
    AMD_OUTPUT_OPTIONS.iter().any(|start| word.starts_with(start))
}

fn is_warning(word: &str) -> bool {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-=+#".contains(c);
    word.strip_prefix("-W").is_some_and(|name| !name.is_empty() && name.chars().all(is_name))
}

fn without_single_quotes(value: &str) -> &str {
    value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(value)
}

fn split(text: &str) -> Result<Vec<String>> {
    check_size("the text of the options", text.len(), OPTIONS_SIZE).map_err(Error::InvalidOptions)?;
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quoted = false;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        match c {
            '\0' => return Err(invalid("the options hold a NUL character".to_owned())),
            '"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            '\\' if rest.starts_with(['"', ' ']) => word.get_or_insert_default().extend(chars.next()),
            '\'' if !quoted => {
                let group = single_quoted(rest, word.as_deref().unwrap_or_default());
                word.get_or_insert_default().extend(["'", group]);
                chars = rest[group.len()..].chars();
            }
            c if c.is_ascii_whitespace() && !quoted => words.extend(word.take()),
            c => word.get_or_insert_default().push(c),
        }
    }
    if quoted {
        return Err(invalid("a double quote in the options is not closed".to_owned()));
    }
    words.extend(word);
    Ok(words)
}

/// What a single quote after `before` groups, with the closing quote. An apostrophe groups nothing.
fn single_quoted<'a>(rest: &'a str, before: &str) -> &'a str {
    let opens = matches!(before, "" | "-I" | "-D") || before.ends_with(['=', '(', ',']);
    match rest.find('\'') {
        Some(end) if opens && !rest[..end].contains('\0') => &rest[..=end],
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(text: &str) -> Vec<String> {
        CompileOptions::parse(text).unwrap().arguments
    }

    #[test]
    fn quotes_group_words() {
        assert_eq!(arguments(" -I \"/my files\"\t-I'a b' "), ["-I", "/my files", "-I", "a b"]);
        assert_eq!(arguments(r#"-DA="1 + 2" -D S=\"x\""#), ["-D", "A=1 + 2", "-D", "S=\"x\""]);
        assert_eq!(arguments("-DC=' ' -I /o'neil -I /o'hara")[1..4], ["C=' '", "-I", "/o'neil"]);
    }

    #[test]
    fn shell_characters_are_text() {
        assert_eq!(arguments("-D XM2S(x)=#x -DP=f(a,$b);*"), ["-D", "XM2S(x)=#x", "-D", "P=f(a,$b);*"]);
    }

    #[test]
    fn language_options_are_recognised() {
        let options = CompileOptions::parse("-cl-std=CL3.0 -cl-opt-disable -Werror -g").unwrap();
        let arguments = vec!["-Werror".to_owned()];
        assert_eq!(
            options,
            CompileOptions {
                standard: Some(Standard::C(3, 0)),
                unoptimized: true,
                debugged: true,
                arguments,
                ..Default::default()
            }
        );
    }

    #[test]
    fn the_vendors_options_take_their_values_either_way() {
        let expected = CompileOptions { verbose: true, max_registers: Some(64), ..Default::default() };
        for text in [
            "-cl-nv-verbose -cl-nv-maxrregcount=64 -cl-nv-opt-level=3",
            "-cl-nv-maxrregcount 64 -cl-nv-arch sm_90 -cl-nv-verbose -fno-bin-llvmir -save-temps=/tmp/x",
        ] {
            assert_eq!(CompileOptions::parse(text).unwrap(), expected);
            assert_eq!(LinkOptions::parse(text).unwrap(), LinkOptions::default());
        }
        for text in ["-cl-nv-maxrregcount", "-cl-nv-maxrregcount=many", "-cl-nv-fast"] {
            assert!(matches!(CompileOptions::parse(text), Err(Error::InvalidOptions(_))), "{text}");
        }
    }

    #[test]
    fn bad_options_are_refused() {
        for text in ["-D", "-load x.so", "-cl-std=CL9", "-I \"open", "-Wl,x", "-create-library"] {
            assert!(matches!(CompileOptions::parse(text), Err(Error::InvalidOptions(_))), "{text}");
        }
        for text in ["-DX", "-enable-link-options"] {
            assert!(matches!(LinkOptions::parse(text), Err(Error::InvalidOptions(_))), "{text}");
        }
        assert!(LinkOptions::parse("-create-library -enable-link-options").unwrap().create_library);
    }
}
