//! Turns the numbers that a launch has recorded into findings, with the names and places of the source.

use ochre_abi::{Checks, Fault, KernelInfo, NULL_OBJECT, Space, UNBOUNDED};
use ochre_agent::Grid;

use super::shadow::Stamp;
use super::watcher::Sighting;
use super::{Finding, FindingKind, Party};

/// The `length` bytes at an `offset` in the object that has this number and this `size`.
#[derive(Clone, Copy)]
pub struct Place {
    pub object: u32,
    pub offset: i64,
    pub size: u64,
    pub length: u64,
}

/// What the findings of one launch are about.
pub struct LaunchDescription<'a> {
    pub kernel: &'a KernelInfo,
    pub checks: &'a Checks,
    pub grid: &'a Grid,
}

impl LaunchDescription<'_> {
    /// If the object is an argument that has no bytes, `lack` says why.
    pub fn of_fault(&self, site: usize, fault: &Fault, lack: Option<FindingKind>) -> Finding {
        let (site, &Fault { count, object, offset, size, length, item }) = (&self.checks.sites[site], fault);
        let kind = match lack {
            Some(kind) => kind,
            None if object == NULL_OBJECT => FindingKind::NullPointer,
            None if offset < 0 || length.saturating_add(offset as u64) > size => FindingKind::OutOfBounds,
            None if offset % i64::from(site.align) != 0 => FindingKind::Misaligned,
            None => FindingKind::ReadOnly,
        };
        let party = Party::at(site, item[..self.grid.dimensions as usize].to_vec());
        let mut finding = self.of_access(kind, Place { object, offset, size, length }, vec![party]);
        if kind == FindingKind::Misaligned {
            finding.message += &format!(" It needs an alignment of {}.", site.align);
        }
        Finding { count: count.min(Fault::MAX_COUNT).into(), ..finding }
    }

    pub fn of_sighting(&self, sighting: &Sighting) -> Finding {
        let stamps = [Some(sighting.later), sighting.earlier].into_iter().flatten();
        let party = |stamp: Stamp| {
            Party::at(&self.checks.sites[usize::from(stamp.site)], self.global_id(stamp.group, stamp.item))
        };
        let parties = stamps.map(party).collect();
        let finding = match sighting.place {
            Some(place) => self.of_access(sighting.kind, place, parties),
            None => {
                let message = "Two work-items of one group do not wait at the same barrier.".to_owned();
                Finding {
                    kernel: Some(self.kernel.name.clone()),
                    ..Finding::new(sighting.kind, message, parties)
                }
            }
        };
        Finding { count: sighting.count, ..finding }
    }

    fn of_access(&self, kind: FindingKind, place: Place, parties: Vec<Party>) -> Finding {
        let Place { object, offset, size, length } = place;
        let (name, phrase) = self.name_of(object);
        let message = match size {
            UNBOUNDED => format!("The access is to {} at the address {offset:#x}.", bytes(length)),
            0 => format!("The access is to {} at offset {offset} of {phrase}.", bytes(length)),
            _ => format!(
                "The access is to {} at offset {offset} of {phrase}, which has {}.",
                bytes(length),
                bytes(size)
            ),
        };
        Finding {
            kernel: Some(self.kernel.name.clone()),
            object: name.filter(|name| !name.is_empty()).cloned(),
            offset: (size != UNBOUNDED).then_some(offset),
            size: (size != UNBOUNDED).then_some(size),
            ..Finding::new(kind, message, parties)
        }
    }

    /// An object's name in the source, and a phrase for it.
    fn name_of(&self, object: u32) -> (Option<&String>, String) {
        if let Some(argument) = self.kernel.args.get(object as usize) {
            return (Some(&argument.name), format!("argument {object} ({})", argument.name));
        }
        let Some(variable) = self.checks.variables.get(object as usize - self.kernel.args.len()) else {
            return (None, if object == NULL_OBJECT { "a null pointer" } else { "an allocation" }.to_owned());
        };
        let space = match variable.space {
            Space::Private => "private",
            Space::Local => "local",
            Space::Global => "global",
            Space::Constant => "constant",
        };
        let phrase = match &*variable.name {
            "" => format!("a {space} variable"),
            name => format!("the {space} variable {name}"),
        };
        (Some(&variable.name), phrase)
    }

    /// The global ID of the work-item that has these linear IDs.
    fn global_id(&self, group: u32, item: u16) -> Vec<u64> {
        let (Grid { offset, size, group: full, dimensions, .. }, mut group, mut item) =
            (self.grid, u64::from(group), u64::from(item));
        let along = |axis: usize| {
            let full = u64::from(full[axis]);
            let groups = size[axis].div_ceil(full);
            let first = group % groups * full;
            let extent = full.min(size[axis] - first);
            let id = offset[axis] + first + item % extent;
            (group, item) = (group / groups, item / extent);
            id
        };
        (0..*dimensions as usize).map(along).collect()
    }
}

fn bytes(count: u64) -> String {
    if count == 1 { "1 byte".to_owned() } else { format!("{count} bytes") }
}
