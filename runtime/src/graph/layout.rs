//! Cutting a graph into steps: chains of commands that share a lane. It is pure.
//!
//! Each command joins the lane of one that it follows, or else a lane with nothing to hold it up,
//! or else the one that has been idle longest. A vector clock says which edges the lanes' own order
//! does not already imply. A step ends wherever such an edge leaves or enters its lane, so every
//! edge that is left joins the end of one step to the start of another (R18).

use std::ops::Range;

/// A command, as far as the layout depends on it.
pub struct Vertex<'a> {
    /// The lanes that it may take.
    pub lanes: Range<usize>,
    /// The earlier commands that it follows.
    pub after: &'a [usize],
    /// If it can be captured: its packets, and the most that a step may have.
    pub packets: Option<(u32, u32)>,
}

/// Commands that follow each other, and the lane's previous step. They are captured together.
#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    pub lane: usize,
    pub commands: Vec<usize>,
    /// The earlier steps, on other lanes, that it follows too.
    pub after: Vec<usize>,
}

/// For each lane, the latest command there that is known to come first.
type Clock = Vec<Option<usize>>;

pub fn lay_out(vertices: &[Vertex<'_>]) -> Vec<Step> {
    let (lanes, crossings) = assign(vertices);
    let mut awaited = vec![false; vertices.len()];
    crossings.iter().flatten().for_each(|&source| awaited[source] = true);

    let (mut steps, mut step_of) = (Vec::<Step>::new(), Vec::new());
    // For each lane, the step that can still grow, and its packets.
    let mut open = vec![None; lanes.iter().max().map_or(0, |last| last + 1)];
    for (command, (vertex, &lane)) in vertices.iter().zip(&lanes).enumerate() {
        let (packets, most) = vertex.packets.unwrap_or((1, 0));
        let joins = |&(_, held): &(usize, u32)| crossings[command].is_empty() && held + packets <= most;
        let (step, held) = open[lane].filter(joins).unwrap_or_else(|| {
            let after = crossings[command].iter().map(|&source| step_of[source]).collect();
            steps.push(Step { lane, commands: Vec::new(), after });
            (steps.len() - 1, 0)
        });
        steps[step].commands.push(command);
        step_of.push(step);
        open[lane] = (vertex.packets.is_some() && !awaited[command]).then_some((step, held + packets));
    }
    steps
}

/// Each command's lane, and the commands on other lanes that it must wait for.
fn assign(vertices: &[Vertex<'_>]) -> (Vec<usize>, Vec<Vec<usize>>) {
    let count = vertices.iter().map(|vertex| vertex.lanes.end).max().unwrap_or(0);
    let (mut lanes, mut crossings, mut clocks) = (Vec::<usize>::new(), Vec::new(), Vec::<Clock>::new());
    let mut tails: Clock = vec![None; count];
    for (command, vertex) in vertices.iter().enumerate() {
        let mut after = vertex.after.to_vec();
        after.sort_unstable_by(|one, other| other.cmp(one));
        let follows = |lane: usize| after.iter().any(|&source| clocks[source][lane] >= tails[lane]);
        let rank = |&lane: &usize| match tails[lane] {
            Some(tail) if follows(lane) => (0, command - tail),
            None => (1, 0),
            Some(tail) => (2, tail),
        };
        let lane = vertex.lanes.clone().min_by_key(rank).unwrap_or(0);

        let mut clock = tails[lane].map_or_else(|| vec![None; count], |tail| clocks[tail].clone());
        after.retain(|&source| {
            let implied = clock[lanes[source]] >= Some(source);
            clock.iter_mut().zip(&clocks[source]).for_each(|(known, &more)| *known = more.max(*known));
            !implied
        });
        (clock[lane], tails[lane]) = (Some(command), Some(command));
        lanes.push(lane);
        crossings.push(after);
        clocks.push(clock);
    }
    (lanes, crossings)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step's lane, commands and edges, with two lanes and at most three packets in a step.
    fn laid_out(edges: &[&[usize]], plain: Option<usize>) -> Vec<(usize, Vec<usize>, Vec<usize>)> {
        let vertex = |(index, &after)| Vertex {
            lanes: 0..2,
            after,
            packets: (Some(index) != plain).then_some((1, 3)),
        };
        let steps = lay_out(&edges.iter().enumerate().map(vertex).collect::<Vec<_>>());
        steps.into_iter().map(|step| (step.lane, step.commands, step.after)).collect()
    }

    #[test]
    fn a_chain_stays_on_one_lane_and_is_cut_only_where_it_must_be() {
        let chain: [&[usize]; 6] = [&[], &[0], &[0, 1], &[2], &[3], &[1, 4]];
        let expected = [vec![0, 1, 2], vec![3], vec![4], vec![5]].map(|commands| (0, commands, vec![]));
        assert_eq!(laid_out(&chain, Some(4)), expected);
    }

    #[test]
    fn independent_commands_are_spread_over_the_lanes() {
        assert_eq!(laid_out(&[&[][..]; 4], None), [(0, vec![0, 2], vec![]), (1, vec![1, 3], vec![])]);
    }

    #[test]
    fn a_diamond_forks_and_joins_at_the_ends_of_steps() {
        let expected =
            [(0, vec![0], vec![]), (0, vec![1], vec![]), (1, vec![2, 3], vec![0]), (1, vec![4], vec![1])];
        assert_eq!(laid_out(&[&[], &[0], &[0], &[2], &[1, 3]], None), expected);
    }
}
