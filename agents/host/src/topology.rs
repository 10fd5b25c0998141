//! Which cores share a NUMA node or a cache, and how they are divided among sub-devices.

use std::fs;
use std::path::{Path, PathBuf};

use ochre_agent::{AffinityDomain, Partition};

const DOMAINS: [AffinityDomain; 5] = {
    use AffinityDomain::*;
    [Numa, Cache(4), Cache(3), Cache(2), Cache(1)]
};

/// The cores of a device, with neighbours next to each other.
#[derive(Clone, Debug)]
pub(crate) struct Cores {
    all: Vec<Core>,
    /// Under a cgroup's quota, there are fewer of these than of cores.
    pub compute_units: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Core {
    /// Its instance of each of the [`DOMAINS`]: the node's number, or that of the first core which shares the cache.
    domains: [Option<u32>; DOMAINS.len()],
    number: usize,
}

impl Cores {
    /// Reads about the cores with these `numbers` in the `sys` folder of `root`.
    pub fn read(root: &Path, numbers: Vec<usize>, compute_units: u32) -> Self {
        let read = |number| Core::read(&root.join(format!("sys/devices/system/cpu/cpu{number}")), number);
        let mut all: Vec<_> = numbers.into_iter().map(read).collect();
        all.sort();
        Self { all, compute_units }
    }

    /// The numbers by which Linux knows them.
    pub fn numbers(&self) -> Vec<usize> {
        self.all.iter().map(|core| core.number).collect()
    }

    /// The NUMA node, if they are all on one.
    pub fn node(&self) -> Option<u32> {
        self.all.first()?.domains[0].filter(|_| self.by_domain(0).len() == 1)
    }

    /// The domains of which they have several instances, and a compute unit for each.
    pub fn domains(&self) -> Vec<AffinityDomain> {
        let divides =
            |&level: &usize| (2..=self.compute_units as usize).contains(&self.by_domain(level).len());
        (0..DOMAINS.len()).filter(divides).map(|level| DOMAINS[level]).collect()
    }

    pub fn divide(&self, partition: &Partition) -> Vec<Self> {
        match partition {
            Partition::ByCounts(counts) => {
                let place = |units: u32| units as usize * self.all.len() / self.compute_units as usize;
                let part = |given: &mut u32, &compute_units: &u32| {
                    *given += compute_units;
                    Some(Self {
                        all: self.all.get(place(*given - compute_units)..place(*given))?.into(),
                        compute_units,
                    })
                };
                counts.iter().scan(0, part).collect()
            }
            Partition::ByDomain(domain) => DOMAINS
                .iter()
                .position(|known| known == domain)
                .map_or_else(Vec::new, |level| self.by_domain(level)),
        }
    }

    fn by_domain(&self, level: usize) -> Vec<Self> {
        let share = |cores: usize| (cores * self.compute_units as usize / self.all.len()).max(1) as u32;
        let mut all = self.all.clone();
        all.sort_by_key(|core| core.domains[level]);
        let parts = all.chunk_by(|one, other| one.domains[level] == other.domains[level]);
        parts.map(|cores| Self { all: cores.into(), compute_units: share(cores.len()) }).collect()
    }
}

impl Core {
    fn read(folder: &Path, number: usize) -> Self {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let first_number = |file: PathBuf| -> Option<u32> {
            fs::read_to_string(file).ok()?.split([',', '-', '\n']).next()?.parse().ok()
        };
        let domains = DOMAINS.map(|domain| match domain {
            AffinityDomain::Numa => entries(folder.into())
                .find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok()),
            AffinityDomain::Cache(level) => {
                let mut caches = entries(folder.join("cache")).map(|entry| entry.path());
                first_number(
                    caches
                        .find(|cache| first_number(cache.join("level")) == Some(level))?
                        .join("shared_cpu_list"),
                )
            }
        });
        Self { domains, number }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two nodes of two cores with two threads each. Thread `n` shares its core with thread `n + 4`.
    fn two_sockets(compute_units: u32) -> Cores {
        let root = tempfile::tempdir().unwrap();
        for number in 0..8 {
            let (folder, core) =
                (root.path().join(format!("sys/devices/system/cpu/cpu{number}")), number % 4);
            fs::create_dir_all(folder.join(format!("node{}", core / 2))).unwrap();
            for (level, sharers) in
                [(2, format!("{core},{}", core + 4)), (3, format!("{}-{}", core & 2, core | 1))]
            {
                let cache = folder.join(format!("cache/index{level}"));
                fs::create_dir_all(&cache).unwrap();
                fs::write(cache.join("level"), format!("{level}\n")).unwrap();
                fs::write(cache.join("shared_cpu_list"), sharers + "\n").unwrap();
            }
        }
        Cores::read(root.path(), (0..8).collect(), compute_units)
    }

    fn summary(parts: Vec<Cores>) -> Vec<(Vec<usize>, u32, Option<u32>)> {
        parts.iter().map(|part| (part.numbers(), part.compute_units, part.node())).collect()
    }

    #[test]
    fn a_part_gets_cores_that_are_neighbours() {
        let cores = two_sockets(8);
        assert_eq!(
            cores.domains(),
            [AffinityDomain::Numa, AffinityDomain::Cache(3), AffinityDomain::Cache(2)]
        );
        let nodes = cores.divide(&Partition::ByDomain(AffinityDomain::Numa));
        assert_eq!(nodes[1].domains(), [AffinityDomain::Cache(2)]);
        assert_eq!(summary(nodes), [(vec![0, 4, 1, 5], 4, Some(0)), (vec![2, 6, 3, 7], 4, Some(1))]);
        let counted = cores.divide(&Partition::ByCounts(vec![2, 3]));
        assert_eq!(summary(counted), [(vec![0, 4], 2, Some(0)), (vec![1, 5, 2], 3, None)]);
    }

    #[test]
    fn under_a_quota_a_compute_unit_stands_for_several_cores() {
        assert_eq!(two_sockets(2).domains(), [AffinityDomain::Numa, AffinityDomain::Cache(3)]);
        let halves = two_sockets(2).divide(&Partition::ByCounts(vec![1, 1]));
        assert_eq!(summary(halves), [(vec![0, 4, 1, 5], 1, Some(0)), (vec![2, 6, 3, 7], 1, Some(1))]);
    }
}
