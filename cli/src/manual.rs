//! The manual page, made from the help of every subcommand and the table of settings.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, italic, roman};
use ochre_runtime::Settings;

use crate::Action;
use crate::output::print;

const DESCRIPTION: &str = "Ochre runs OpenCL programs on the CPU, on NVIDIA GPUs and on AMD GPUs. Programs reach \
    it through the system's OpenCL loader, so they do not need this command, which checks an installation, \
    compiles kernels and looks after their cache.";

const FILES: [(&str, &str); 2] = [
    ("/etc/OpenCL/vendors/ochre.icd", "The path of libochre.so, for the loader."),
    ("~/.cache/ochre", "The cache of compiled kernels. It can be deleted at any time."),
];

pub fn main() -> Result<ExitCode> {
    let mut command = Action::command().disable_help_subcommand(true);
    command.build();
    let (man, mut page) = (Man::new(command.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["DESCRIPTION"]).text([roman(DESCRIPTION)]).control("SH", ["COMMANDS"]);
    describe_subcommands(&mut roff, &command);
    roff.control("SH", ["ENVIRONMENT"]);
    for (name, meaning) in Settings::variables() {
        roff.control("TP", []).text([bold(name)]).text([roman(meaning)]);
    }
    roff.control("SH", ["FILES"]);
    for (path, meaning) in FILES {
        roff.control("TP", []).text([italic(path)]).text([roman(meaning)]);
    }
    roff.control("SH", ["SEE ALSO"]).text([bold("clinfo"), roman("(1), and the manual in share/doc/ochre.")]);
    roff.to_writer(&mut page)?;
    print(page)?;
    Ok(ExitCode::SUCCESS)
}

fn describe_subcommands(roff: &mut Roff, parent: &Command) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let usage = command.clone().render_usage().to_string();
        roff.control("SS", [usage.trim_start_matches("Usage: ")]);
        roff.text([roman(command.get_about().map(|about| format!("{about}.")).unwrap_or_default())]);
        for argument in command.get_arguments().filter(|argument| argument.get_id() != "help") {
            let short = argument.get_long().and(argument.get_short()).map(|short| format!("-{short}, "));
            roff.control("TP", []).text([bold(format!("{}{argument}", short.unwrap_or_default()))]);
            roff.text([roman(argument.get_help().map(|help| format!("{help}.")).unwrap_or_default())]);
            for value in argument.get_possible_values() {
                if let Some(help) = value.get_help() {
                    roff.control("br", []).text([italic(value.get_name()), roman(format!(": {help}."))]);
                }
            }
        }
        for paragraph in
            command.get_after_help().map(ToString::to_string).iter().flat_map(|text| text.split("\n\n"))
        {
            let is_laid_out = paragraph.contains("\n  ");
            roff.control("PP", []).control(if is_laid_out { "nf" } else { "fi" }, []);
            roff.text([roman(paragraph)]).control("fi", []);
        }
    }
}
