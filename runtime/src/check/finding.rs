//! One mistake that a check has found, and its text.

use std::fmt;

use ochre_abi::{Action, Location, Site};
use serde::{Deserialize, Serialize};

/// A mistake. The names of the fields are those of `ochre check --json`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    /// What kind it is.
    pub kind: FindingKind,
    /// The kernel, unless it is a mistake of the host's alone.
    pub kernel: Option<String>,
    /// A sentence that describes it.
    pub message: String,
    /// The name of the argument or the variable.
    pub object: Option<String>,
    /// The offset of the access in that.
    pub offset: Option<i64>,
    /// The bytes that the object has.
    pub size: Option<u64>,
    /// How often it happened in the launch that showed it first.
    pub count: u64,
    /// Who made it. A race has two parties, and the later one comes first.
    pub parties: Vec<Party>,
}

/// The kinds of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "`FindingKind::title` describes each")]
pub enum FindingKind {
    OutOfBounds,
    NullPointer,
    FreedMemory,
    Misaligned,
    ReadOnly,
    Race,
    DivergentBarrier,
    Uninitialised,
    UnorderedCommands,
    ChangedSource,
    MappedBuffer,
}

/// A work-item or a command, and what it did.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Party {
    /// What a work-item did, such as `reads`, or a whole clause about a command.
    pub action: String,
    /// The work-item's global ID, in as many dimensions as the range has.
    pub work_item: Option<Vec<u64>>,
    /// Where the source has it.
    pub location: Option<Location>,
}

impl FindingKind {
    fn title(self) -> &'static str {
        match self {
            Self::OutOfBounds => "an access out of bounds",
            Self::NullPointer => "an access through a null pointer",
            Self::FreedMemory => "an access to freed memory",
            Self::Misaligned => "a misaligned access",
            Self::ReadOnly => "a write to read-only memory",
            Self::Race => "a data race",
            Self::DivergentBarrier => "a barrier that only some work-items reach",
            Self::Uninitialised => "a read of local memory that nothing wrote",
            Self::UnorderedCommands => "two commands with no order between them",
            Self::ChangedSource => "a source that changed while its write was pending",
            Self::MappedBuffer => "a mapped buffer",
        }
    }
}

impl Finding {
    pub(super) fn new(kind: FindingKind, message: String, parties: Vec<Party>) -> Self {
        Self { kind, kernel: None, message, object: None, offset: None, size: None, count: 1, parties }
    }

    /// What is left without all that may differ between two repeats of one mistake.
    pub fn folded(&self) -> Self {
        let mut parties =
            Vec::from_iter(self.parties.iter().map(|party| Party { work_item: None, ..party.clone() }));
        // Either side of a race may come first.
        parties.sort_by_key(|party| {
            (party.location.as_ref().map(|at| (at.line, at.column)), party.action.clone())
        });
        Self {
            kernel: self.kernel.clone(),
            object: self.object.clone(),
            ..Self::new(self.kind, String::new(), parties)
        }
    }
}

impl Party {
    pub(super) fn at(site: &Site, work_item: Vec<u64>) -> Self {
        let action = match site.action {
            Action::Read | Action::ReadToUpdate => "reads",
            Action::Write => "writes",
            Action::AtomicRead => "reads atomically",
            Action::AtomicWrite | Action::AtomicUpdate { .. } => "writes atomically",
            Action::Barrier => "waits",
            Action::Return => "returns",
        };
        Self { action: action.to_owned(), work_item: Some(work_item), location: site.location.clone() }
    }

    pub(super) fn command(action: String) -> Self {
        Self { action, work_item: None, location: None }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_kernel = self.kernel.as_ref().map(|name| format!(" in kernel {name}")).unwrap_or_default();
        let mut lines =
            vec![format!("ochre: {}{in_kernel}", self.kind.title()), format!("  {}", self.message)];
        for Party { action, work_item, location } in &self.parties {
            let place = location.as_ref().map(|at| format!("{}:{}:{}: ", at.file, at.line, at.column));
            let who = match work_item.as_deref() {
                Some([id]) => format!("work-item {id} "),
                Some(ids) => format!("work-item {ids:?} "),
                None => String::new(),
            };
            lines.push(format!("  {}{who}{action}", place.unwrap_or_default()));
            lines.extend(
                location.iter().filter(|at| !at.text.is_empty()).map(|at| format!("      {}", at.text)),
            );
        }
        lines.extend(
            (self.count > 1).then(|| format!("  It happened at least {} times in this launch.", self.count)),
        );
        // Names and source text come from the program, and must not control the terminal.
        lines.iter().try_for_each(|line| writeln!(f, "{}", line.replace(char::is_control, " ")))
    }
}
