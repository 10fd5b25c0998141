//! What the doctor found, for people and as JSON.

use std::fmt::{self, Display};

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Something is absent that is probably not needed, such as the driver for a GPU that the machine lacks.
    Note,
    /// Ochre works, but not as well as it could, or not in every program.
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    check: &'static str,
    pub status: Status,
    message: String,
    pub remedy: Option<String>,
}

impl Finding {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self { check: "", status, message: message.to_string(), remedy: None }
    }

    pub fn ok(message: impl Display) -> Self {
        Self::new(Status::Ok, message)
    }

    pub fn note(message: impl Display) -> Self {
        Self::new(Status::Note, message)
    }

    pub fn warning(message: impl Display) -> Self {
        Self::new(Status::Warning, message)
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Status::Failed, message)
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

#[derive(Serialize)]
pub struct Report {
    version: &'static str,
    ok: bool,
    findings: Vec<Finding>,
}

impl Report {
    pub fn new() -> Self {
        Self { version: env!("CARGO_PKG_VERSION"), ok: true, findings: Vec::new() }
    }

    pub fn add(&mut self, check: &'static str, findings: impl IntoIterator<Item = Finding>) {
        self.findings.extend(findings.into_iter().map(|finding| Finding { check, ..finding }));
        self.ok = self.count(Status::Failed) == 0;
    }

    pub fn is_ok(&self) -> bool {
        self.ok
    }

    fn count(&self, status: Status) -> usize {
        self.findings.iter().filter(|finding| finding.status == status).count()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { check, status, message, remedy } in &self.findings {
            let mut label = match status {
                Status::Ok => "ok",
                Status::Note => "note",
                Status::Warning => "WARNING",
                Status::Failed => "FAILED",
            };
            let mut check = *check;
            for line in message.lines().chain(remedy.iter().flat_map(|remedy| remedy.lines())) {
                writeln!(f, "{label:8} {check:13} {line}")?;
                (label, check) = ("", "");
            }
        }
        let verdict = match (self.count(Status::Failed), self.count(Status::Warning)) {
            (0, 0) => "works",
            (0, _) => "works, but see the warnings above",
            _ => "has a fault. Mend the first failure above, and run `ochre doctor` again",
        };
        writeln!(f, "\nOchre {} {verdict}.", self.version)
    }
}
