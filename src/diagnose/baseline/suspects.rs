//! Tells what slowed from noise, within one class of links: some ends, some links, or all.

use std::collections::HashSet;

use itertools::Itertools;

use crate::report::Direction;
use crate::units::{Link, Rank, median};

/// A drop must be this many standard deviations, so that chance gives none in a million links.
const DEVIATIONS: f64 = 6.0;
/// The lower quartile of the distance from the median, in standard deviations of a normal curve.
const QUARTILE: f64 = 0.3186;
/// With fewer links, their spread says too little, and the tolerance alone decides.
const FEWEST_FOR_SPREAD: usize = 24;

/// A link, and its rate as a fraction of the baseline's.
pub type Score = (Link, f64);

#[derive(Default)]
pub struct Suspects {
    /// Each with the links that show it.
    pub ends: Vec<(Rank, Direction, Vec<Link>)>,
    /// The links that no end accounts for are slower on the whole.
    pub is_everywhere: bool,
    pub links: Vec<Link>,
}

fn quantile(values: impl Iterator<Item = f64>, quarters: usize) -> f64 {
    let values = values.sorted_by(f64::total_cmp).collect_vec();
    values.get(values.len() * quarters / 4).copied().unwrap_or(1.0)
}

/// The standard deviation of the scores' logarithms, from the links nearest to the median only,
/// since up to half of the others may have slowed.
fn spread(scores: &[Score]) -> f64 {
    if scores.len() < FEWEST_FOR_SPREAD {
        return 0.0;
    }
    let middle = quantile(scores.iter().map(|it| it.1), 2);
    quantile(scores.iter().map(|it| (it.1 / middle).ln().abs()), 1) / QUARTILE
}

fn ends_of(link: Link) -> [(Rank, Direction); 2] {
    [(link.from, Direction::Send), (link.to, Direction::Receive)]
}

pub fn find(scores: &[Score], tolerance: f64) -> Suspects {
    let spread = spread(scores);
    let beyond_noise = |links: usize| (-DEVIATIONS * spread / (links as f64).sqrt()).exp();
    let (for_all, for_one) = (1.0 - tolerance, (1.0 - tolerance).powi(2));
    // One slow host of three slows most links, so it is the better ones that set the level.
    let level = quantile(scores.iter().map(|it| it.1), 3).min(1.0);

    // Only a link that has kept its rate clears its ends: congestion hits some harder by chance.
    let unchanged = scores.iter().filter(|it| it.1 >= for_all);
    let cleared: HashSet<_> = unchanged.flat_map(|it| ends_of(it.0)).collect();
    let by_end = scores.iter().flat_map(|&it| ends_of(it.0).map(|end| (end, it))).into_group_map();
    let mut ends = Vec::new();
    for ((rank, direction), own) in by_end.into_iter().sorted_by_key(|(end, _)| *end) {
        let limit = level * for_one.min(beyond_noise(own.len()));
        let dropped = own.iter().filter(|it| it.1 < limit).map(|it| it.0).collect_vec();
        // Between two slow hosts, a healthy one has only slow links, but no healthy partner.
        let has_witness = dropped
            .iter()
            .flat_map(|&link| ends_of(link))
            .any(|end| end.0 != rank && cleared.contains(&end));
        if own.len() > 1 && dropped.len() * 4 >= own.len() * 3 && has_witness {
            ends.push((rank, direction, own.iter().map(|it| it.0).collect_vec()));
        }
    }

    let explained: HashSet<&Link> = ends.iter().flat_map(|(_, _, links)| links).collect();
    let rest = scores.iter().filter(|it| !explained.contains(&it.0)).collect_vec();
    let Some(middle) = median(rest.iter().map(|it| it.1)) else {
        return Suspects { ends, ..Suspects::default() };
    };
    // Congestion slows links unevenly. That looks like noise, except that hardly any is spared.
    let spares_few = quantile(rest.iter().map(|it| it.1), 3) < for_all;
    let is_everywhere =
        rest.len() > 1 && (spares_few || middle < for_all.min(beyond_noise(rest.len())));
    let limit = if rest.len() > 1 { middle.min(1.0) } else { 1.0 } * for_one.min(beyond_noise(1));
    let links = rest.iter().filter(|it| it.1 < limit).map(|it| it.0).collect();
    Suspects { ends, is_everywhere, links }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A mesh or a ring, with `noise` as the standard deviation of each reading.
    fn cluster(
        hosts: usize,
        mesh: bool,
        noise: f64,
        seed: u64,
        slow: impl Fn(usize, usize) -> f64,
    ) -> Suspects {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut reading = || 1.0 + noise * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0);
        let pairs = (0..hosts)
            .cartesian_product(0..hosts)
            .filter(|&(a, b)| a != b && (mesh || (a + 1) % hosts == b || (b + 1) % hosts == a));
        let score =
            |(a, b)| (Link { from: Rank(a), to: Rank(b) }, slow(a, b) * reading() / reading());
        find(&pairs.map(score).collect_vec(), 0.1)
    }

    fn shapes() -> impl Iterator<Item = (usize, bool, u64)> {
        itertools::iproduct!([3, 4, 8, 32], [false, true], 0..20)
    }

    fn blamed(found: &Suspects) -> Vec<usize> {
        found.ends.iter().map(|end| end.0.0).dedup().collect()
    }

    #[test]
    fn noise_is_not_flagged() {
        let small =
            shapes().map(|(hosts, mesh, seed)| cluster(hosts, mesh, 0.03, seed, |_, _| 1.0));
        for found in small.chain([cluster(256, true, 0.08, 1, |_, _| 1.0)]) {
            assert!(found.ends.is_empty() && found.links.is_empty() && !found.is_everywhere);
        }
    }

    #[test]
    fn a_slowdown_everywhere_blames_no_host() {
        for ((hosts, mesh, seed), factor) in shapes().cartesian_product([0.5, 0.75, 0.81]) {
            let found = cluster(hosts, mesh, 0.015, seed, |_, _| factor);
            assert!(
                found.is_everywhere && found.ends.is_empty() && found.links.is_empty(),
                "{hosts} {seed}"
            );
        }
    }

    #[test]
    fn an_uneven_slowdown_is_no_noise() {
        for (hosts, mesh, seed) in shapes().filter(|shape| shape.0 > 3) {
            let found = cluster(hosts, mesh, 0.15, seed, |_, _| 0.5);
            assert!(found.is_everywhere && found.ends.is_empty(), "{hosts} {seed}");
        }
    }

    #[test]
    fn a_slow_host_is_told_from_its_partners() {
        for (hosts, mesh, seed) in shapes() {
            let found =
                cluster(hosts, mesh, 0.015, seed, |a, b| if a == 1 || b == 1 { 0.6 } else { 1.0 });
            assert_eq!(blamed(&found), [1], "{hosts} {seed}");
            assert!(found.links.is_empty() && !found.is_everywhere);
        }
    }

    #[test]
    fn a_healthy_host_between_two_slow_ones_is_not_blamed() {
        let slow = |a, b| if [a, b].iter().any(|it| [2, 4].contains(it)) { 0.5 } else { 1.0 };
        assert_eq!(blamed(&cluster(8, false, 0.015, 1, slow)), [2, 4]);
    }
}
