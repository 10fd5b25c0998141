//! Runs the suites on several libraries, each time in a new process, and collects the figures.

use std::process::{Command, Stdio};
use std::{env, fs};

use crate::{Result, median};

#[derive(Default)]
pub struct Comparison {
    /// Each library's platform and device.
    pub libraries: Vec<[String; 2]>,
    pub rounds: usize,
    pub sections: Vec<Section>,
}

/// One suite.
pub struct Section {
    pub name: String,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    /// For each library, a figure from each round.
    pub figures: Vec<Vec<f64>>,
}

impl Comparison {
    /// The libraries take turns, so that a change in the machine's speed affects them all alike.
    pub fn measure(arguments: &[&str], libraries: &[String], rounds: usize) -> Result<Self> {
        let mut comparison =
            Self { libraries: vec![Default::default(); libraries.len()], rounds, sections: vec![] };
        for (column, library) in (0..rounds).flat_map(|_| libraries.iter().enumerate()) {
            let library = fs::canonicalize(library).unwrap_or(library.into());
            let mut child = Command::new(env::current_exe()?);
            let output =
                child.args(arguments).env("OCL_ICD_VENDORS", &library).stderr(Stdio::inherit()).output()?;
            if !output.status.success() {
                return Err(format!("the suite failed on {}", library.display()).into());
            }
            comparison.add(column, &String::from_utf8(output.stdout)?)?;
        }
        Ok(comparison)
    }

    /// Adds the figures that one process printed: a platform, a device, and then each suite's name and lines.
    fn add(&mut self, column: usize, output: &str) -> Result<()> {
        let (mut lines, mut suite, columns) = (output.lines(), "", self.libraries.len());
        self.libraries[column] = [(); 2].map(|()| lines.next().unwrap_or_default().to_owned());
        for line in lines {
            if let Some(name) = line.strip_suffix(':') {
                suite = name;
                continue;
            }
            let (name, figure) = line.rsplit_once(' ').ok_or("a line has no figure")?;
            let new_section = Section { name: suite.into(), rows: Vec::new() };
            let section = find_or_add(&mut self.sections, |section| section.name == suite, new_section);
            let new_row = Row { name: name.trim().into(), figures: vec![Vec::new(); columns] };
            find_or_add(&mut section.rows, |row| row.name == name.trim(), new_row).figures[column]
                .push(figure.parse()?);
        }
        Ok(())
    }
}

fn find_or_add<T>(list: &mut Vec<T>, matches: impl Fn(&T) -> bool, new: T) -> &mut T {
    let index = list.iter().position(matches).unwrap_or(list.len());
    if index == list.len() {
        list.push(new);
    }
    &mut list[index]
}

impl Section {
    /// The geometric mean of the rows' ratios.
    pub fn mean(&self) -> Option<f64> {
        let logarithms: Vec<_> = self.rows.iter().filter_map(Row::ratio).map(f64::ln).collect();
        (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
    }
}

impl Row {
    /// The first library's median over the best median of the others.
    pub fn ratio(&self) -> Option<f64> {
        let mut medians = self.figures.iter().map(|figures| (!figures.is_empty()).then(|| median(figures)));
        let own = medians.next().flatten()?;
        let best_peer = medians.flatten().reduce(f64::min)?;
        Some(own / best_peer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_to_the_best_peer_that_has_the_line() {
        let mut comparison = Comparison { libraries: vec![Default::default(); 3], ..Default::default() };
        for (column, lines) in [(0, "a 2\n b c 8"), (1, "a 8\n b c 2"), (2, "a 4"), (0, "a 1"), (0, "a 90")] {
            comparison.add(column, &format!("platform\ndevice\nsuite:\n {lines}")).unwrap();
        }
        let [section] = &comparison.sections[..] else { panic!("there is one suite") };
        let ratios: Vec<_> = section.rows.iter().map(|row| (&*row.name, row.ratio())).collect();
        assert_eq!(ratios, [("a", Some(0.5)), ("b c", Some(4.0))]);
        assert!((section.mean().unwrap() - 2f64.sqrt()).abs() < 1e-9);
    }
}
