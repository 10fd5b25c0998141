//! What the driver's release can do, and the PTX header that lets a program's inline assembly use all of it.

use std::ffi::c_int;

/// One release of the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Release {
    /// The major number of the driver's own version.
    pub branch: u32,
    /// The newest version of PTX that it compiles.
    ptx: &'static str,
}

/// For each version of CUDA, as `cuDriverGetVersion` gives it, the first release that has it.
const RELEASES: [(c_int, u32, &str); 12] = [
    (11070, 515, "7.7"),
    (11080, 520, "7.8"),
    (12000, 525, "8.0"),
    (12010, 530, "8.1"),
    (12020, 535, "8.2"),
    (12030, 545, "8.3"),
    (12040, 550, "8.4"),
    (12050, 555, "8.5"),
    (12060, 560, "8.5"),
    (12080, 570, "8.7"),
    (12090, 575, "8.8"),
    (13000, 580, "9.0"),
];

/// The newest compute capability in the last of those versions of PTX.
const NEWEST_SM: u32 = 121;

impl Release {
    /// The newest release in the table that the driver with this version of CUDA can stand for.
    pub fn with_cuda(version: c_int) -> Self {
        let (_, branch, ptx) = RELEASES.into_iter().rfind(|row| row.0 <= version).unwrap_or(RELEASES[0]);
        Self { branch, ptx }
    }

    /// Gives a program the newest `.version` and `.target` that this release has for a GPU. The compiler states
    /// the oldest that its own instructions need.
    pub fn with_newest_header(self, ptx: &str, sm: u32) -> String {
        let line = |line: &str| match line.split_once(' ') {
            Some((".version", _)) => format!(".version {}\n", self.ptx),
            Some((".target", _)) => format!(".target sm_{}\n", sm.min(NEWEST_SM)),
            _ => format!("{line}\n"),
        };
        ptx.lines().map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_between_or_after_the_known_ones_stands_for_the_one_before() {
        assert_eq!(
            [11070, 12070, 13000, 14020].map(|cuda| Release::with_cuda(cuda).branch),
            [515, 560, 580, 580]
        );
    }

    #[test]
    fn only_the_header_changes() {
        let ptx = "// .version 1\n.version 7.0\n.target sm_80\n.address_size 64\n\tret;\n";
        let raised = "// .version 1\n.version 8.4\n.target sm_89\n.address_size 64\n\tret;\n";
        assert_eq!(Release::with_cuda(12040).with_newest_header(ptx, 89), raised);
    }
}
