//! The memory limit that control groups put on this process, as under Slurm, systemd or a container.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// The lowest limit of the process's cgroup and its ancestors, in version 1 or 2. `root` is the root of the
/// file system.
pub(crate) fn memory_limit(root: &Path) -> Option<u64> {
    let read = |path: &Path| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
    let memberships = read(&root.join("proc/self/cgroup"))?;
    let mounts = read(&root.join("proc/self/mountinfo"))?;
    let files = limit_files(&memberships, &mounts);
    // A cgroup without a limit has no such file, or has `max` in it.
    let limit = |file: &PathBuf| read(&root.join(file.strip_prefix("/").ok()?))?.trim().parse().ok();
    files.iter().filter_map(limit).min()
}

/// The files that may hold a limit, given the text of `/proc/self/cgroup` and of `/proc/self/mountinfo`.
fn limit_files(memberships: &str, mounts: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for mount in mounts.lines().filter_map(Mount::parse) {
        let own = memberships.lines().find_map(|line| mount.version.cgroup_in(line));
        // A container may mount only a part of the hierarchy. If the process is outside that part, only the
        // limit at the mount point is known.
        let below_mount = own
            .and_then(|own| own.strip_prefix(&mount.top).ok())
            .filter(|path| !path.components().any(|part| part == Component::ParentDir))
            .unwrap_or(Path::new(""));
        let file = mount.version.limit_file();
        files.extend(below_mount.ancestors().map(|cgroup| mount.point.join(cgroup).join(file)));
    }
    files
}

#[derive(Clone, Copy)]
enum Version {
    V1,
    V2,
}

impl Version {
    fn limit_file(self) -> &'static str {
        match self {
            Self::V1 => "memory.limit_in_bytes",
            Self::V2 => "memory.max",
        }
    }

    /// The path in a line `ID:CONTROLLERS:PATH`, if the line is about this version's memory controller.
    fn cgroup_in(self, line: &str) -> Option<&Path> {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let matches = match self {
            Self::V1 => lists_memory(controllers),
            Self::V2 => controllers.is_empty(),
        };
        matches.then_some(Path::new(path))
    }
}

/// A mounted hierarchy that may have the memory controller.
struct Mount {
    version: Version,
    /// The cgroup that appears at the mount point.
    top: PathBuf,
    point: PathBuf,
}

impl Mount {
    /// Reads a line `ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS`.
    fn parse(line: &str) -> Option<Self> {
        let (place, file_system) = line.split_once(" - ")?;
        let version = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => Version::V2,
            ["cgroup", _, options] if lists_memory(options) => Version::V1,
            _ => return None,
        };
        // The kernel writes a space and a backslash in octal, and systemd puts backslashes in its names.
        let unescape = |path: &str| PathBuf::from(path.replace(r"\040", " ").replace(r"\134", r"\"));
        let mut paths = place.split(' ').skip(3).map(unescape);
        Some(Self { version, top: paths.next()?, point: paths.next()? })
    }
}

fn lists_memory(list: &str) -> bool {
    list.split(',').any(|name| name == "memory")
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2: &str = "30 23 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    const V1: &str = "33 32 0:30 / /cg/cpu rw - cgroup cgroup rw,cpu\n\
                      36 32 0:33 / /cg/memory rw - cgroup cgroup rw,blkio,memory\n\
                      42 32 0:39 / /cg/unified rw - cgroup2 cgroup2 rw\n";

    fn limit(memberships: &str, mounts: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let process = [("proc/self/cgroup", memberships), ("proc/self/mountinfo", mounts)];
        for (name, text) in process.iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        memory_limit(root.path())
    }

    #[test]
    fn the_lowest_limit_on_the_way_up_counts_in_version_2() {
        let files = [
            ("cg/slurm/job/step/memory.max", "max\n"),
            ("cg/slurm/job/memory.max", "2000\n"),
            ("cg/slurm/memory.max", "3000\n"),
            ("cg/other/memory.max", "1\n"),
        ];
        assert_eq!(limit("0::/slurm/job/step\n", V2, &files), Some(2000));
        assert_eq!(limit("0::/slurm\n", V2, &files), Some(3000));
        assert_eq!(limit("0::/\n", V2, &files), None);
    }

    #[test]
    fn version_1_follows_the_memory_controller() {
        let files = [
            ("cg/memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("cg/memory/job/memory.limit_in_bytes", "2000\n"),
            ("cg/memory/job/a:b/memory.limit_in_bytes", "3000\n"),
            ("cg/memory/other/memory.limit_in_bytes", "1\n"),
        ];
        assert_eq!(limit("5:cpu:/other\n4:blkio,memory:/job/a:b\n0::/other\n", V1, &files), Some(2000));
    }

    #[test]
    fn a_container_sees_only_a_part_of_the_hierarchy() {
        let mounts = r"9 8 0:26 /box\134x2d1 /my\040cg ro - cgroup2 cgroup2 rw";
        let files = [("my cg/memory.max", "3000\n"), ("my cg/job/memory.max", "2000\n")];
        assert_eq!(limit(r"0::/box\x2d1/job", mounts, &files), Some(2000));
        assert_eq!(limit("0::/elsewhere", mounts, &files), Some(3000));
        assert_eq!(
            limit("0::/../job", V2, &[("cg/memory.max", "3000"), ("job/memory.max", "1")]),
            Some(3000)
        );
    }

    #[test]
    fn damaged_text_names_only_limit_files() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut damage = |text: &str| {
            let mut bytes = text.as_bytes().to_vec();
            for _ in 0..random.usize(..6) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.choice(*b" -:/\\\n,.\0\xff").unwrap();
            }
            String::from_utf8_lossy(&bytes[..random.usize(bytes.len() / 2..=bytes.len())]).into_owned()
        };
        for _ in 0..5000 {
            for file in limit_files(&damage("4:memory:/a/b\n0::/c/d\n"), &damage(V1)) {
                assert!(file.ends_with("memory.max") || file.ends_with("memory.limit_in_bytes"), "{file:?}");
            }
        }
    }
}
