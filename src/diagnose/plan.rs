//! Which links a test measures, in an order that deals into few rounds.

use std::collections::HashSet;

use itertools::Itertools;

use super::topology::{Topology, groups};
use crate::units::{HostId, Link, Rank};

#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    Ring,
    /// All pairs, or so many partners for each rank.
    Mesh {
        peers: Option<usize>,
        seed: u64,
        cross_rail: bool,
    },
}

/// Covers every rank's own path: inside each host, and across the hosts on each rail. A `suspect`
/// is paired with every other host, while those form a ring to compare it with.
pub fn links(
    topology: &Topology,
    ranks: &[Rank],
    pattern: Pattern,
    suspect: Option<HostId>,
) -> Vec<Link> {
    let seat = |rank: &Rank| &topology.seats[rank];
    // TCP ranks that share an interface have one path to other hosts between them.
    let inside = groups(ranks.iter().copied(), |rank| {
        (seat(rank).host, seat(rank).accelerator.is_none().then_some(seat(rank).nic))
    });
    let outward = ranks.iter().copied().unique_by(|rank| (seat(rank).host, seat(rank).rail));
    let rails = groups(outward, |rank| seat(rank).rail);

    let mut links = Vec::new();
    for rail in &rails {
        let (suspects, rest): (Vec<Rank>, Vec<Rank>) =
            rail.iter().partition(|rank| Some(seat(rank).host) == suspect);
        let with_suspect =
            suspects.iter().cartesian_product(&rest).map(|(&from, &to)| Link { from, to });
        links.extend(both_ways(with_suspect));
        links.extend(match pattern {
            Pattern::Mesh { peers: Some(peers), seed, .. } if suspect.is_none() => {
                partners(rail, peers, seed)
            }
            Pattern::Mesh { .. } if suspect.is_none() => all_pairs(rail),
            _ => both_ways(ring_of(&rest)),
        });
    }
    for ranks in &inside {
        let one_each = seat(&ranks[0]).inventory().is_some_and(|it| it.has_own_link_per_pair);
        links.extend(match pattern {
            Pattern::Ring if !one_each => legal_ring(topology, ranks),
            _ => all_pairs(ranks),
        });
    }
    if let Pattern::Mesh { cross_rail: true, .. } = pattern {
        // Each rank with every other rail of the next host.
        let hosts = groups(rails.concat().into_iter().sorted(), |rank| seat(rank).host);
        let pairs =
            hosts.iter().circular_tuple_windows().flat_map(|(a, b)| a.iter().cartesian_product(b));
        let across = pairs.filter(|(a, b)| seat(a).host != seat(b).host);
        links.extend(both_ways(across.map(|(&from, &to)| Link { from, to })));
    }
    links.into_iter().filter(|&link| topology.plane(link).is_some()).unique().collect()
}

/// Each rank to its successor, and the last to the first.
pub fn ring_of(ranks: &[Rank]) -> impl Iterator<Item = Link> + Clone {
    let links =
        (0..ranks.len()).map(|at| Link { from: ranks[at], to: ranks[(at + 1) % ranks.len()] });
    links.filter(|link| link.from != link.to)
}

pub fn both_ways(links: impl Iterator<Item = Link> + Clone) -> Vec<Link> {
    links.clone().chain(links.map(Link::reversed)).collect()
}

/// A rank whose neighbours it may not pair with gets the first partner that it may.
fn legal_ring(topology: &Topology, ranks: &[Rank]) -> Vec<Link> {
    let is_legal = |link: &Link| topology.plane(*link).is_some();
    let mut ring = ring_of(ranks).filter(is_legal).collect_vec();
    let linked: HashSet<Rank> = ring.iter().flat_map(|link| [link.from, link.to]).collect();
    let lonely = ranks.iter().filter(|rank| !linked.contains(rank));
    ring.extend(
        lonely.filter_map(|&from| ranks.iter().map(|&to| Link { from, to }).find(is_legal)),
    );
    both_ways(ring.into_iter())
}

/// A round-robin tournament: in each round, the pairs whose positions have the same sum.
fn all_pairs(ranks: &[Rank]) -> Vec<Link> {
    let circle = (ranks.len().max(2) - 1) | 1;
    let round = |round: usize| {
        let across = (1..=circle / 2)
            .map(move |step| ((round + step) % circle, (round + circle - step) % circle));
        // The one who would sit out plays the rank outside the circle, if there is one.
        let pairs = across.chain([(round, circle)]);
        both_ways(
            pairs.filter_map(|(a, b)| Some(Link { from: *ranks.get(a)?, to: *ranks.get(b)? })),
        )
    };
    (0..circle).flat_map(round).collect()
}

/// The nearest ranks on a shuffled circle. If `peers` is odd, the one opposite too.
fn partners(ranks: &[Rank], peers: usize, seed: u64) -> Vec<Link> {
    let size = ranks.len();
    if peers + 1 >= size {
        return all_pairs(ranks);
    }
    let mut circle = ranks.to_vec();
    fastrand::Rng::with_seed(seed).shuffle(&mut circle);
    let link = |at: usize, step: usize| Link { from: circle[at], to: circle[(at + step) % size] };
    let near = (1..=peers / 2).flat_map(|step| (0..size).map(move |at| link(at, step)));
    let opposite = (0..size.div_ceil(2) * (peers % 2)).map(|at| link(at, size / 2));
    both_ways(near.chain(opposite))
}
