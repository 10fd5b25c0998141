//! Spreading a command buffer over the branches of its queues, and cutting each branch into chains.
//!
//! A branch runs its commands in order, and different branches run at the same time. This is a pure
//! function in two passes:
//!
//! 1. Each command is assigned to a branch. A vector clock then shows which of its dependencies that
//!    branch's own order already implies. The others are *cross edges*.
//! 2. A branch is cut after the source and before the target of each cross edge. So every cross edge goes
//!    from the end of one chain to the start of another, and a chain can be replayed as one command (R18).

use std::cmp::Reverse;
use std::ops::Range;

/// A command, as far as the layout depends on it.
pub struct Vertex<'a> {
    /// The branches that it may be assigned to.
    pub branches: Range<usize>,
    /// The earlier commands that it depends on.
    pub after: &'a [usize],
    /// `None` if it cannot be captured. It is then a chain of its own.
    pub packets: Option<Packets>,
}

#[derive(Clone, Copy)]
pub struct Packets {
    /// The command's packets.
    pub own: u32,
    /// The most that a chain may have on the command's device.
    pub max_in_chain: u32,
}

/// Consecutive commands of one branch, which can be captured together as a segment.
#[derive(Debug, PartialEq, Eq)]
pub struct Chain {
    pub branch: usize,
    pub commands: Vec<usize>,
    /// The earlier chains on other branches that its first command depends on.
    pub after: Vec<usize>,
}

/// The result of the first pass for one command.
struct Assignment {
    branch: usize,
    /// The commands on other branches that it must wait for.
    cross_edges: Vec<usize>,
    /// For each branch, the latest command there that is known to end before any that follows this one.
    clock: Vec<Option<usize>>,
}

/// How well a branch suits a command. The variants are in order of preference.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Preference {
    /// The command depends on the branch's last command anyway. The most recent such command is best.
    AlreadyFollows(Reverse<usize>),
    Empty,
    /// The command would needlessly wait for the branch's last command. The oldest such command is best.
    Unrelated(usize),
}

pub fn lay_out(vertices: &[Vertex<'_>]) -> Vec<Chain> {
    let branch_count = vertices.iter().map(|vertex| vertex.branches.end).max().unwrap_or(0);
    let assignments = assign(vertices, branch_count);
    let mut is_edge_source = vec![false; vertices.len()];
    for &source in assignments.iter().flat_map(|assignment| &assignment.cross_edges) {
        is_edge_source[source] = true;
    }

    let mut chains = Vec::<Chain>::new();
    let mut chain_of_command = Vec::new();
    // For each branch, the index of the chain that can still grow, and its packets so far.
    let mut growing: Vec<Option<(usize, u32)>> = vec![None; branch_count];
    for (command, (vertex, assignment)) in vertices.iter().zip(&assignments).enumerate() {
        let &Assignment { branch, ref cross_edges, .. } = assignment;
        let (chain, earlier_packets) = match (growing[branch].take(), vertex.packets) {
            (Some((chain, so_far)), Some(packets))
                if cross_edges.is_empty() && so_far + packets.own <= packets.max_in_chain =>
            {
                (chain, so_far)
            }
            _ => {
                let after = cross_edges.iter().map(|&source| chain_of_command[source]).collect();
                chains.push(Chain { branch, commands: Vec::new(), after });
                (chains.len() - 1, 0)
            }
        };
        chains[chain].commands.push(command);
        chain_of_command.push(chain);
        if let Some(packets) = vertex.packets
            && !is_edge_source[command]
        {
            growing[branch] = Some((chain, earlier_packets + packets.own));
        }
    }
    chains
}

fn assign(vertices: &[Vertex<'_>], branch_count: usize) -> Vec<Assignment> {
    let mut assignments = Vec::<Assignment>::new();
    let mut last_of_branch: Vec<Option<usize>> = vec![None; branch_count];
    for (command, vertex) in vertices.iter().enumerate() {
        let preference = |&branch: &usize| {
            let Some(last) = last_of_branch[branch] else { return Preference::Empty };
            if vertex.after.iter().any(|&source| assignments[source].clock[branch] >= Some(last)) {
                Preference::AlreadyFollows(Reverse(last))
            } else {
                Preference::Unrelated(last)
            }
        };
        let branch = vertex.branches.clone().min_by_key(preference).unwrap_or(0);

        let mut clock = match last_of_branch[branch] {
            Some(last) => assignments[last].clock.clone(),
            None => vec![None; branch_count],
        };
        // The latest dependency comes first, because it may imply the earlier ones.
        let mut sources = vertex.after.to_vec();
        sources.sort_unstable_by_key(|&source| Reverse(source));
        let mut cross_edges = Vec::new();
        for source in sources {
            let is_implied = clock[assignments[source].branch] >= Some(source);
            if !is_implied {
                cross_edges.push(source);
            }
            for (known, &known_to_source) in clock.iter_mut().zip(&assignments[source].clock) {
                *known = known_to_source.max(*known);
            }
        }
        clock[branch] = Some(command);
        last_of_branch[branch] = Some(command);
        assignments.push(Assignment { branch, cross_edges, clock });
    }
    assignments
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each chain's branch, commands and edges, with two branches and at most three packets in a chain.
    fn laid_out(edges: &[&[usize]], plain: Option<usize>) -> Vec<(usize, Vec<usize>, Vec<usize>)> {
        let vertex = |(index, &after)| Vertex {
            branches: 0..2,
            after,
            packets: (Some(index) != plain).then_some(Packets { own: 1, max_in_chain: 3 }),
        };
        let chains = lay_out(&edges.iter().enumerate().map(vertex).collect::<Vec<_>>());
        chains.into_iter().map(|chain| (chain.branch, chain.commands, chain.after)).collect()
    }

    #[test]
    fn a_chain_stays_on_one_branch_and_is_cut_only_where_it_must_be() {
        let chain: [&[usize]; 6] = [&[], &[0], &[0, 1], &[2], &[3], &[1, 4]];
        let expected = [vec![0, 1, 2], vec![3], vec![4], vec![5]].map(|commands| (0, commands, vec![]));
        assert_eq!(laid_out(&chain, Some(4)), expected);
    }

    #[test]
    fn independent_commands_are_spread_over_the_branches() {
        assert_eq!(laid_out(&[&[][..]; 4], None), [(0, vec![0, 2], vec![]), (1, vec![1, 3], vec![])]);
    }

    #[test]
    fn a_diamond_forks_and_joins_at_the_ends_of_chains() {
        let expected =
            [(0, vec![0], vec![]), (0, vec![1], vec![]), (1, vec![2, 3], vec![0]), (1, vec![4], vec![1])];
        assert_eq!(laid_out(&[&[], &[0], &[0], &[2], &[1, 3]], None), expected);
    }
}
