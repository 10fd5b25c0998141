//! What waits for what among a launch and its descendants. This knows nothing of devices, so `T` stands for a launch.
//!
//! A command is *complete* once it has run and all its children are complete. Only then does its event end. A failure
//! goes to the commands that wait for the event, and to the parent.
//!
//! Only the root and the commands that have events can be seen to complete. Any other launch passes its children on to the
//! nearest such ancestor and is forgotten once it has run, so a long chain of launches takes no memory.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The number of the launch that the host has enqueued.
pub(super) const ROOT: u64 = 0;

pub(super) struct Family<T> {
    /// The commands that are not complete, by number.
    commands: FxHashMap<u64, Command<T>>,
    /// By handle.
    events: FxHashMap<u32, EventState>,
    /// The launches that wait for nothing, oldest first.
    ready: VecDeque<(u64, T)>,
    /// The commands' events that have ended since [`Self::take_ended`], each with whether it has failed.
    ended: Vec<(u32, bool)>,
    added: u64,
    has_failed: bool,
}

struct Command<T> {
    /// Its nearest ancestor that is the root or has an event.
    parent: Option<u64>,
    event: Option<u32>,
    /// `None` for a marker, and once it is ready.
    launch: Option<T>,
    /// The events that it still waits for. It is 0 once it is ready or terminated.
    waits: usize,
    /// Its children that are not complete, and 1 more until it has run.
    open_parts: usize,
    has_failed: bool,
}

enum EventState {
    /// These commands wait for it.
    Pending(Vec<u64>),
    Ended {
        has_failed: bool,
    },
}

/// Parts of commands that have ended, each with whether it has failed. A list keeps long chains off the stack.
type Worklist = SmallVec<[(u64, bool); 4]>;

impl<T> Family<T> {
    /// A family whose root is running.
    pub fn new() -> Self {
        let root =
            Command { parent: None, event: None, launch: None, waits: 0, open_parts: 1, has_failed: false };
        Self {
            commands: FxHashMap::from_iter([(ROOT, root)]),
            events: FxHashMap::default(),
            ready: VecDeque::new(),
            ended: Vec::new(),
            added: 0,
            has_failed: false,
        }
    }

    /// How many children have been added.
    pub fn added(&self) -> u64 {
        self.added
    }

    /// Whether the root has failed, once it is complete.
    pub fn outcome(&self) -> Option<bool> {
        (!self.commands.contains_key(&ROOT)).then_some(self.has_failed)
    }

    /// Adds a child of a launch that is running. Without a `launch`, it is a marker. It gives false for an unknown parent.
    pub fn add(&mut self, parent: u64, launch: Option<T>, event: Option<u32>, wait_list: &[u32]) -> bool {
        let parent = match self.commands.get(&parent) {
            Some(&Command { event: None, parent: Some(ancestor), .. }) => ancestor,
            _ => parent,
        };
        let Some(of_parent) = self.commands.get_mut(&parent) else { return false };
        of_parent.open_parts += 1;
        self.added += 1;
        // It counts one more wait, which is met below.
        let (number, mut waits, mut is_doomed) = (self.added, 1, false);
        for &handle in wait_list {
            match self.events.entry(handle).or_insert(EventState::Pending(Vec::new())) {
                EventState::Pending(waiting) => {
                    waiting.push(number);
                    waits += 1;
                }
                EventState::Ended { has_failed } => is_doomed |= *has_failed,
            }
        }
        let command =
            Command { parent: Some(parent), event, launch, waits, open_parts: 1, has_failed: false };
        self.commands.insert(number, command);
        let mut worklist = Worklist::new();
        self.meet_wait(number, is_doomed, &mut worklist);
        self.close_parts(worklist);
        true
    }

    /// Takes a launch that can start, and its number.
    pub fn take_ready(&mut self) -> Option<(u64, T)> {
        self.ready.pop_front()
    }

    /// The event of a command that is not complete.
    pub fn event_of(&self, number: u64) -> Option<u32> {
        self.commands.get(&number)?.event
    }

    /// Records that a launch has run, and that all its children have been added.
    pub fn end_launch(&mut self, number: u64) {
        let mut worklist = Worklist::new();
        self.close_part(number, false, &mut worklist);
        self.close_parts(worklist);
    }

    pub fn set_user_event(&mut self, handle: u32, has_failed: bool) {
        let mut worklist = Worklist::new();
        self.end_event(handle, has_failed, &mut worklist);
        self.close_parts(worklist);
    }

    /// The commands' events that have ended since the last call, each with whether it has failed.
    pub fn take_ended(&mut self) -> Vec<(u32, bool)> {
        std::mem::take(&mut self.ended)
    }

    /// Lets a handle stand for a new event.
    pub fn forget_event(&mut self, handle: u32) {
        self.events.remove(&handle);
    }

    /// One event that a command waits for has ended.
    fn meet_wait(&mut self, number: u64, has_failed: bool, worklist: &mut Worklist) {
        let Some(command) = self.commands.get_mut(&number).filter(|command| command.waits > 0) else {
            return;
        };
        command.waits = if has_failed { 0 } else { command.waits - 1 };
        if command.waits == 0 {
            match command.launch.take() {
                Some(launch) if !has_failed => self.ready.push_back((number, launch)),
                _ => worklist.push((number, has_failed)),
            }
        }
    }

    fn end_event(&mut self, handle: u32, has_failed: bool, worklist: &mut Worklist) {
        if let Some(EventState::Pending(waiting)) =
            self.events.insert(handle, EventState::Ended { has_failed })
        {
            for number in waiting {
                self.meet_wait(number, has_failed, worklist);
            }
        }
    }

    fn close_parts(&mut self, mut worklist: Worklist) {
        while let Some((number, has_failed)) = worklist.pop() {
            self.close_part(number, has_failed, &mut worklist);
        }
    }

    fn close_part(&mut self, number: u64, has_failed: bool, worklist: &mut Worklist) {
        let Entry::Occupied(mut entry) = self.commands.entry(number) else { return };
        let command = entry.get_mut();
        command.has_failed |= has_failed;
        command.open_parts -= 1;
        if command.open_parts > 0 {
            return;
        }
        let Command { parent, event, has_failed, .. } = entry.remove();
        self.has_failed |= has_failed;
        if let Some(parent) = parent {
            worklist.push((parent, has_failed));
        }
        if let Some(handle) = event {
            self.ended.push((handle, has_failed));
            self.end_event(handle, has_failed, worklist);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ready(family: &mut Family<char>) -> Vec<(u64, char)> {
        std::iter::from_fn(|| family.take_ready()).collect()
    }

    #[test]
    fn an_event_ends_only_after_its_commands_children() {
        let mut family = Family::new();
        assert!(family.add(ROOT, Some('a'), Some(1), &[]) && family.add(ROOT, None, Some(2), &[1]));
        assert!(family.add(ROOT, Some('b'), None, &[2]) && !family.add(9, Some('c'), None, &[]));
        family.end_launch(ROOT);
        assert_eq!(ready(&mut family), [(1, 'a')]);
        family.add(1, Some('d'), None, &[]);
        family.end_launch(1);
        assert_eq!((ready(&mut family), family.take_ended()), (vec![(4, 'd')], vec![]));
        family.end_launch(4);
        assert_eq!((ready(&mut family), family.take_ended()), (vec![(3, 'b')], vec![(1, false), (2, false)]));
        assert_eq!(family.outcome(), None);
        family.end_launch(3);
        assert_eq!(family.outcome(), Some(false));
    }

    #[test]
    fn a_chain_without_events_takes_no_memory_and_still_holds_back_its_ancestors_event() {
        let mut family = Family::new();
        family.add(ROOT, Some('a'), Some(1), &[]);
        family.end_launch(ROOT);
        for number in 1..100 {
            assert_eq!(ready(&mut family), [(number, 'a')]);
            family.add(number, Some('a'), None, &[]);
            family.end_launch(number);
            assert_eq!((family.commands.len(), family.take_ended()), (3, vec![]));
        }
        family.add(100, Some('b'), None, &[2]);
        family.end_launch(100);
        family.set_user_event(2, true);
        assert_eq!((family.take_ended(), family.outcome()), (vec![(1, true)], Some(true)));
    }

    #[test]
    fn a_failed_user_event_terminates_only_what_waits_for_it_and_fails_the_root() {
        let mut family = Family::new();
        family.add(ROOT, Some('a'), Some(3), &[1, 2]);
        family.add(ROOT, Some('b'), None, &[2]);
        family.set_user_event(1, true);
        family.add(ROOT, Some('c'), None, &[3]);
        family.set_user_event(2, false);
        family.end_launch(ROOT);
        assert_eq!((ready(&mut family), family.take_ended()), (vec![(2, 'b')], vec![(3, true)]));
        family.end_launch(2);
        assert_eq!(family.outcome(), Some(true));
    }
}
