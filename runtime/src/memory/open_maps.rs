//! Indexes of open maps, so that a map or an unmap does not search through all the others.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ochre_blit::Area;

/// Maps by their key, which is or includes their address. Several maps may have the same key.
pub struct OpenMaps<Key, Map> {
    /// The number after the key counts the maps that were added earlier, so it orders those with one key.
    maps: BTreeMap<(Key, u64), Map>,
    added: u64,
}

impl<Key, Map> Default for OpenMaps<Key, Map> {
    fn default() -> Self {
        Self { maps: BTreeMap::new(), added: 0 }
    }
}

impl<Key: Ord + Copy, Map> OpenMaps<Key, Map> {
    pub fn add(&mut self, key: Key, map: Map) {
        self.maps.insert((key, self.added), map);
        self.added += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &Map)> {
        self.maps.iter().map(|(&(key, _), map)| (key, map))
    }

    /// Removes the map that was added last with this key.
    pub fn take_latest(&mut self, key: Key) -> Option<Map> {
        let (&latest, _) = self.maps.range((key, 0)..=(key, u64::MAX)).next_back()?;
        self.maps.remove(&latest)
    }

    /// Removes every map whose key is in the range.
    pub fn take_all(&mut self, keys: RangeInclusive<Key>) -> Vec<Map> {
        let range = (*keys.start(), 0)..=(*keys.end(), u64::MAX);
        self.maps.extract_if(range, |_, _| true).map(|(_, map)| map).collect()
    }
}

/// A set of areas of which no two share a byte.
#[derive(Default)]
pub struct DisjointAreas {
    /// The set's area while it has just one. That is the usual case, and this spares it an entry in `rows`
    /// for each row of an image.
    only: Option<Area>,
    /// Otherwise, the end of each row of each area, by its start.
    rows: BTreeMap<usize, usize>,
}

impl DisjointAreas {
    /// Adds an area, unless it overlaps one in the set. Returns whether it was added.
    pub fn insert(&mut self, area: Area) -> bool {
        if let Some(only) = self.only.take() {
            self.insert_rows(only);
        }
        if self.rows.is_empty() {
            self.only = Some(area);
            return true;
        }
        // The rows in the set are disjoint, so of those that start before a row's end, the last ends latest.
        let overlaps = area
            .row_ranges()
            .any(|row| self.rows.range(..row.end).next_back().is_some_and(|(_, &end)| end > row.start));
        if !overlaps {
            self.insert_rows(area);
        }
        !overlaps
    }

    /// Removes an area that is in the set.
    pub fn remove(&mut self, area: Area) {
        if self.only.take().is_none() {
            for row in area.row_ranges() {
                self.rows.remove(&row.start);
            }
        }
    }

    fn insert_rows(&mut self, area: Area) {
        self.rows.extend(area.row_ranges().map(|row| (row.start, row.end)));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::cmp::Ordering;

    use ochre_agent::Offset;
    use ochre_blit::Side;

    use super::*;

    thread_local!(static COMPARISONS: Cell<usize> = const { Cell::new(0) });

    /// A key that counts how often it is compared.
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Counted(usize);

    impl Ord for Counted {
        fn cmp(&self, other: &Self) -> Ordering {
            COMPARISONS.set(COMPARISONS.get() + 1);
            self.0.cmp(&other.0)
        }
    }

    impl PartialOrd for Counted {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }

    #[test]
    fn a_map_is_found_among_many_with_few_comparisons() {
        const MAPS: usize = 10_000;
        let mut maps = OpenMaps::default();
        for index in 0..MAPS {
            maps.add(Counted(index), index);
        }
        for index in (0..MAPS).step_by(2) {
            assert_eq!(maps.take_latest(Counted(index)), Some(index));
            assert_eq!(maps.take_all(Counted(index)..=Counted(index + 1)), [index + 1]);
        }
        assert!(COMPARISONS.get() < 200 * MAPS, "{} comparisons", COMPARISONS.get());
    }

    #[test]
    fn maps_at_one_address_are_taken_newest_first() {
        let mut maps = OpenMaps::default();
        for (key, map) in [(1, 'a'), (2, 'b'), (1, 'c')] {
            maps.add(key, map);
        }
        assert_eq!([1, 1, 1, 2].map(|key| maps.take_latest(key)), [Some('c'), Some('a'), None, Some('b')]);
    }

    #[test]
    fn an_area_is_refused_exactly_if_it_overlaps_one_in_the_set() {
        let (mut set, mut listed) = (DisjointAreas::default(), Vec::<Area>::new());
        for step in 0..3000_usize {
            if step % 5 > 2 && !listed.is_empty() {
                set.remove(listed.swap_remove(step % listed.len()));
                continue;
            }
            let side = Side { start: Offset(step * 37 % 101), row_pitch: 8, slice_pitch: 32 };
            let area = Area { size: [1 + step % 7, 1 + step % 3, 1 + step % 2], side };
            let free = !listed.iter().any(|other| other.overlaps(area));
            assert_eq!(set.insert(area), free, "step {step}");
            listed.extend(free.then_some(area));
        }
        for area in listed {
            set.remove(area);
        }
        assert!(set.only.is_none() && set.rows.is_empty());
    }
}
